package daemon

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
)

// ServeMetricsAndHealth serves /metrics and /healthz and notifies systemd, in the background, until stop
// is called or ctx ends. alive is as for NotifySystemd.
func ServeMetricsAndHealth(ctx context.Context, log *slog.Logger, address string, metrics http.Handler, alive func() error) (stop func()) {
	mux := http.NewServeMux()
	mux.Handle("/metrics", metrics)
	mux.Handle("/healthz", Health(alive))

	var parts sync.WaitGroup
	ctx, cancel := context.WithCancel(ctx)
	parts.Go(func() { ServeHTTP(ctx, log, address, mux) })
	parts.Go(func() { NotifySystemd(ctx, log, alive) })
	return func() {
		cancel()
		parts.Wait()
	}
}

// AlwaysAlive is the liveness check of a program that only its peers can trouble, which a restart would not cure.
func AlwaysAlive() error { return nil }
