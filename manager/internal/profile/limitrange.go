package profile

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// LimitRanges is those of a pod's namespace. Its methods follow the API server's LimitRanger.
type LimitRanges []corev1.LimitRange

// items yields each item that concerns pods, with its LimitRange's name.
func (l LimitRanges) items() iter.Seq2[string, corev1.LimitRangeItem] {
	return func(yield func(string, corev1.LimitRangeItem) bool) {
		for i := range l {
			for _, item := range l[i].Spec.Limits {
				forPods := item.Type == corev1.LimitTypeContainer || item.Type == corev1.LimitTypePod
				if forPods && !yield(l[i].Name, item) {
					return
				}
			}
		}
	}
}

// applyDefaults is for containers that a webhook or a patch has added since the API server applied them.
func (l LimitRanges) applyDefaults(pod *corev1.Pod) {
	fill := func(list, defaults corev1.ResourceList) {
		for name, quantity := range defaults {
			if _, set := list[name]; !set {
				list[name] = quantity.DeepCopy()
			}
		}
	}
	for container := range containersOf(pod) {
		defaultRequests(&container.Resources)
		for _, item := range l.items() {
			makeLists(&container.Resources)
			fill(container.Resources.Limits, item.Default)
			fill(container.Resources.Requests, item.DefaultRequest)
		}
	}
}

// isDefaultLimit goes by the value. The API server notes its defaults in an annotation, but only the last LimitRange's.
func (l LimitRanges) isDefaultLimit(name corev1.ResourceName, quantity resource.Quantity) bool {
	for _, item := range l.items() {
		if value, set := item.Default[name]; set && value.Equal(quantity) {
			return true
		}
	}
	return false
}

func (l LimitRanges) isDefaultRequest(name corev1.ResourceName, quantity resource.Quantity) bool {
	for _, item := range l.items() {
		if value, set := item.DefaultRequest[name]; set && value.Equal(quantity) {
			return true
		}
	}
	return false
}

// written reports whether a container has an amount of a resource that is not a default.
func (l LimitRanges) written(resources *corev1.ResourceRequirements, name corev1.ResourceName) bool {
	request, limit := resources.Requests[name], resources.Limits[name]
	return (!request.IsZero() && !l.isDefaultRequest(name, request)) || (!limit.IsZero() && !l.isDefaultLimit(name, limit))
}

// forbidsZero names a LimitRange that refuses zero of a resource, or returns "".
func (l LimitRanges) forbidsZero(name corev1.ResourceName) string {
	for rangeName, item := range l.items() {
		minimum := item.Min[name]
		if _, hasRatio := item.MaxLimitRequestRatio[name]; hasRatio || minimum.Sign() > 0 {
			return rangeName
		}
	}
	return ""
}

func (l LimitRanges) limitsRatio(name corev1.ResourceName) bool {
	for _, item := range l.items() {
		if _, hasRatio := item.MaxLimitRequestRatio[name]; hasRatio {
			return true
		}
	}
	return false
}

// violation names a constraint that a pod breaks once it has its defaults, or returns "".
func (l LimitRanges) violation(pod *corev1.Pod) string {
	if len(l) == 0 {
		return ""
	}
	pod = pod.DeepCopy()
	l.applyDefaults(pod)
	options := resourcehelper.PodResourcesOptions{ExcludeOverhead: true}
	whole := corev1.ResourceRequirements{Requests: resourcehelper.PodRequests(pod, options), Limits: resourcehelper.PodLimits(pod, options)}
	if pod.Spec.Resources != nil {
		defaultRequests(&whole)
	}
	for name, item := range l.items() {
		subjects := []corev1.ResourceRequirements{whole}
		if item.Type == corev1.LimitTypeContainer {
			subjects = nil
			for container := range containersOf(pod) {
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
