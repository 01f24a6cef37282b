package elasticquota

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/component-base/featuregate"

	"headroom.dev/headroom/schedplugins/internal/args"
)

// ignorePodOverhead leaves spec.overhead out of what a pod is charged.
const ignorePodOverhead featuregate.Feature = "ElasticQuotaIgnorePodOverhead"

// Gates lists the feature gates for quotas that Koordinator's deployments set, for --feature-gates.
func Gates() map[featuregate.Feature]featuregate.FeatureSpec {
	return map[featuregate.Feature]featuregate.FeatureSpec{
		ignorePodOverhead: {PreRelease: featuregate.Alpha},
		"MultiQuotaTree":  {PreRelease: featuregate.GA, Default: true, LockToDefault: true},
	}
}

// Args is ElasticQuotaArgs.
type Args struct {
	args.Meta
	// QuotaGroupNamespace is where the built-in quotas are. ("Quota group" is Koordinator's name for a quota.)
	QuotaGroupNamespace string `json:"quotaGroupNamespace"`
	// These limit the built-in quotas: the default one, for pods that have no other, and the system one.
	DefaultQuotaGroupMax corev1.ResourceList `json:"defaultQuotaGroupMax"`
	SystemQuotaGroupMax  corev1.ResourceList `json:"systemQuotaGroupMax"`
	// EnableRuntimeQuota limits each quota to its runtime (its fair share at this moment), and not only to its max.
	EnableRuntimeQuota bool `json:"enableRuntimeQuota"`
	// EnableMinQuotaScale scales the quotas' mins down when they add up to more than the nodes have.
	EnableMinQuotaScale           bool `json:"enableMinQuotaScale"`
	DisableDefaultQuotaPreemption bool `json:"disableDefaultQuotaPreemption"`

	// These have no effect. They are accepted so that configuration files written for Koordinator load.
	EnableCheckParentQuota *bool            `json:"enableCheckParentQuota"`
	MonitorAllQuotas       bool             `json:"monitorAllQuotas"`
	DelayEvictTime         *metav1.Duration `json:"delayEvictTime"`
	RevokePodInterval      *metav1.Duration `json:"revokePodInterval"`
}

func readArgs(object runtime.Object, namespace string) (Args, error) {
	a := Args{
		QuotaGroupNamespace:           namespace,
		EnableRuntimeQuota:            true,
		EnableMinQuotaScale:           true,
		DisableDefaultQuotaPreemption: true,
	}
	if err := args.Decode(Name, object, &a); err != nil {
		return a, err
	}
	a.Meta = args.Meta{}
	if a.QuotaGroupNamespace == "" {
		return a, fmt.Errorf("quotaGroupNamespace: it is empty; leave it out to use %s", namespace)
	}
	for field, limits := range map[string]corev1.ResourceList{"defaultQuotaGroupMax": a.DefaultQuotaGroupMax,
		"systemQuotaGroupMax": a.SystemQuotaGroupMax} {
		for name, limit := range limits {
			if limit.Sign() < 0 {
				return a, fmt.Errorf("%s.%s: %s is negative", field, name, &limit)
			}
		}
	}
	return a, nil
}

// notices tell the operator which arguments have no effect.
func (a Args) notices() (notices []string) {
	if a.EnableCheckParentQuota != nil && !*a.EnableCheckParentQuota {
		notices = append(notices, "enableCheckParentQuota has no effect: a parent's max always holds")
	}
	if a.MonitorAllQuotas || a.DelayEvictTime != nil || a.RevokePodInterval != nil {
		notices = append(notices,
			"monitorAllQuotas, delayEvictTime and revokePodInterval have no effect: what is lent is taken back when a pod needs it")
	}
	return notices
}
