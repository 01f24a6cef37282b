package reservationaware

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/schedplugins/internal/placeholder"
	"headroom.dev/headroom/schedplugins/internal/reservation"
)

// roomOf returns what other schedulers and autoscalers are to be shown of a Reservation with that status, or nil.
func roomOf(r *scheduling.Reservation, status *scheduling.ReservationStatus, seen *reservation.Observed) *placeholder.Room {
	template := &corev1.Pod{}
	if seen.Spec != nil {
		template = seen.Spec.ReservePod
	}
	room := &placeholder.Room{
		UID:               r.UID,
		For:               "Reservation " + r.Name,
		Node:              status.NodeName,
		PriorityClassName: extension.PlaceholderClassReservation,
		Expires:           status.Expires,
		Owner: &metav1.OwnerReference{
			APIVersion: scheduling.GroupVersion.String(), Kind: "Reservation", Name: r.Name, UID: r.UID,
		},
	}
	yields := reservation.YieldsToServices(template, status.Allocatable)
	if yields {
		room.PriorityClassName = extension.PlaceholderClassLent
	}
	// An owner that is leaving gives its part back before it has gone, or another scheduler would see that part free.
	staying := slices.DeleteFunc(slices.Clone(seen.AllocatedPods), func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	if len(staying) == 0 {
		room.HostPorts = reservation.HostPorts(template)
	}

	switch {
	case status.Phase == scheduling.ReservationAvailable:
		room.Reserved = status.Allocatable
		room.Requests = reservation.Unused(status.Allocatable, staying)
		return room
	case status.Phase == scheduling.ReservationPending && !yields && needsNewNode(r, status, seen):
		room.Requests = extension.PodRequests(template)
		room.NodeSelector = template.Spec.NodeSelector
		room.Tolerations = template.Spec.Tolerations
		if affinity := template.Spec.Affinity; affinity != nil {
			room.NodeAffinity = affinity.NodeAffinity
		}
		return room
	default:
		return nil
	}
}

// needsNewNode reports whether a pending Reservation is worth adding a node for. One for a migration is not, since its
// pod already has a node.
func needsNewNode(r *scheduling.Reservation, status *scheduling.ReservationStatus, seen *reservation.Observed) bool {
	return seen.Invalid == nil && seen.Spec != nil && seen.Spec.PinnedNode == "" &&
		status.Condition(scheduling.ReservationScheduled).Reason == scheduling.ReasonReservationUnschedulable &&
		!slices.ContainsFunc(r.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind == "PodMigrationJob" })
}
