package labcmd

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"headroom.dev/headroom/e2e/internal/demo"
	"headroom.dev/headroom/e2e/internal/lab"
)

func upCommand(name *string) *cobra.Command {
	options := lab.Options{Prebuilt: true}
	var without []string
	var generous bool
	command := &cobra.Command{
		Use:   "up",
		Short: "Start the lab, and return when its node is Ready with Headroom running and enabled",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			for _, text := range without {
				component, err := parseComponent(text)
				if err != nil {
					return err
				}
				options.Without = append(options.Without, component)
			}
			if generous {
				options.Colocation = lab.GenerousColocation
			}
			options.Name, options.Progress = *name, func(step string) { command.PrintErrln(step) }
			l, err := lab.Up(command.Context(), options)
			if err != nil {
				return err
			}
			command.PrintErrf("Lab %s is up. Try: lab exec -- kubectl get nodemetric\n", *name)
			return l.Detach()
		},
	}
	flags := command.Flags()
	flags.StringSliceVar(&without, "without", nil, "components not to start; without koord-runtime-proxy the kubelet talks to containerd")
	flags.BoolVar(&options.NRI, "nri", false, "have the koordlet apply its rules through NRI")
	flags.BoolVar(&options.Bare, "bare", false, "install and start nothing of Headroom's")
	flags.BoolVar(&generous, "generous", false, "lend more than the machine has, so that batch pods start even when it is busy")
	flags.StringVar(&options.KubeletConfig, "kubelet-config", "", "YAML to lay over the kubelet's configuration")
	return command
}

func demoCommand(name *string) *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Show a job borrowing from a service and yielding to it, in a lab of its own, then remove it",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return demo.Run(command.Context(), command.OutOrStdout(), *name+"-demo")
		},
	}
}

func prepareCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "prepare",
		Short: "Say what the machine lacks, or else install and cache all that a lab runs",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return lab.Prepare(command.Context()) },
	}
}

func parseComponent(text string) (lab.Component, error) {
	if !slices.Contains(lab.Components(), lab.Component(text)) {
		return "", fmt.Errorf("no component is named %q: choose from %v", text, lab.Components())
	}
	return lab.Component(text), nil
}
