package manager

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"headroom.dev/headroom/internal/daemon"
	"headroom.dev/headroom/internal/kubeconfig"
	"headroom.dev/headroom/internal/sizing"
	"headroom.dev/headroom/manager/internal/histories"
	"headroom.dev/headroom/manager/internal/karpenter"
	"headroom.dev/headroom/manager/internal/webhook"
)

// options is the manager's flags.
type options struct {
	Namespace      string
	LeaderElection bool
	// Address serves metrics and health, and with Profiling also /debug/pprof/.
	Address   string
	Profiling bool
	// Controllers and Webhooks contain names, "*" for all, and "-name" to leave one out.
	Controllers, Webhooks []string
	// WebhookAddress is listened on. The API server is sent to WebhookURL, or else to WebhookService.
	WebhookAddress, WebhookURL, WebhookService string
	CertificatePeriod                          time.Duration
	QPS                                        float32
	// DrainDelay is how long batch pods may go on running on a node that Karpenter could otherwise remove.
	DrainDelay time.Duration
	// QuotaSchedulers names the schedulers that enforce ElasticQuotas themselves.
	QuotaSchedulers []string
	// RecommendationWindow applies to Recommendations that name none. Zero means the default.
	RecommendationWindow time.Duration
	// ForecastSyncPeriod is the time between writes of a WorkloadHistory, and of a node's pool. Zero means the default.
	ForecastSyncPeriod time.Duration
}

// Command returns the koord-manager command.
func Command() *cobra.Command {
	var o options
	var kubeconfigPath string
	command := daemon.Command(&cobra.Command{
		Use:   "koord-manager",
		Short: "Work out what each node can lend, configure the koordlets, and colocate pods by profile",
		Long: `koord-manager is Headroom's control plane. It publishes each node's batch and mid resources,
turns the ConfigMap slo-controller-config into a NodeSLO per node, and serves the admission
webhooks, for which it makes its own certificate.

Install the CRDs first (koordctl install, or the Helm chart). In a pod it needs no flags.
Elsewhere give it --kubeconfig, and --webhook-url if the API server knows this host by another address.`,
	}, func(ctx context.Context, log *slog.Logger) error {
		// A large cluster's manager is short of memory long before CPU.
		daemon.SetGCPercent(60)
		ctrllog.SetLogger(logr.FromSlogHandler(log.Handler()))
		config, err := kubeconfig.Load(kubeconfigPath)
		if err != nil {
			return err
		}
		return run(ctx, log, config, o)
	})
	command.PreRunE = func(*cobra.Command, []string) error {
		if o.WebhookService != "" && o.WebhookURL != "" {
			return errors.New("--webhook-service and --webhook-url both say where the API server finds the webhooks, so give only one of them")
		}
		return nil
	}
	flags := command.Flags()
	kubeconfig.AddFlag(flags, &kubeconfigPath)
	flags.StringVar(&o.Namespace, "config-namespace", "koordinator-system",
		"namespace of slo-controller-config, the lease and the certificate")
	flags.BoolVar(&o.LeaderElection, "enable-leader-election", true, "run the controllers in one replica at a time")
	daemon.AddAddressFlag(flags, &o.Address, 9318, "/metrics, /healthz and /readyz")
	flags.BoolVar(&o.Profiling, "enable-pprof", false, "also serve /debug/pprof/ there")
	flags.StringSliceVar(&o.Controllers, "controllers", []string{"*"},
		"controllers to run, such as '*,-nodeslo': "+strings.Join(controllerNames(), ", "))
	flags.StringSliceVar(&o.Webhooks, "webhooks", []string{"*"},
		"webhooks to serve, such as '*,-node': "+strings.Join(webhook.Names(), ", "))
	flags.StringVar(&o.WebhookAddress, "webhook-addr", ":9876", "address on which webhooks are served")
	flags.StringVar(&o.WebhookService, "webhook-service", "",
		"Service whose port 443 leads to the webhooks (default koord-manager, in a pod)")
	flags.StringVar(&o.WebhookURL, "webhook-url", "",
		"https://HOST:PORT at which the API server reaches the webhooks (default, outside a pod: this host's address)")
	flags.DurationVar(&o.CertificatePeriod, "webhook-cert-period", 30*24*time.Hour,
		"time between rotations of the webhook certificate")
	flags.DurationVar(&o.RecommendationWindow, "recommendation-window", sizing.DefaultWindow,
		"how much history a Recommendation uses, unless its spec.window says")
	flags.DurationVar(&o.ForecastSyncPeriod, "forecast-sync-period", histories.DefaultPeriod,
		"time between saves of each workload's usage history, and between updates of each node's pooled forecast errors")
	flags.StringSliceVar(&o.QuotaSchedulers, "quota-schedulers", []string{"koord-scheduler"},
		"names of koord-scheduler's profiles that run the ElasticQuota plugin; other schedulers' pods wait at a scheduling gate")
	flags.DurationVar(&o.DrainDelay, "unneeded-node-delay", karpenter.DefaultDrainDelay,
		"how long batch pods may go on running on a node that Karpenter could otherwise remove")
	flags.Float32Var(&o.QPS, "kube-api-qps", 200, "most requests per second to the API server, for each kind")
	return command
}

// choose returns the known names that a flag's list leaves on.
func choose(flag string, list, known []string) ([]string, error) {
	for _, item := range list {
		if name := strings.TrimPrefix(item, "-"); item != "*" && !slices.Contains(known, name) {
			return nil, fmt.Errorf("%s: %q is unknown; choose from %s", flag, name, strings.Join(known, ", "))
		}
	}
	// A list that only switches things off means the rest to stay on.
	switchesOn := func(item string) bool { return !strings.HasPrefix(item, "-") }
	all := slices.Contains(list, "*") || (len(list) > 0 && !slices.ContainsFunc(list, switchesOn))
	return slices.DeleteFunc(slices.Clone(known), func(name string) bool {
		return slices.Contains(list, "-"+name) || (!all && !slices.Contains(list, name))
	}), nil
}
