// Package daemon is what every long-running program does the same way: its command line,
// logger and signals, notifying systemd, serving metrics and health, and owning a Unix socket.
//
// The proxy imports it, so it must not import client-go. Package kubeconfig finds the API server.
package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"headroom.dev/headroom/internal/version"
)

const logLevelFlag = "log-level"

// Action is a program's work. ctx ends at SIGTERM or SIGINT.
type Action func(ctx context.Context, log *slog.Logger) error

// Command makes a command, which needs only its name and help, run the action. It adds --version and --log-level.
func Command(command *cobra.Command, action Action) *cobra.Command {
	command.Version = version.String()
	command.Args = cobra.NoArgs
	command.SilenceUsage = true
	command.RunE = RunE(action)
	command.PersistentFlags().String(logLevelFlag, "info", "debug, info, warn or error")
	return command
}

// RunE runs an action for a Command or one of its subcommands. Kubernetes' libraries log through the action's logger.
func RunE(action Action) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, _ []string) error {
		var level slog.Level
		if name := command.Flag(logLevelFlag).Value.String(); level.UnmarshalText([]byte(name)) != nil {
			return fmt.Errorf("--log-level: %q is not one of debug, info, warn and error", name)
		}
		log := slog.New(slog.NewTextHandler(command.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
		klog.SetSlogLogger(log)

		// A second Ctrl-C ends the process at once. A second SIGTERM does not cut a clean shutdown short.
		ctx, stopTerm := signal.NotifyContext(command.Context(), syscall.SIGTERM)
		defer stopTerm()
		ctx, stopInterrupt := signal.NotifyContext(ctx, os.Interrupt)
		context.AfterFunc(ctx, stopInterrupt)
		return action(ctx, log)
	}
}

// AddAddressFlag adds --addr, the address of the pages named. By default only this host can reach them.
func AddAddressFlag(flags *pflag.FlagSet, address *string, port int, pages string) {
	flags.StringVar(address, "addr", fmt.Sprintf("127.0.0.1:%d", port), "address of "+pages+"; empty for none")
}
