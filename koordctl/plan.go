package koordctl

import (
	"github.com/spf13/cobra"

	"headroom.dev/headroom/descheduler/preview"
	"headroom.dev/headroom/koordctl/internal/cli"
)

func newPlanCommand() *cobra.Command {
	var (
		cluster         cli.Cluster
		output          cli.Output
		file, namespace string
	)
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show which pods the descheduler would move, and why",
		Long: `Shows the moves that the descheduler's policies call for now: each pod, its new node and
the reason, the nodes' load before and after, and why other pods stay. It changes nothing.

The policies are those of the ConfigMap koord-descheduler-config, or of a file to try out.`,
		Example: `  koordctl plan
  koordctl plan --config descheduler.yaml -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			api, err := cluster.Config()
			if err != nil {
				return err
			}
			plan, err := preview.Make(cmd.Context(), api, file, namespace)
			if err != nil {
				return err
			}
			return output.Print(cmd.OutOrStdout(), plan, plan.WriteText)
		},
	}
	cmd.Flags().StringVar(&file, "config", "", "DeschedulerConfiguration `file` to use instead of the cluster's")
	cmd.Flags().StringVar(&namespace, "config-namespace", preview.Namespace, "namespace of the ConfigMap")
	cluster.AddFlags(cmd)
	output.AddFlag(cmd)
	return cmd
}
