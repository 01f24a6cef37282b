package cluster

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/schedplugins/internal/cycle"
	"headroom.dev/headroom/schedplugins/internal/reservation"
)

// ReplaceReservation removes old from a node's NodeState.Reservations, and adds fresh. Either may be nil.
func (c *Cluster) ReplaceReservation(node string, old, fresh *reservation.Info) {
	c.nodes.update(node, func(state *NodeState) { state.Reservations = state.Reservations.Replace(old, fresh) })
}

// ReservationEvents returns the events of Reservations for EventsToRegister, if they are watched at all.
func (c *Cluster) ReservationEvents() []fwk.ClusterEventWithHint {
	resource := scheduling.GroupVersion.WithResource("reservations")
	if c.informers.ByResource[resource] == nil {
		return nil
	}
	return []fwk.ClusterEventWithHint{cycle.OnlyIf(Event(resource), fwk.Add|fwk.Update|fwk.Delete, reservationChanged)}
}

// reservationChanged is false for an update that leaves a Reservation's spec, phase, node, labels and annotations alone.
func reservationChanged(_ *corev1.Pod, old, object any) bool {
	before, _ := old.(*scheduling.Reservation)
	after, _ := object.(*scheduling.Reservation)
	return before == nil || after == nil || before.UID != after.UID || before.Generation != after.Generation ||
		before.Status.Phase != after.Status.Phase || before.Status.NodeName != after.Status.NodeName ||
		!maps.Equal(before.Labels, after.Labels) || !maps.Equal(before.Annotations, after.Annotations)
}
