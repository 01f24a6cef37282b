package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"
)

const listenRetry = 2 * time.Second

// ServeHTTP serves handler on a TCP address until ctx ends. A busy port is logged
// and tried again, because metrics must never stop the real work. "" serves nothing.
func ServeHTTP(ctx context.Context, log *slog.Logger, address string, handler http.Handler) {
	if address == "" {
		return
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	for reported := false; ; reported = true {
		listener, err := net.Listen("tcp", address)
		if err == nil {
			log.Info("serving metrics and health", "address", listener.Addr())
			reported = false
			err = server.Serve(listener)
		}
		if !reported && ctx.Err() == nil {
			log.Warn("cannot serve metrics and health; still trying", "address", address, "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(listenRetry):
		}
	}
}

// Health answers 200 while check returns nil, and otherwise 503 with the reason.
func Health(check func() error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
}
