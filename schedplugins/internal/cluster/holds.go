package cluster

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/schedplugins/internal/reservation"
)

// Rehearsal finds a node for a pod that no informer knows, by a profile's filters and scores, and binds nothing.
// It calls prepare before PreFilter and found with the outcome. No scheduling cycle runs until found has returned.
type Rehearsal func(ctx context.Context, profile string, pod *corev1.Pod, prepare func(fwk.CycleState), found func(fwk.CycleState, string) error) error

// ReplaceHold changes a node's Facts.Holds. Either hold may be nil.
func (c *Cluster) ReplaceHold(node string, old, fresh *reservation.Hold) {
	c.nodes.update(node, func(f *Facts) { f.Holds = f.Holds.Replace(old, fresh) })
}

// AfterHolds returns the events of Reservations for a plugin that respects them, if they are watched at all.
func (c *Cluster) AfterHolds() []fwk.ClusterEventWithHint {
	resource := scheduling.GroupVersion.WithResource("reservations")
	if c.watches[resource] == nil {
		return nil
	}
	return []fwk.ClusterEventWithHint{{
		Event: fwk.ClusterEvent{Resource: Event(resource), ActionType: fwk.Add | fwk.Update | fwk.Delete},
		QueueingHintFn: func(_ klog.Logger, _ *corev1.Pod, old, object any) (fwk.QueueingHint, error) {
			before, _ := old.(*scheduling.Reservation)
			after, _ := object.(*scheduling.Reservation)
			if before != nil && after != nil && before.UID == after.UID && before.Generation == after.Generation && before.Status.Phase == after.Status.Phase &&
				maps.Equal(before.Labels, after.Labels) && maps.Equal(before.Annotations, after.Annotations) {
				return fwk.QueueSkip, nil
			}
			return fwk.Queue, nil
		},
	}}
}
