package podcheck

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"headroom.dev/headroom/apis/extension"
)

// Outranks warns of a pod that runs on what is lent, and whose priority does not put it below ordinary pods.
func Outranks(pod *corev1.Pod) []string {
	value, class := ptr.Deref(pod.Spec.Priority, 0), pod.Spec.PriorityClassName
	switch {
	case !extension.Borrows(pod) || value < 0:
		return nil
	case class == "":
		return []string{"a service cannot preempt this pod, which runs on what is lent and has no priority class; " +
			"set priorityClassName to koord-batch or koord-mid"}
	default:
		return []string{extension.OutranksServices(class, value)}
	}
}
