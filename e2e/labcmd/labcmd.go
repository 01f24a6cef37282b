// Package labcmd is the command line of bin/lab.
package labcmd

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/internal/version"
)

// Main runs the command and returns its exit status.
func Main() int {
	lab.RunHelper()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	root := &cobra.Command{
		Use:     "lab",
		Short:   "Run a one-node Kubernetes cluster with Headroom, in private namespaces. It needs root.",
		Example: "  lab up\n  lab exec -- kubectl get nodemetric\n  lab down",
		Version: version.String(), SilenceUsage: true, SilenceErrors: true,
	}
	root.CompletionOptions.DisableDefaultCmd = true
	name := root.PersistentFlags().String("name", defaultName(), "which lab; the default is $HEADROOM_LAB, else one for each source tree")
	root.AddCommand(upCommand(name), execCommand(name), downCommand(name), logsCommand(name), restartCommand(name),
		demoCommand(name), prepareCommand())

	err := root.ExecuteContext(ctx)
	if status, isStatus := errors.AsType[exitStatus](err); isStatus {
		return int(status)
	}
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		fmt.Fprintln(os.Stderr, "lab: interrupted")
		return 130
	case errors.Is(err, lab.ErrNotRunning):
		err = fmt.Errorf("%w: start it with `lab up`", err)
	}
	fmt.Fprintln(os.Stderr, "lab:", err)
	return 1
}

// exitStatus passes on the status of a command that has already spoken for itself.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func defaultName() string {
	if name := os.Getenv("HEADROOM_LAB"); name != "" {
		return name
	}
	self, _ := os.Executable()
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(filepath.Dir(self))))
}

func execCommand(name *string) *cobra.Command {
	command := &cobra.Command{
		Use:   "exec [--] COMMAND [ARG...]",
		Short: "Run a command inside, with kubectl, crictl and koordctl on PATH",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			l, err := lab.Attach(*name)
			if err != nil {
				return err
			}
			inside := l.Command(context.Background(), args[0], args[1:]...)
			inside.Stdin, inside.Stdout, inside.Stderr = os.Stdin, os.Stdout, os.Stderr
			signals := make(chan os.Signal, 1)
			signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
			if err := inside.Start(); err != nil {
				return err
			}
			go func() {
				for received := range signals {
					_ = inside.Process.Signal(received)
				}
			}()
			return statusOf(inside.Wait())
		},
	}
	command.Flags().SetInterspersed(false)
	return command
}

func statusOf(err error) error {
	exit, exited := errors.AsType[*exec.ExitError](err)
	if !exited {
		return err
	}
	if status := exit.Sys().(syscall.WaitStatus); status.Signaled() {
		return exitStatus(128 + status.Signal())
	}
	return exitStatus(exit.ExitCode())
}

func downCommand(name *string) *cobra.Command {
	return &cobra.Command{
		Use:   "down",
		Short: "End the lab and remove all trace of it",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return lab.Down(*name) },
	}
}

func logsCommand(name *string) *cobra.Command {
	return &cobra.Command{
		Use:   "logs [COMPONENT]",
		Short: "Print a component's log, or the state and last lines of each",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			l, err := lab.Attach(*name)
			if err != nil {
				return err
			}
			if len(args) == 0 {
				_, err := fmt.Fprint(command.OutOrStdout(), l.Logs(5))
				return err
			}
			component, err := parseComponent(args[0])
			if err != nil {
				return err
			}
			log, err := os.ReadFile(l.LogFile(component))
			if err == nil {
				_, err = command.OutOrStdout().Write(log)
			}
			return err
		},
	}
}

func restartCommand(name *string) *cobra.Command {
	command := &cobra.Command{
		Use:   "restart COMPONENT [FLAG...]",
		Short: "Restart a component, say after a rebuild, with any extra flags",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			component, err := parseComponent(args[0])
			if err != nil {
				return err
			}
			l, err := lab.Attach(*name)
			if err != nil {
				return err
			}
			return l.Restart(command.Context(), component, args[1:]...)
		},
	}
	command.Flags().SetInterspersed(false)
	return command
}
