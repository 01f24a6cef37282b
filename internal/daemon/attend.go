package daemon

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
)

// Attend serves /metrics and /healthz and answers systemd, until stop is called or ctx ends. alive is as for Supervise.
func Attend(ctx context.Context, log *slog.Logger, address string, metrics http.Handler, alive func() error) (stop func()) {
	mux := http.NewServeMux()
	mux.Handle("/metrics", metrics)
	mux.Handle("/healthz", Health(alive))

	var parts sync.WaitGroup
	ctx, cancel := context.WithCancel(ctx)
	parts.Go(func() { ServeHTTP(ctx, log, address, mux) })
	parts.Go(func() { Supervise(ctx, log, alive) })
	return func() {
		cancel()
		parts.Wait()
	}
}

// Running is alive for a program whose only troubles are peers, which a restart would not reach either.
func Running() error { return nil }
