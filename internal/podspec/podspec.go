// Package podspec edits the resources of a pod's containers.
package podspec

import (
	"iter"

	corev1 "k8s.io/api/core/v1"
)

// Containers yields the init containers, and then the others.
func Containers(pod *corev1.Pod) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
			for i := range containers {
				if !yield(&containers[i]) {
					return
				}
			}
		}
	}
}

// MakeLists makes the requests and the limits ready for writing.
func MakeLists(resources *corev1.ResourceRequirements) {
	if resources.Requests == nil {
		resources.Requests = corev1.ResourceList{}
	}
	if resources.Limits == nil {
		resources.Limits = corev1.ResourceList{}
	}
}

// DefaultRequests copies each limit that has no request, as the API server does for a pod and not for a template.
func DefaultRequests(resources *corev1.ResourceRequirements) {
	for name, limit := range resources.Limits {
		if _, requested := resources.Requests[name]; !requested {
			MakeLists(resources)
			resources.Requests[name] = limit
		}
	}
}
