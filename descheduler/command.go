// Package descheduler is koord-descheduler: it plans moves by its policies, and carries out PodMigrationJobs.
package descheduler

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"headroom.dev/headroom/descheduler/internal/config"
	"headroom.dev/headroom/internal/daemon"
	"headroom.dev/headroom/internal/kubeconfig"
	"headroom.dev/headroom/internal/leader"
	"headroom.dev/headroom/internal/version"
)

const name = "koord-descheduler"

type options struct {
	file, kubeconfig, address, leaseNamespace string
	check, elect                              bool
}

// Command returns the koord-descheduler command.
func Command() *cobra.Command {
	var o options
	var command *cobra.Command
	command = daemon.Command(&cobra.Command{
		Use:   name,
		Short: "Move pods off hot nodes, and carry out PodMigrationJobs",
		Long: `koord-descheduler moves pods: it reserves room on another node, evicts the pod within its
disruption budget, and sees the replacement run.

Without a configuration it has no policy, and moves only the pods that a PodMigrationJob names.
"koordctl plan --config FILE" shows what a file's policies would move.`,
	}, func(ctx context.Context, log *slog.Logger) error {
		c, err := load(o.file)
		if err != nil {
			return err
		}
		if !o.check {
			return run(ctx, log, c, o)
		}
		text, err := yaml.Marshal(c)
		if err == nil {
			_, err = command.OutOrStdout().Write(text)
		}
		return err
	})
	flags := command.Flags()
	kubeconfig.AddFlag(flags, &o.kubeconfig)
	flags.StringVar(&o.file, "config", defaultFile,
		"DeschedulerConfiguration `file`, whose changes are followed; the default one may be missing")
	flags.BoolVar(&o.check, "check", false, "print the configuration with its defaults, and exit")
	daemon.AddAddressFlag(flags, &o.address, 9320, "/metrics and /healthz")
	flags.BoolVar(&o.elect, "leader-elect", true, "work in one replica at a time; the limits apply only if one does")
	flags.StringVar(&o.leaseNamespace, "leader-elect-resource-namespace", "",
		"namespace of the lease (default: the file's, then "+config.Namespace+")")
	return command
}

// run works until ctx ends or leadership is lost.
func run(ctx context.Context, log *slog.Logger, c *config.Config, o options) error {
	api, err := kubeconfig.Load(cmp.Or(o.kubeconfig, c.ClientConnection.Kubeconfig))
	if err != nil {
		return err
	}
	api.QPS, api.Burst, api.UserAgent = c.ClientConnection.QPS, c.ClientConnection.Burst, name+"/"+version.String()
	log.Info("starting", "version", version.String())
	loop, err := newLoop(log, o.file, c, api)
	if err != nil {
		return err
	}
	metrics := promhttp.HandlerFor(loop.metrics.registry, promhttp.HandlerOpts{})
	defer daemon.ServeMetricsAndHealth(ctx, log, o.address, metrics, daemon.AlwaysAlive)()
	election := &c.LeaderElection
	if !election.LeaderElect || !o.elect {
		loop.run(ctx)
		return nil
	}
	return leader.Run(ctx, api, leader.Lease{
		Namespace:     cmp.Or(o.leaseNamespace, election.ResourceNamespace),
		Name:          election.ResourceName,
		Duration:      election.LeaseDuration.Duration,
		RenewDeadline: election.RenewDeadline.Duration,
		RetryPeriod:   election.RetryPeriod.Duration,
	}, loop.run)
}
