// Package limitrange tells what the API server's LimitRanger would do with a pod.
package limitrange

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"headroom.dev/headroom/internal/podspec"
)

// Items yields each item that concerns pods, with its LimitRange's name.
func Items(ranges []corev1.LimitRange) iter.Seq2[string, corev1.LimitRangeItem] {
	return func(yield func(string, corev1.LimitRangeItem) bool) {
		for i := range ranges {
			for _, item := range ranges[i].Spec.Limits {
				forPods := item.Type == corev1.LimitTypeContainer || item.Type == corev1.LimitTypePod
				if forPods && !yield(ranges[i].Name, item) {
					return
				}
			}
		}
	}
}

// ApplyDefaults is for a template, and for containers that a webhook or a patch has added since the API server applied them.
func ApplyDefaults(ranges []corev1.LimitRange, pod *corev1.Pod) {
	fill := func(list, defaults corev1.ResourceList) {
		for name, quantity := range defaults {
			if _, set := list[name]; !set {
				list[name] = quantity.DeepCopy()
			}
		}
	}
	for container := range podspec.Containers(pod) {
		podspec.DefaultRequests(&container.Resources)
		for _, item := range Items(ranges) {
			podspec.MakeLists(&container.Resources)
			fill(container.Resources.Limits, item.Default)
			fill(container.Resources.Requests, item.DefaultRequest)
		}
	}
}

// Violation names a constraint that a pod breaks once it has its defaults, or returns "".
func Violation(ranges []corev1.LimitRange, pod *corev1.Pod) string {
	if len(ranges) == 0 {
		return ""
	}
	pod = pod.DeepCopy()
	ApplyDefaults(ranges, pod)
	options := resourcehelper.PodResourcesOptions{ExcludeOverhead: true}
	whole := corev1.ResourceRequirements{Requests: resourcehelper.PodRequests(pod, options), Limits: resourcehelper.PodLimits(pod, options)}
	if pod.Spec.Resources != nil {
		podspec.DefaultRequests(&whole)
	}
	for name, item := range Items(ranges) {
		subjects := []corev1.ResourceRequirements{whole}
		if item.Type == corev1.LimitTypeContainer {
			subjects = nil
			for container := range podspec.Containers(pod) {
				subjects = append(subjects, container.Resources)
			}
		}
		for _, resources := range subjects {
			if constraint := brokenConstraint(item, resources); constraint != "" {
				return fmt.Sprintf("the %s per %s of LimitRange %s", constraint, item.Type, name)
			}
		}
	}
	return ""
}

func brokenConstraint(item corev1.LimitRangeItem, resources corev1.ResourceRequirements) string {
	for _, name := range slices.Sorted(maps.Keys(item.Min)) {
		request, requested := resources.Requests[name]
		limit, limited := resources.Limits[name]
		if !requested || request.Cmp(item.Min[name]) < 0 || (limited && limit.Cmp(item.Min[name]) < 0) {
			return "min " + string(name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(item.Max)) {
		request := resources.Requests[name]
		limit, limited := resources.Limits[name]
		if !limited || limit.Cmp(item.Max[name]) > 0 || request.Cmp(item.Max[name]) > 0 {
			return "max " + string(name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(item.MaxLimitRequestRatio)) {
		request, limit, ratio := resources.Requests[name], resources.Limits[name], item.MaxLimitRequestRatio[name]
		if request.IsZero() || limit.IsZero() || float64(limit.MilliValue())/float64(request.MilliValue())*1000 > float64(ratio.MilliValue()) {
			return "maxLimitRequestRatio of " + string(name)
		}
	}
	return ""
}
