package koordctl

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"headroom.dev/headroom/koordctl/internal/cli"
	"headroom.dev/headroom/packaging/profiles"
)

func newProfilesCommand() *cobra.Command {
	known := strings.Join(profiles.Names(), ", ")
	return &cobra.Command{
		Use:   "profiles [NAME...]",
		Short: "Print ready colocation profiles",
		Long: `Prints ClusterColocationProfiles as one YAML stream: those named, or else all of
` + known + `. Each acts only in namespaces with the label
koordinator.sh/enable-colocation=true.`,
		Example:   "  koordctl profiles spark flink | kubectl apply -f -",
		ValidArgs: profiles.Names(),
		RunE: func(cmd *cobra.Command, names []string) error {
			if len(names) == 0 {
				names = profiles.Names()
			}
			var stream []byte
			for _, name := range names {
				text, err := profiles.Read(strings.ToLower(name))
				if err != nil {
					return cli.WithStatus(cli.ExitUsage, fmt.Errorf("there is no profile %q: choose from %s", name, known))
				}
				stream = fmt.Appendf(stream, "---\n%s", text)
			}
			_, err := cmd.OutOrStdout().Write(stream)
			return err
		},
	}
}
