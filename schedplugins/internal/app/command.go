// Package app assembles koord-scheduler: kube-scheduler, its flags and Headroom's plugins.
package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/logs"
	_ "k8s.io/component-base/logs/json/register"          // --logging-format=json
	_ "k8s.io/component-base/metrics/prometheus/clientgo" // the API client's metrics

	"headroom.dev/headroom/internal/version"
	"headroom.dev/headroom/schedplugins/internal/config"
	"headroom.dev/headroom/schedplugins/internal/plugins/elasticquota"
	"headroom.dev/headroom/schedplugins/internal/upstream"
)

const description = `koord-scheduler is the stock kube-scheduler with Headroom's plugins. It places the
pods whose spec.schedulerName is koord-scheduler, and runs beside the cluster's own scheduler.

In a pod it needs no flags. Elsewhere, give it --kubeconfig. A --config file is a
KubeSchedulerConfiguration, and needs to hold only what differs from the defaults.`

// extraFlags are the flags that kube-scheduler lacks, or has only as deprecated.
type extraFlags struct {
	address    string
	kubeconfig string
}

// Main runs the scheduler until it is told to stop, and returns its exit status.
func Main(arguments []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	logs.InitLogs()
	defer logs.FlushLogs()

	command := newCommand()
	command.SetArgs(arguments)
	if err := command.ExecuteContext(ctx); err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "koord-scheduler:", err)
		if _, misuse := errors.AsType[usageError](err); misuse {
			return 2
		}
		return 1
	}
	return 0
}

type usageError struct{ error }

func newCommand() *cobra.Command {
	// --feature-gates knows only Kubernetes' registry. Adding fails only for a name that it has with another default.
	utilruntime.Must(utilfeature.DefaultMutableFeatureGate.Add(elasticquota.Gates()))
	flags := upstream.NewOptions()
	var extra extraFlags
	command := &cobra.Command{
		Use: config.SchedulerName, Long: description, Version: version.String(), Args: cobra.NoArgs,
		SilenceUsage: true, SilenceErrors: true,
		RunE: func(command *cobra.Command, _ []string) error { return run(command.Context(), flags, extra) },
	}
	command.SetVersionTemplate("{{.Name}} {{.Version}}\n")
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{fmt.Errorf("%w; see --help", err)} })

	misc := flags.Flags.FlagSet("misc")
	misc.StringVar(&extra.kubeconfig, "kubeconfig", os.Getenv("KUBECONFIG"),
		"How to reach the API server. It beats the file's clientConnection.kubeconfig. Defaults to $KUBECONFIG; "+
			"with none, a pod's service account is used.")
	misc.StringVar(&extra.address, "addr", "127.0.0.1:9319",
		"Where to serve /metrics and /healthz over plain HTTP. Empty serves nothing.")
	misc.Bool("version", false, "Print the version and exit.")
	flags.Flags.FlagSet("deprecated").Lookup("kubeconfig").Hidden = true

	// The cluster's own scheduler may share this host and has the default port and lease.
	flags.SecureServing.BindPort = 0
	flags.LeaderElection.ResourceName = config.SchedulerName
	flags.LeaderElection.ResourceNamespace = config.Namespace
	for _, section := range flags.Flags.Order {
		command.Flags().AddFlagSet(flags.Flags.FlagSets[section])
	}
	for _, name := range []string{"secure-port", "leader-elect-resource-name", "leader-elect-resource-namespace"} {
		flag := command.Flags().Lookup(name)
		flag.DefValue = flag.Value.String()
	}
	cliflag.SetUsageAndHelpFunc(command, *flags.Flags, 100)
	return command
}
