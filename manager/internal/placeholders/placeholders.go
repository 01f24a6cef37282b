// Package placeholders decides, from koord-scheduler's placeholder pods, whether a binding would take room that is held.
// It is pure.
//
// kube-scheduler keeps out of that room by itself. The check is for a binding that was under way when the placeholder
// was made, and for schedulers that do not count nominated pods.
package placeholders

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"headroom.dev/headroom/apis/extension"
)

// podWaitLimit is longer than a pod can wait for its gang, or for its victims.
const podWaitLimit = 16 * time.Minute

// Expiry returns when a placeholder's room is no longer held, even if koord-scheduler is not there to say so. It is zero
// for a Reservation that never expires.
func Expiry(placeholder *corev1.Pod) time.Time {
	about, _ := extension.ReadPlaceholder(placeholder.Annotations)
	switch {
	case about != nil && about.Expires != nil:
		return about.Expires.Time
	case about != nil && len(placeholder.OwnerReferences) > 0:
		return time.Time{}
	default:
		return placeholder.CreationTimestamp.Add(podWaitLimit)
	}
}

// Hold is the room that is held for one Reservation or pod.
type Hold struct {
	uid         types.UID
	about       *extension.Placeholder
	placeholder *corev1.Pod
}

// Against returns the holds among a node's placeholders that a pod must respect: those of another scheduler than its
// own, whose priority is not lower.
func Against(pod *corev1.Pod, placeholders []corev1.Pod) (holds []Hold) {
	for i := range placeholders {
		placeholder := &placeholders[i]
		about, _ := extension.ReadPlaceholder(placeholder.Annotations)
		uid := types.UID(placeholder.Labels[extension.LabelPlaceholderFor])
		switch {
		case about == nil || slices.Contains(about.SchedulerNames, pod.Spec.SchedulerName):
		case corehelpers.PodPriority(placeholder) < corehelpers.PodPriority(pod):
		case slices.ContainsFunc(holds, func(h Hold) bool { return h.uid == uid }):
		default:
			holds = append(holds, Hold{uid, about, placeholder})
		}
	}
	return holds
}

// left returns what a hold keeps beside a node's pods. The placeholder's own requests lag behind those.
func (h Hold) left(onNode []corev1.Pod) extension.Amounts {
	left := amountsOf(extension.PodRequests(h.placeholder))
	if h.about.Reserved != nil {
		left = amountsOf(h.about.Reserved)
	}
	for i := range onNode {
		pod := &onNode[i]
		if given, _ := extension.ReadReservationAllocated(pod); given.UID == h.uid || pod.UID == h.uid {
			for name, amount := range amountsOf(extension.PodRequests(pod)) {
				left[name] = max(left[name]-amount, 0)
			}
		}
	}
	return left
}

// CheckBinding says why a pod does not fit on a node beside its pods and the holds, or is nil.
func CheckBinding(node *corev1.Node, onNode []corev1.Pod, holds []Hold, pod *corev1.Pod) error {
	need, free := amountsOf(extension.PodRequests(pod)), extension.Amounts{}
	// Like the kubelet, this ignores a resource that the node does not advertise.
	for name, allocatable := range node.Status.Allocatable {
		if need[name] > 0 {
			free[name] = extension.QuotaUnits(name, allocatable)
		}
	}
	take := func(amounts extension.Amounts) {
		for name := range free {
			free[name] = max(free[name]-amounts[name], 0)
		}
	}
	for i := range onNode {
		take(amountsOf(extension.PodRequests(&onNode[i])))
	}
	for _, hold := range holds {
		left := hold.left(onNode)
		take(left)
		for _, name := range slices.Sorted(maps.Keys(free)) {
			if left[name] > 0 && need[name] > free[name] {
				return fmt.Errorf("node %s has %s of %s free beside the room that is held for %s, and the pod needs %s; bind it to another node",
					node.Name, new(extension.QuotaQuantity(name, free[name])), name, hold.about.For,
					new(extension.QuotaQuantity(name, need[name])))
			}
		}
	}
	return nil
}

// amountsOf converts the requests of one pod.
func amountsOf(requests corev1.ResourceList) extension.Amounts {
	amounts := extension.Amounts{}
	for name, request := range requests {
		amounts[name] = extension.QuotaUnits(name, request)
	}
	amounts[corev1.ResourcePods] = 1
	return amounts
}
