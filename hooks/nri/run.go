package nri

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/containerd/nri/pkg/stub"

	"headroom.dev/headroom/hooks"
)

const reconnectInterval = time.Second

// Options say where the runtime listens and how the plugin is named there.
type Options struct {
	Socket string
	Name   string
	// Index is two digits. The runtime calls plugins in its order.
	Index string
}

// Run keeps the plugin connected until ctx ends. The runtime may start late, restart, or have NRI off.
// It returns an error only for options that can never work.
func Run(ctx context.Context, log *slog.Logger, options Options, agent hooks.Agent) error {
	for reported := ""; ; {
		session, err := stub.New(&plugin{agent: agent, log: log},
			stub.WithSocketPath(options.Socket), stub.WithPluginName(options.Name), stub.WithPluginIdx(options.Index),
			stub.WithLogger(quiet{log}),
			stub.WithOnClose(func() {}), // the default ends the process
		)
		if err != nil {
			return fmt.Errorf("NRI plugin %s-%s: %w", options.Index, options.Name, err)
		}
		if err := session.Start(ctx); err == nil {
			log.Info("connected to the runtime as an NRI plugin", "socket", options.Socket)
			stop := context.AfterFunc(ctx, session.Stop)
			session.Wait()
			stop()
			reported = ""
		} else if err.Error() != reported {
			reported = err.Error()
			log.Info("NRI is not available; still trying", "socket", options.Socket, "error", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(reconnectInterval):
		}
	}
}

// quiet passes on the library's warnings and drops its narration of every attempt.
type quiet struct{ log *slog.Logger }

func (quiet) Debugf(context.Context, string, ...any) {}
func (quiet) Infof(context.Context, string, ...any)  {}
func (q quiet) Warnf(ctx context.Context, format string, args ...any) {
	q.log.WarnContext(ctx, "NRI: "+fmt.Sprintf(format, args...))
}

func (q quiet) Errorf(ctx context.Context, format string, args ...any) {
	q.log.ErrorContext(ctx, "NRI: "+fmt.Sprintf(format, args...))
}
