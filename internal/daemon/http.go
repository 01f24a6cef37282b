package daemon

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"
)

const (
	listenRetry    = 2 * time.Second
	maxHeaderBytes = 32 << 10
)

// ServeHTTP serves public pages on a TCP address until ctx ends. Anybody can read them, so they
// must name no pod, and only GET and HEAD get through. The rest belongs on ListenUnix or behind package access.
//
// A busy port is logged and tried again, because metrics must never stop the real work. "" serves nothing.
func ServeHTTP(ctx context.Context, log *slog.Logger, address string, handler http.Handler) {
	ServeTCP(ctx, log, address, nil, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, "this port is only for reading", http.StatusMethodNotAllowed)
			return
		}
		handler.ServeHTTP(w, r)
	}))
}

// ServeTCP is what ServeHTTP and package access share. It speaks TLS unless config is nil.
func ServeTCP(ctx context.Context, log *slog.Logger, address string, config *tls.Config, handler http.Handler) {
	if address == "" {
		return
	}
	for reported := false; ; reported = true {
		listener, err := net.Listen("tcp", address)
		if err == nil {
			log.Info("serving metrics and health", "address", listener.Addr(), "tls", config != nil)
			reported = false
			if config != nil {
				listener = tls.NewListener(listener, config)
			}
			err = ServeListener(ctx, listener, handler)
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

// ServeListener serves HTTP and closes the listener. It returns nil when ctx ends.
func ServeListener(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: maxHeaderBytes,
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	err := server.Serve(listener)
	if ctx.Err() == nil {
		return err
	}
	return nil
}

// UnixClient makes HTTP requests to the server on a socket, whatever host they name.
func UnixClient(path string, timeout time.Duration) *http.Client {
	return &http.Client{Timeout: timeout, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", path)
		},
	}}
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
