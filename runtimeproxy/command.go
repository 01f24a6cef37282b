package runtimeproxy

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"headroom.dev/headroom/internal/daemon"
)

// Command returns the command line of koord-runtime-proxy.
func Command() *cobra.Command {
	options := defaultOptions()
	var mode string
	command := daemon.Command(&cobra.Command{
		Use:   "koord-runtime-proxy",
		Short: "Forward the kubelet's CRI calls to the container runtime, and call hook servers around them",
		Long: `Forward the kubelet's CRI calls to the container runtime, and call hook servers around them.

Start it, then point the kubelet's containerRuntimeEndpoint at its socket. It
needs neither the API server nor any hook server, and may start before the
runtime. Under systemd it takes the socket of a socket unit instead of making one.`,
		Example: "  koord-runtime-proxy --remote-runtime-service-endpoint=/run/k3s/containerd/containerd.sock",
	}, func(ctx context.Context, log *slog.Logger) error {
		if !strings.EqualFold(mode, "Containerd") {
			return fmt.Errorf("--backend-runtime-mode: %q is not supported; "+
				"use Containerd for any CRI runtime, and for Docker point the proxy at cri-dockerd", mode)
		}
		// The work is a chain of short steps, and handing each to another thread costs more than the step.
		if os.Getenv("GOMAXPROCS") == "" {
			runtime.GOMAXPROCS(1)
		}
		return run(ctx, options, log)
	})
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&options.endpoint, "koord-runtimeproxy-endpoint", options.endpoint,
		"`socket` to serve the CRI on, as a path or unix://path")
	flags.StringVar(&options.runtimeEndpoint, "remote-runtime-service-endpoint", options.runtimeEndpoint,
		"the container runtime's `socket`, as a path or unix://path")
	flags.StringVar(&options.registrationDir, "registration-dir", options.registrationDir, "`directory` in which hook servers register")
	flags.StringVar(&options.stateDir, "state-dir", options.stateDir, "`directory` for what the proxy remembers of pods")
	flags.StringVar(&options.metricsAddress, "metrics-address", options.metricsAddress,
		"`host:port` for /metrics and /healthz; empty for none")
	flags.DurationVar(&options.drainTimeout, "drain-timeout", options.drainTimeout, "how long to wait for calls in flight after SIGTERM")
	flags.StringVar(&options.skipLabel, "runtime-hook-server-key", options.skipLabel, "pod `label` that turns hooks off for the pod")
	flags.StringVar(&options.skipValue, "runtime-hook-server-val", options.skipValue, "`value` that the label must have")
	flags.StringVar(&mode, "backend-runtime-mode", "Containerd", "only Containerd, which suits any CRI runtime")
	return command
}
