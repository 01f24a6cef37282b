package profile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"headroom.dev/headroom/apis/extension"
)

// quotaRefusal says why a ResourceQuota would refuse the changed pod for something that the change caused, or returns "".
// A profile moves a pod into the scopes BestEffort and PriorityClass, whose quotas may be full.
func quotaRefusal(quota *corev1.ResourceQuota, original, changed *corev1.Pod) string {
	if !inScope(quota, changed) {
		return ""
	}
	var before corev1.ResourceList
	if inScope(quota, original) {
		before = quotaUsage(original)
	}
	after := quotaUsage(changed)
	for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
		// A pod waits for room under a cap on lent resources, unless it could never fit.
		if usage := after[name]; isLentQuotaName(name) && usage.Cmp(quota.Spec.Hard[name]) > 0 {
			return fmt.Sprintf("it would need more %s than ResourceQuota %s allows in all", name, quota.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(quota.Status.Hard)) {
		if before == nil && lacksRequired(changed, name) {
			return fmt.Sprintf("ResourceQuota %s would require its %s", quota.Name, name)
		}
		usage, counted := after[name]
		if !counted || isLentQuotaName(name) || (before != nil && usage.Cmp(before[name]) <= 0) {
			continue
		}
		used, known := quota.Status.Used[name]
		total := used.DeepCopy()
		total.Add(usage)
		if !known || (!usage.IsZero() && total.Cmp(quota.Status.Hard[name]) > 0) {
			return fmt.Sprintf("ResourceQuota %s would count its %s, and has no room for that", quota.Name, name)
		}
	}
	return ""
}

func isLentQuotaName(name corev1.ResourceName) bool {
	bare := strings.TrimPrefix(strings.TrimPrefix(string(name), "requests."), "limits.")
	return slices.Contains(lentNames(), corev1.ResourceName(bare))
}

func lentNames() []corev1.ResourceName {
	return []corev1.ResourceName{extension.BatchCPU, extension.BatchMemory, extension.MidCPU, extension.MidMemory}
}

// quotaUsage is what a pod counts for, under each name that a quota may give it.
func quotaUsage(pod *corev1.Pod) corev1.ResourceList {
	one := *resource.NewQuantity(1, resource.DecimalSI)
	usage := corev1.ResourceList{corev1.ResourcePods: one, "count/pods": one}
	for name, quantity := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		usage[name] = quantity
		usage["requests."+name] = quantity
	}
	for name, quantity := range resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{}) {
		usage["limits."+name] = quantity
	}
	return usage
}

// lacksRequired reports whether a quota on this name refuses the pod for a container that does not specify it.
func lacksRequired(pod *corev1.Pod, quotaName corev1.ResourceName) bool {
	bare, isLimit := strings.CutPrefix(strings.TrimPrefix(string(quotaName), "requests."), "limits.")
	name := corev1.ResourceName(bare)
	if (name != corev1.ResourceCPU && name != corev1.ResourceMemory) || resourcehelper.IsPodLevelResourcesSet(pod) {
		return false
	}
	for container := range containersOf(pod) {
		list := container.Resources.Requests
		if isLimit {
			list = container.Resources.Limits
		}
		if _, specified := list[name]; !specified {
			return true
		}
	}
	return false
}

func inScope(quota *corev1.ResourceQuota, pod *corev1.Pod) bool {
	var selectors []corev1.ScopedResourceSelectorRequirement
	for _, scope := range quota.Spec.Scopes {
		selectors = append(selectors, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	if quota.Spec.ScopeSelector != nil {
		selectors = append(selectors, quota.Spec.ScopeSelector.MatchExpressions...)
	}
	return !slices.ContainsFunc(selectors, func(s corev1.ScopedResourceSelectorRequirement) bool { return !matchesScope(s, pod) })
}

func matchesScope(selector corev1.ScopedResourceSelectorRequirement, pod *corev1.Pod) bool {
	// The API server discards the status that a new pod comes with.
	bestEffort := extension.KubernetesQoS(&corev1.Pod{Spec: pod.Spec}) == corev1.PodQOSBestEffort
	switch selector.ScopeName {
	case corev1.ResourceQuotaScopeTerminating:
		return pod.Spec.ActiveDeadlineSeconds != nil
	case corev1.ResourceQuotaScopeNotTerminating:
		return pod.Spec.ActiveDeadlineSeconds == nil
	case corev1.ResourceQuotaScopeBestEffort:
		return bestEffort
	case corev1.ResourceQuotaScopeNotBestEffort:
		return !bestEffort
	case corev1.ResourceQuotaScopePriorityClass:
		return matchesPriorityClass(selector, pod.Spec.PriorityClassName)
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return slices.ContainsFunc(podAffinityTerms(pod), func(term corev1.PodAffinityTerm) bool {
			return len(term.Namespaces) > 0 || term.NamespaceSelector != nil
		})
	default:
		return false
	}
}

func matchesPriorityClass(selector corev1.ScopedResourceSelectorRequirement, class string) bool {
	listed := class != "" && slices.Contains(selector.Values, class)
	switch selector.Operator {
	case corev1.ScopeSelectorOpIn:
		return listed
	case corev1.ScopeSelectorOpNotIn:
		return !listed
	case corev1.ScopeSelectorOpExists:
		return class != ""
	default:
		return class == ""
	}
}

func podAffinityTerms(pod *corev1.Pod) (terms []corev1.PodAffinityTerm) {
	if pod.Spec.Affinity == nil {
		return nil
	}
	for _, affinity := range []*corev1.PodAffinity{pod.Spec.Affinity.PodAffinity, (*corev1.PodAffinity)(pod.Spec.Affinity.PodAntiAffinity)} {
		if affinity == nil {
			continue
		}
		terms = append(terms, affinity.RequiredDuringSchedulingIgnoredDuringExecution...)
		for _, weighted := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
			terms = append(terms, weighted.PodAffinityTerm)
		}
	}
	return terms
}
