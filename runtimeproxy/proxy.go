// Package runtimeproxy is koord-runtime-proxy: it stands between the kubelet
// and the container runtime, and lets hook servers change what is created.
//
//	kubelet ─► relay ─► runtime
//	             ↕
//	        interceptor ─► hook servers
//
// The relay forwards frames. It buffers only the lifecycle calls of pods and containers, for
// the interceptor to decode.
package runtimeproxy

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	hookapi "headroom.dev/headroom/apis/runtime/v1alpha1"
	"headroom.dev/headroom/internal/daemon"
	"headroom.dev/headroom/internal/hookregistry"
	"headroom.dev/headroom/internal/version"
	"headroom.dev/headroom/runtimeproxy/internal/chain"
	"headroom.dev/headroom/runtimeproxy/internal/intercept"
	"headroom.dev/headroom/runtimeproxy/internal/redial"
	"headroom.dev/headroom/runtimeproxy/internal/relay"
	"headroom.dev/headroom/runtimeproxy/internal/state"
)

const (
	// registryPeriod only decides how soon a bad registration is reported: each hooked call checks them.
	registryPeriod = 2 * time.Second
	sweepPeriod    = 5 * time.Minute
	sweepRetry     = 5 * time.Second
	probeTimeout   = 5 * time.Second
)

type options struct {
	endpoint, runtimeEndpoint string
	registrationDir, stateDir string
	metricsAddress            string
	skipLabel, skipValue      string
	drainTimeout              time.Duration
}

func defaultOptions() options {
	return options{
		endpoint:        "/var/run/koord-runtimeproxy/runtimeproxy.sock",
		runtimeEndpoint: "/var/run/containerd/containerd.sock",
		registrationDir: hookapi.DefaultRegistrationDir,
		stateDir:        "/var/lib/koord-runtimeproxy",
		metricsAddress:  "127.0.0.1:9317",
		skipLabel:       hookapi.SkipHooksLabel,
		skipValue:       "true",
		// The kubelet gets no new call through meanwhile, and gives up on the runtime after 30 s.
		drainTimeout: 20 * time.Second,
	}
}

// run serves until ctx ends, and then drains.
func run(ctx context.Context, o options, log *slog.Logger) error {
	runtimePath, err := hookregistry.SocketPath(o.runtimeEndpoint)
	if err != nil {
		return fmt.Errorf("--remote-runtime-service-endpoint: %w", err)
	}
	// Before anything else, so that a second instance touches nothing of the first's.
	listener, err := listen(o.endpoint, runtimePath)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(o.registrationDir, 0o755); err != nil {
		log.Warn("cannot create the directory for hook registrations", "error", err)
	}

	metrics := newMetrics()
	runtime := redial.To(runtimePath)
	defer runtime.Close()
	store := state.Open(o.stateDir, cri.NewRuntimeServiceClient(runtime), log, metrics.stateErrors.Inc)
	registrations := hookregistry.New(o.registrationDir, log)
	registrations.Load()
	hooks := chain.New(chain.Config{
		Registry: registrations, SkipLabel: o.skipLabel, SkipValue: o.skipValue, Observe: metrics.observeHook, Log: log,
	})
	defer hooks.Close()
	interceptor := intercept.New(hooks, store, log)
	forwarder := relay.New(relay.Config{
		Route: router(runtimePath, interceptor),
		Observe: func(method string, code codes.Code, took time.Duration) {
			metrics.observeCall(method, code, took)
			log.LogAttrs(ctx, slog.LevelDebug, "call", slog.String("method", method), slog.String("code", code.String()),
				slog.Duration("took", took))
		},
		Log: log,
	})
	self := redial.To(listener.Addr().String())
	defer self.Close()
	mux := http.NewServeMux()
	mux.Handle("/metrics", metrics.handler(registrations, store))
	mux.Handle("/healthz", daemon.Health(func() error { return probe(self) }))

	var tasks, accepting sync.WaitGroup
	defer tasks.Wait()
	accepting.Go(func() { forwarder.Serve(listener) })
	tasks.Go(func() { daemon.ServeHTTP(ctx, log, o.metricsAddress, mux) })
	tasks.Go(func() { repeat(ctx, func() time.Duration { registrations.Load(); return registryPeriod }) })
	tasks.Go(func() { repeat(ctx, func() time.Duration { return sweep(ctx, store, log) }) })
	log.Info("serving the CRI", "version", version.String(), "endpoint", listener.Addr(), "runtime", runtimePath)
	// A deadlock in the relay stops this from returning, and systemd then restarts the proxy.
	daemon.NotifySystemd(ctx, log, func() error { forwarder.Check(); return nil })

	log.Info("draining calls in flight", "timeout", o.drainTimeout)
	_ = listener.Close()
	accepting.Wait()
	draining, cancel := context.WithTimeout(context.Background(), o.drainTimeout)
	defer cancel()
	if forwarder.Shutdown(draining) != nil {
		log.Warn("cut off calls that were still in flight")
	}
	interceptor.Wait(draining)
	return nil
}

func router(runtimePath string, interceptor *intercept.Interceptor) func(string) relay.Route {
	runtime := &relay.Backend{
		Name: "the runtime at " + runtimePath,
		Dial: func() (*net.UnixConn, error) {
			return net.DialUnix("unix", nil, &net.UnixAddr{Net: "unix", Name: runtimePath})
		},
	}
	return func(method string) relay.Route {
		return relay.Route{
			Backend:      runtime,
			Intercept:    interceptor.For(method),
			Subscription: method == cri.RuntimeService_GetContainerEvents_FullMethodName,
		}
	}
}

// probe does what the kubelet does: it calls the runtime through the proxy's socket.
func probe(self *redial.Conn) error {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	_, err := cri.NewRuntimeServiceClient(self).Version(ctx, &cri.VersionRequest{})
	return err
}

// sweep drops stale records, and returns how long to wait before doing so again.
func sweep(ctx context.Context, store *state.Store, log *slog.Logger) time.Duration {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := store.Sweep(ctx); err != nil {
		log.Debug("cannot compare the state with the runtime", "error", err)
		return sweepRetry
	}
	return sweepPeriod
}

// repeat runs a task, which says when it is next due, until ctx ends.
func repeat(ctx context.Context, task func() time.Duration) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(task()):
		}
	}
}
