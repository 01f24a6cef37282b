package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/internal/daemon"
	rm "headroom.dev/headroom/internal/hadoop/resourcemanager"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/internal/kubeconfig"
	"headroom.dev/headroom/internal/leader"
	"headroom.dev/headroom/internal/version"
)

const name = "koord-yarn-operator"

// options is the operator's flags.
type options struct {
	ConfigDir             string
	NodeManagerNamespaces []string
	Client                rm.Options
	Minimum               rm.Size
	// SettleTime delays what is safe to delay: growth, releasing a claim, and reporting a failure.
	PollInterval, SettleTime, OverCommitTimeout time.Duration

	// Namespace is the lease's.
	Namespace, Address string
	QPS                float32
	// LeaderElect may be off only if there is no other replica.
	LeaderElect bool
}

// Command returns the koord-yarn-operator command.
func Command() *cobra.Command {
	var options options
	var path string
	command := daemon.Command(&cobra.Command{
		Use:   name,
		Short: "Share each node's batch capacity between pods and Hadoop YARN",
		Long: `koord-yarn-operator sets the size of each YARN node to its Kubernetes node's batch capacity less
what pods and Reservations take, and has what YARN allocates taken off what Kubernetes may schedule.

It reads core-site.xml and yarn-site.xml, and ID.yarn-site.xml for each further cluster, and follows
changes to them. Each node's condition YARNInSync says how it is doing.`,
	}, func(ctx context.Context, log *slog.Logger) error {
		config, err := kubeconfig.Load(path)
		if err != nil {
			return err
		}
		return run(ctx, log, config, options)
	})
	flags := command.Flags()
	kubeconfig.AddFlag(flags, &path)
	flags.StringVar(&options.ConfigDir, "hadoop-conf-dir", cmp.Or(os.Getenv("HADOOP_CONF_DIR"), "/etc/hadoop/conf"),
		"directory of yarn-site.xml; $HADOOP_CONF_DIR changes the default")
	flags.StringSliceVar(&options.NodeManagerNamespaces, "node-manager-namespaces",
		[]string{"koordinator-system", "hadoop-yarn"}, "namespaces whose pods are believed to be NodeManagers")
	flags.StringVar(&options.Client.User, "user", "yarn", "user to be in a cluster without Kerberos; it must be in yarn.admin.acl")
	options.Client.Credentials.AddFlags(flags)
	flags.DurationVar(&options.Client.Timeout, "rpc-timeout", 10*time.Second, "time that a ResourceManager gets for one call")
	flags.Int32Var(&options.Minimum.VCores, "min-vcores", 0,
		"vcores that a YARN node always has, and pods never get, if more than the cluster's minimum allocation")
	flags.Int64Var(&options.Minimum.Mebibytes, "min-memory-mb", 0, "the same for memory, in MiB")
	flags.DurationVar(&options.PollInterval, "poll-interval", time.Second,
		"time between readings of a cluster, each followed by at most one update")
	flags.DurationVar(&options.SettleTime, "settle-time", 10*time.Second,
		"time that freed room waits before the other side gets it, and that failures are sat out")
	flags.DurationVar(&options.OverCommitTimeout, "over-commit-timeout", 10*time.Minute,
		"time after which YARN kills tasks that no longer fit; negative for never")
	flags.BoolVar(&options.LeaderElect, "leader-elect", true, "work in one replica at a time; switch it off only where there is no other")
	flags.StringVar(&options.Namespace, "config-namespace", "koordinator-system", "namespace of the lease")
	daemon.AddAddressFlag(flags, &options.Address, 9321, "/metrics and /healthz")
	flags.Float32Var(&options.QPS, "kube-api-qps", 200, "most writes of Nodes per second")
	return command
}

func (o options) validate() error {
	clusters, err := rm.Clusters(o.ConfigDir)
	switch {
	case o.PollInterval <= 0 || o.SettleTime <= 0 || o.Client.Timeout <= 0 || o.QPS <= 0:
		return errors.New("--poll-interval, --settle-time, --rpc-timeout and --kube-api-qps must be above zero")
	case o.Minimum.VCores < 0 || o.Minimum.Mebibytes < 0 || o.Minimum.Mebibytes > math.MaxInt32:
		return errors.New("--min-vcores and --min-memory-mb must be from 0 to 2147483647")
	case o.OverCommitTimeout.Abs() < time.Second || o.OverCommitTimeout > rm.LongestOverCommit:
		return errors.New("--over-commit-timeout must be from 1s to 596h, or -1s for never; zero would kill tasks at every dip")
	case err != nil:
		return fmt.Errorf("--hadoop-conf-dir: %w", err)
	case len(clusters) == 0:
		return fmt.Errorf("--hadoop-conf-dir: %s holds no yarn-site.xml or ID.yarn-site.xml", o.ConfigDir)
	}
	return nil
}

// run waits for the lease, and then works until ctx ends or the lease is lost.
func run(ctx context.Context, log *slog.Logger, config *rest.Config, options options) error {
	if err := options.validate(); err != nil {
		return err
	}
	config = rest.CopyConfig(config)
	config.QPS, config.Burst, config.UserAgent = options.QPS, max(int(options.QPS), 1), name+"/"+version.String()
	api, err := kube.New(log, config, scheduling.AddToScheme)
	if err != nil {
		return err
	}
	o, err := newOperator(log, api, options)
	if err != nil {
		return err
	}

	registry := prometheus.NewRegistry()
	registry.MustRegister(o, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	metrics := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	defer daemon.ServeMetricsAndHealth(ctx, log, options.Address, metrics, daemon.AlwaysAlive)()
	log.Info("starting", "version", version.String(), "configuration", options.ConfigDir)
	if !options.LeaderElect {
		o.run(ctx)
		return nil
	}
	lease := leader.Lease{
		Namespace: options.Namespace, Name: name, Duration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second,
	}
	return leader.Run(ctx, config, lease, o.run)
}
