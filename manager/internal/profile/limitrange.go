package profile

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"headroom.dev/headroom/internal/limitrange"
)

// LimitRanges is those of a pod's namespace.
type LimitRanges []corev1.LimitRange

// isDefaultLimit goes by the value. The API server notes its defaults in an annotation, but only the last LimitRange's.
func (l LimitRanges) isDefaultLimit(name corev1.ResourceName, quantity resource.Quantity) bool {
	for _, item := range limitrange.Items(l) {
		if value, set := item.Default[name]; set && value.Equal(quantity) {
			return true
		}
	}
	return false
}

func (l LimitRanges) isDefaultRequest(name corev1.ResourceName, quantity resource.Quantity) bool {
	for _, item := range limitrange.Items(l) {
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
	for rangeName, item := range limitrange.Items(l) {
		minimum := item.Min[name]
		if _, hasRatio := item.MaxLimitRequestRatio[name]; hasRatio || minimum.Sign() > 0 {
			return rangeName
		}
	}
	return ""
}

func (l LimitRanges) limitsRatio(name corev1.ResourceName) bool {
	for _, item := range limitrange.Items(l) {
		if _, hasRatio := item.MaxLimitRequestRatio[name]; hasRatio {
			return true
		}
	}
	return false
}
