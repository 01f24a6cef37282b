package daemon

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
)

// Attend serves /metrics and /healthz and answers systemd, until stop is called or ctx ends. It is for a
// program that is healthy as long as it runs: what that cannot reach, a restart would not reach either.
func Attend(ctx context.Context, log *slog.Logger, address string, metrics http.Handler) (stop func()) {
	alive := func() error { return nil }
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
