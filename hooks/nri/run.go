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

// The delay between attempts is a tenth of the time that NRI has been unavailable, within these bounds.
const minRetryDelay, maxRetryDelay = time.Second, 15 * time.Second

// Options say where the runtime listens and how the plugin is named there.
type Options struct {
	Socket string
	Name   string
	// Index is two digits. The runtime calls plugins in ascending order of it.
	Index string
}

// Run keeps the plugin connected until ctx ends. The runtime may start late, restart, or have NRI off.
// It returns an error only for options that can never work.
func Run(ctx context.Context, log *slog.Logger, options Options, agent hooks.Agent) error {
	for reported, unavailableSince := "", time.Now(); ; {
		conn := &connection{lost: make(chan struct{})}
		session, err := stub.New(&plugin{agent: agent, log: log},
			stub.WithConnection(conn), stub.WithPluginName(options.Name), stub.WithPluginIdx(options.Index),
			stub.WithLogger(warningsOnly{log}),
			stub.WithOnClose(func() {}), // the default ends the process
		)
		if err != nil {
			return fmt.Errorf("NRI plugin %s-%s: %w", options.Index, options.Name, err)
		}
		if err := conn.serve(ctx, log, options.Socket, session); err == nil {
			reported, unavailableSince = "", time.Now()
		} else if err.Error() != reported && ctx.Err() == nil {
			reported = err.Error()
			log.Info("NRI is not available; still trying", "socket", options.Socket, "error", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(min(max(time.Since(unavailableSince)/10, minRetryDelay), maxRetryDelay)):
		}
	}
}

// connection is a connection to the runtime that closes lost when a read fails.
type connection struct {
	net.Conn
	lost chan struct{}
	once sync.Once
}

func (c *connection) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	if err != nil {
		c.once.Do(func() { close(c.lost) })
	}
	return n, err
}

// serve returns when the connection or ctx ends, with an error if the plugin was never in use.
func (c *connection) serve(ctx context.Context, log *slog.Logger, socket string, session stub.Stub) (err error) {
	if c.Conn, err = net.Dial("unix", socket); err != nil {
		return err
	}
	defer c.Close()
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	// Start never returns if the runtime exits between the registration and the configuration, so its goroutine is
	// abandoned then.
	started := make(chan error, 1)
	go func() { started <- session.Start(ctx) }()
	select {
	case err = <-started:
	case <-c.lost:
		err = errors.New("the runtime hung up before it had configured the plugin")
	}
	if err == nil {
		log.Info("connected to the runtime as an NRI plugin", "socket", socket)
		session.Wait()
	}
	return err
}

// warningsOnly is a logger for the NRI library that drops its debug and info messages.
type warningsOnly struct{ log *slog.Logger }

func (warningsOnly) Debugf(context.Context, string, ...any) {}
func (warningsOnly) Infof(context.Context, string, ...any)  {}
func (w warningsOnly) Warnf(ctx context.Context, format string, args ...any) {
	w.log.WarnContext(ctx, "NRI: "+fmt.Sprintf(format, args...))
}

func (w warningsOnly) Errorf(ctx context.Context, format string, args ...any) {
	w.log.ErrorContext(ctx, "NRI: "+fmt.Sprintf(format, args...))
}
