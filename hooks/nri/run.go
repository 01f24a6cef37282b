package nri

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/containerd/nri/pkg/stub"

	"headroom.dev/headroom/hooks"
)

// A runtime that is starting is tried often, and one that has long been without NRI seldom.
const soonestRetry, latestRetry = time.Second, 15 * time.Second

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
	for reported, since := "", time.Now(); ; {
		link := &link{lost: make(chan struct{})}
		session, err := stub.New(&plugin{agent: agent, log: log},
			stub.WithConnection(link), stub.WithPluginName(options.Name), stub.WithPluginIdx(options.Index),
			stub.WithLogger(quiet{log}),
			stub.WithOnClose(func() {}), // the default ends the process
		)
		if err != nil {
			return fmt.Errorf("NRI plugin %s-%s: %w", options.Index, options.Name, err)
		}
		if err := link.serve(ctx, log, options.Socket, session); err == nil {
			reported, since = "", time.Now()
		} else if err.Error() != reported && ctx.Err() == nil {
			reported = err.Error()
			log.Info("NRI is not available; still trying", "socket", options.Socket, "error", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(min(max(time.Since(since)/10, soonestRetry), latestRetry)):
		}
	}
}

// link is one connection to the runtime, which says when it is lost.
type link struct {
	net.Conn
	lost chan struct{}
	once sync.Once
}

func (l *link) Read(into []byte) (int, error) {
	n, err := l.Conn.Read(into)
	if err != nil {
		l.once.Do(func() { close(l.lost) })
	}
	return n, err
}

// serve returns when the connection or ctx ends, with an error if the plugin was never in use.
func (l *link) serve(ctx context.Context, log *slog.Logger, socket string, session stub.Stub) (err error) {
	if l.Conn, err = net.Dial("unix", socket); err != nil {
		return err
	}
	defer l.Close()
	defer context.AfterFunc(ctx, func() { _ = l.Close() })()
	// Start never returns if the runtime goes between the registration and the configuration, so it has to be left behind.
	started := make(chan error, 1)
	go func() { started <- session.Start(ctx) }()
	select {
	case err = <-started:
	case <-l.lost:
		err = errors.New("the runtime hung up before it had configured the plugin")
	}
	if err == nil {
		log.Info("connected to the runtime as an NRI plugin", "socket", socket)
		session.Wait()
	}
	return err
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
