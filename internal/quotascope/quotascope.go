// Package quotascope tells which pods a ResourceQuota's scopes match, and what they count for in it.
package quotascope

import (
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
)

// Pod is what scopes see of a pod.
type Pod struct {
	priorityClass                                   string
	bestEffort, hasDeadline, crossNamespaceAffinity bool
}

// Of keeps nothing that belongs to the pod alone, so that one can be stored for each of a cluster's pods.
func Of(pod *corev1.Pod) Pod {
	return Pod{
		priorityClass:          unique.Make(pod.Spec.PriorityClassName).Value(),
		bestEffort:             extension.KubernetesQoS(pod) == corev1.PodQOSBestEffort,
		hasDeadline:            pod.Spec.ActiveDeadlineSeconds != nil,
		crossNamespaceAffinity: hasCrossNamespaceAffinity(pod),
	}
}

// Selectors returns a ResourceQuota's scopes and its scopeSelector in one form.
func Selectors(quota *corev1.ResourceQuota) (scopes []corev1.ScopedResourceSelectorRequirement) {
	for _, scope := range quota.Spec.Scopes {
		scopes = append(scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	if selector := quota.Spec.ScopeSelector; selector != nil {
		scopes = append(scopes, selector.MatchExpressions...)
	}
	return scopes
}

// Matches reports whether the pod is in all of the scopes.
func (p Pod) Matches(scopes []corev1.ScopedResourceSelectorRequirement) bool {
	for _, scope := range scopes {
		if !p.inScope(scope) {
			return false
		}
	}
	return true
}

// inScope gives the answers of Kubernetes' own quota evaluator for pods.
func (p Pod) inScope(scope corev1.ScopedResourceSelectorRequirement) bool {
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

func (p Pod) hasPriorityClass(operator corev1.ScopeSelectorOperator, values []string) bool {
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
