package koordlet

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	"headroom.dev/headroom/internal/daemon"
)

// pages serves some metrics, and health.
func pages(metrics prometheus.Gatherer, alive func() error) *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	mux.Handle("GET /healthz", daemon.Health(alive))
	return mux
}

// serveRoot gives root the pages, and answers to its questions. The node is protected without, so a failure is only logged.
func serveRoot(ctx context.Context, log *slog.Logger, socket string, pages, questions http.Handler) {
	if socket == "" {
		return
	}
	mux := http.NewServeMux()
	mux.Handle("/", pages)
	mux.Handle("POST "+inspect.QuestionPath, questions)
	listener, err := daemon.ListenUnix(socket)
	if err == nil {
		err = daemon.ServeListener(ctx, listener, mux)
	}
	if err != nil {
		log.Error("--inspect-socket: koordctl cannot ask this koordlet from its node", "error", err)
	}
}
