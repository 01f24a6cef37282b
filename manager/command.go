package manager

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"headroom.dev/headroom/internal/sizing"
	"headroom.dev/headroom/internal/version"
	"headroom.dev/headroom/manager/internal/webhook"
)

// Options is the manager's flags.
type Options struct {
	Namespace      string
	LeaderElection bool
	// Address serves metrics and health, and with Profiling also /debug/pprof/.
	Address   string
	Profiling bool
	// Controllers and Webhooks hold names, "*" for all, and "-name" to leave one out.
	Controllers, Webhooks []string
	// WebhookAddress is listened on. The API server is sent to WebhookURL, or else to WebhookService.
	WebhookAddress, WebhookURL, WebhookService string
	CertificatePeriod                          time.Duration
	QPS                                        float32
	// RecommendationWindow applies to Recommendations that name none. Zero means the default.
	RecommendationWindow time.Duration
}

// Command returns the koord-manager command.
func Command() *cobra.Command {
	var (
		options    Options
		kubeconfig string
		level      string
	)
	command := &cobra.Command{
		Use:   "koord-manager",
		Short: "Work out what each node can lend, configure the koordlets, and colocate pods by profile",
		Long: `koord-manager is Headroom's control plane. It publishes each node's batch and mid resources,
turns the ConfigMap slo-controller-config into a NodeSLO per node, and serves the admission
webhooks, for which it makes its own certificate.

Install the CRDs first (koordctl manifests | kubectl apply -f -). In a pod it needs no flags.
Elsewhere give it --kubeconfig, and --webhook-url if the API server knows this host by another address.`,
		Version:      version.String(),
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		RunE: func(command *cobra.Command, _ []string) error {
			var threshold slog.Level
			if err := threshold.UnmarshalText([]byte(level)); err != nil {
				return fmt.Errorf("--log-level: %q is not debug, info, warn or error", level)
			}
			log := slog.New(slog.NewTextHandler(command.ErrOrStderr(), &slog.HandlerOptions{Level: threshold}))
			klog.SetSlogLogger(log)
			ctrllog.SetLogger(logr.FromSlogHandler(log.Handler()))
			config, err := loadConfig(kubeconfig)
			if err != nil {
				return err
			}
			return Run(command.Context(), log, config, options)
		},
	}
	flags := command.Flags()
	flags.StringVar(&kubeconfig, "kubeconfig", "", "kubeconfig file (default $KUBECONFIG, then ~/.kube/config, then the pod's service account)")
	flags.StringVar(&options.Namespace, "config-namespace", "koordinator-system", "namespace of slo-controller-config, the lease and the certificate")
	flags.BoolVar(&options.LeaderElection, "enable-leader-election", true, "run the controllers in one replica at a time")
	flags.StringVar(&options.Address, "addr", "127.0.0.1:9318", "address of /metrics, /healthz and /readyz; empty for none")
	flags.BoolVar(&options.Profiling, "enable-pprof", false, "also serve /debug/pprof/ there")
	flags.StringSliceVar(&options.Controllers, "controllers", []string{"*"}, "controllers to run, such as '*,-nodeslo': "+strings.Join(controllerNames(), ", "))
	flags.StringSliceVar(&options.Webhooks, "webhooks", []string{"*"}, "webhooks to serve, such as '*,-node': "+strings.Join(webhook.Names(), ", "))
	flags.StringVar(&options.WebhookAddress, "webhook-addr", ":9876", "address on which webhooks are served")
	flags.StringVar(&options.WebhookService, "webhook-service", "", "Service whose port 443 leads to the webhooks (default koord-manager, in a pod)")
	flags.StringVar(&options.WebhookURL, "webhook-url", "", "https://HOST:PORT at which the API server reaches the webhooks (default, outside a pod: this host's address)")
	flags.DurationVar(&options.CertificatePeriod, "webhook-cert-period", 30*24*time.Hour, "time between rotations of the webhook certificate")
	flags.DurationVar(&options.RecommendationWindow, "recommendation-window", sizing.DefaultWindow, "how much history a Recommendation uses, unless its spec.window says")
	flags.Float32Var(&options.QPS, "kube-api-qps", 200, "most requests per second to the API server, for each kind")
	flags.StringVar(&level, "log-level", "info", "debug, info, warn or error")
	command.MarkFlagsMutuallyExclusive("webhook-service", "webhook-url")
	return command
}

func loadConfig(path string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster to manage: give --kubeconfig, or run in a pod")
	}
	return config, err
}

// choose returns the known names that a flag's list leaves on.
func choose(flag string, list, known []string) ([]string, error) {
	all, off := slices.Contains(list, "*"), 0
	for _, item := range list {
		name, negated := strings.CutPrefix(item, "-")
		if item != "*" && !slices.Contains(known, name) {
			return nil, fmt.Errorf("%s: %q is unknown; choose from %s", flag, name, strings.Join(known, ", "))
		}
		if negated {
			off++
		}
	}
	// A list that only switches things off means the rest to stay on.
	all = all || (off > 0 && off == len(list))
	return slices.DeleteFunc(slices.Clone(known), func(name string) bool {
		return slices.Contains(list, "-"+name) || (!all && !slices.Contains(list, name))
	}), nil
}
