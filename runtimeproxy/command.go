package runtimeproxy

import (
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"headroom.dev/headroom/internal/version"
)

// NewCommand returns the command line of koord-runtime-proxy.
func NewCommand() *cobra.Command {
	options := defaultOptions()
	var mode, level string
	command := &cobra.Command{
		Use:   "koord-runtime-proxy",
		Short: "Forward the kubelet's CRI calls to the container runtime, and call hook servers around them",
		Long: `Forward the kubelet's CRI calls to the container runtime, and call hook servers around them.

Start it, then point the kubelet's containerRuntimeEndpoint at its socket. It
needs neither the API server nor any hook server, and may start before the
runtime. Under systemd it takes the socket of a socket unit instead of making one.`,
		Example:      "  koord-runtime-proxy --remote-runtime-service-endpoint=/run/k3s/containerd/containerd.sock",
		Version:      version.String(),
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		RunE: func(command *cobra.Command, _ []string) error {
			if !strings.EqualFold(mode, "Containerd") {
				return fmt.Errorf("--backend-runtime-mode: %q is not supported; use Containerd for any CRI runtime, and for Docker point the proxy at cri-dockerd", mode)
			}
			var threshold slog.Level
			if threshold.UnmarshalText([]byte(level)) != nil {
				return fmt.Errorf("--log-level: %q is not one of debug, info, warn and error", level)
			}
			// The work is a chain of short steps, and handing each to another thread costs more than the step.
			if os.Getenv("GOMAXPROCS") == "" {
				runtime.GOMAXPROCS(1)
			}
			ctx, stop := signal.NotifyContext(command.Context(), syscall.SIGTERM, syscall.SIGINT)
			defer stop()
			return run(ctx, options, slog.New(slog.NewTextHandler(command.ErrOrStderr(), &slog.HandlerOptions{Level: threshold})))
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&options.endpoint, "koord-runtimeproxy-endpoint", options.endpoint, "`socket` to serve the CRI on, as a path or unix://path")
	flags.StringVar(&options.runtimeEndpoint, "remote-runtime-service-endpoint", options.runtimeEndpoint, "the container runtime's `socket`, as a path or unix://path")
	flags.StringVar(&options.registrationDir, "registration-dir", options.registrationDir, "`directory` in which hook servers register")
	flags.StringVar(&options.stateDir, "state-dir", options.stateDir, "`directory` for what the proxy remembers of pods")
	flags.StringVar(&options.metricsAddress, "metrics-address", options.metricsAddress, "`host:port` for /metrics and /healthz; empty for none")
	flags.DurationVar(&options.drainTimeout, "drain-timeout", options.drainTimeout, "how long to wait for calls in flight after SIGTERM")
	flags.StringVar(&options.skipLabel, "runtime-hook-server-key", options.skipLabel, "pod `label` that turns hooks off for the pod")
	flags.StringVar(&options.skipValue, "runtime-hook-server-val", options.skipValue, "`value` that the label must have")
	flags.StringVar(&mode, "backend-runtime-mode", "Containerd", "only Containerd, which suits any CRI runtime")
	flags.StringVar(&level, "log-level", "info", "debug (logs each call), info, warn or error")
	return command
}
