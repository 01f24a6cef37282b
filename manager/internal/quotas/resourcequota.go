package quotas

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/quotascope"
)

// resourceQuota is the part of a ResourceQuota that Kubernetes ignores: it counts no name under kubernetes.io/.
type resourceQuota struct {
	scopes []corev1.ScopedResourceSelectorRequirement
	limits []*Limit
}

// HardLimits returns the entries of a ResourceQuota's spec.hard that are for lent resources.
func HardLimits(object *corev1.ResourceQuota) (limits []*Limit) {
	for _, name := range slices.Sorted(maps.Keys(object.Spec.Hard)) {
		charged := corev1.ResourceName(strings.TrimPrefix(string(name), corev1.DefaultResourceRequestsPrefix))
		limit := &Limit{
			LimitID: LimitID{Kind: Hard, Namespace: object.Namespace, Quota: object.Name, Resource: name},
			Amount:  extension.QuotaUnits(name, object.Spec.Hard[name]),
			charged: charged,
		}
		if slices.Contains(lentResources(), limit.requested()) {
			limits = append(limits, limit)
		}
	}
	return limits
}

func readResourceQuota(object *corev1.ResourceQuota) resourceQuota {
	return resourceQuota{scopes: quotascope.Selectors(object), limits: HardLimits(object)}
}
