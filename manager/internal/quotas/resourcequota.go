package quotas

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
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
	q := resourceQuota{limits: HardLimits(object)}
	for _, scope := range object.Spec.Scopes {
		q.scopes = append(q.scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	if selector := object.Spec.ScopeSelector; selector != nil {
		q.scopes = append(q.scopes, selector.MatchExpressions...)
	}
	return q
}

// InScopeOf reports whether a pod matches all of a ResourceQuota's scopes.
func (p *Pod) InScopeOf(object *corev1.ResourceQuota) bool {
	return readResourceQuota(object).matches(p)
}

func (q resourceQuota) matches(p *Pod) bool {
	for _, scope := range q.scopes {
		if !p.inScope(scope) {
			return false
		}
	}
	return true
}

// inScope gives the answers of Kubernetes' own quota evaluator for pods.
func (p *Pod) inScope(scope corev1.ScopedResourceSelectorRequirement) bool {
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeTerminating:
		return p.hasDeadline
	case corev1.ResourceQuotaScopeNotTerminating:
		return !p.hasDeadline
	case corev1.ResourceQuotaScopeBestEffort:
		return p.bestEffort
	case corev1.ResourceQuotaScopeNotBestEffort:
		return !p.bestEffort
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return p.crossNamespaceAffinity
	case corev1.ResourceQuotaScopePriorityClass:
		return p.hasPriorityClass(scope.Operator, scope.Values)
	default:
		return false
	}
}

func (p *Pod) hasPriorityClass(operator corev1.ScopeSelectorOperator, values []string) bool {
	named := p.priorityClass != ""
	switch operator {
	case corev1.ScopeSelectorOpIn:
		return named && slices.Contains(values, p.priorityClass)
	case corev1.ScopeSelectorOpNotIn:
		return !named || !slices.Contains(values, p.priorityClass)
	case corev1.ScopeSelectorOpDoesNotExist:
		return !named
	default:
		return named
	}
}

func hasCrossNamespaceAffinity(pod *corev1.Pod) bool {
	if pod.Spec.Affinity == nil {
		return false
	}
	var terms []corev1.PodAffinityTerm
	add := func(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
		terms = append(terms, required...)
		for _, weighted := range preferred {
			terms = append(terms, weighted.PodAffinityTerm)
		}
	}
	if a := pod.Spec.Affinity.PodAffinity; a != nil {
		add(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := pod.Spec.Affinity.PodAntiAffinity; a != nil {
		add(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return slices.ContainsFunc(terms, func(term corev1.PodAffinityTerm) bool {
		return len(term.Namespaces) > 0 || term.NamespaceSelector != nil
	})
}
