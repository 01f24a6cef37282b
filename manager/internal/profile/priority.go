package profile

import (
	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
)

// DefaultPriority gives a new pod that runs on what is lent, and names no PriorityClass, the one of its class.
// With a label alone it would have the same priority as services. If that PriorityClass is missing, the pod stays as it is.
func DefaultPriority(pod *corev1.Pod, deps Dependencies) {
	if !extension.Borrows(pod) {
		return
	}
	// The API server has already filled in the cluster's default.
	if name := pod.Spec.PriorityClassName; name != "" {
		if named, err := deps.PriorityClass(name); err != nil || !named.GlobalDefault {
			return
		}
	}
	unranked := *pod
	unranked.Spec.PriorityClassName, unranked.Spec.Priority = "", nil
	if class := extension.Priority(&unranked); class.Lent() {
		_ = setPriority(pod, string(class), deps) // validation warns of a pod that is left without one
	}
}
