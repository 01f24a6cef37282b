// Package koordlet is the agent that measures a node, reports it and protects its services.
package koordlet

import (
	"context"
	"log/slog"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"headroom.dev/headroom/internal/version"
)

// Command returns the koordlet's command line.
func Command() *cobra.Command {
	var o options
	action := func(do func(context.Context, *slog.Logger, *options) error) func(*cobra.Command, []string) error {
		return func(command *cobra.Command, _ []string) error {
			if err := o.validate(); err != nil {
				return err
			}
			log := slog.New(slog.NewTextHandler(command.ErrOrStderr(), &slog.HandlerOptions{Level: o.logLevel}))
			klog.SetSlogLogger(log)
			return do(command.Context(), log, &o)
		}
	}
	root := &cobra.Command{
		Use:   "koordlet",
		Short: "Measure this node, report it, and keep batch work out of its services' way",
		Long: `koordlet measures this node, reports it as a NodeMetric, and keeps batch work out of its services' way.

Run it as root. Beside a kubelet in the usual places it needs no flags. When it stops, it lifts its
throttling of batch. The other values that it set stay in force; "koordlet restore" puts them back.`,
		Version:           version.String(),
		Args:              cobra.NoArgs,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{HiddenDefaultCmd: true},
		RunE:              action(run),
	}
	root.AddCommand(&cobra.Command{
		Use:   "restore",
		Short: "Put back every value that the koordlet changed, and unregister its hooks; stop it first",
		Args:  cobra.NoArgs,
		RunE:  action(restore),
	})
	root.AddCommand(&cobra.Command{
		Use:   "release",
		Short: "Lift the throttling that a killed koordlet left on batch; its unit runs this",
		Args:  cobra.NoArgs,
		RunE:  action(release),
	})
	o.addFlags(root.PersistentFlags())
	return root
}
