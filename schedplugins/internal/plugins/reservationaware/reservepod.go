package reservationaware

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/schedplugins/internal/cycle"
	"headroom.dev/headroom/schedplugins/internal/reservation"
	"headroom.dev/headroom/schedplugins/internal/upstream"
)

// schedule finds a node for a Reservation, and returns for how long it paused the scheduling loop. No pod is scheduled
// until reserve has returned.
func (p *Plugin) schedule(
	ctx context.Context, spec *reservation.Spec, reserve func(*scheduling.ReservationPlacement),
) (time.Duration, error) {
	pod, cs := spec.ReservePod, upstream.NewCycleState()
	*cycle.CommonStateOf(cs) = cycle.CommonState{Kind: cycle.ReservePod, PinnedNode: spec.PinnedNode}
	paused, err := p.clusterState.Scheduler.Simulate(ctx, p.handle.ProfileName(), cs, pod, func(node string) error {
		placed, status := p.allocator.Allocate(cs, pod, node)
		if status.IsSuccess() {
			reserve(&scheduling.ReservationPlacement{
				NodeName: node, Allocatable: extension.PodRequests(pod), ResourceStatus: placed.ResourceStatus(),
				DeviceAllocated: placed.DeviceAllocated(),
			})
		}
		return status.AsError()
	})
	if err != nil && spec.PinnedNode != "" {
		err = p.namedNodeError(spec.PinnedNode, err)
	}
	return paused, err
}

// hasOwnerIn reports whether a pod is bound or assumed in a Reservation. It may be called while the scheduling loop is
// paused.
func (p *Plugin) hasOwnerIn(info *reservation.Info) bool {
	node, err := p.handle.SnapshotSharedLister().NodeInfos().Get(info.Node)
	if err != nil {
		return false
	}
	for pod := range cycle.Pods(node) {
		if given, _ := extension.ReadReservationAllocated(pod); given == info.ID {
			return true
		}
	}
	return false
}

// namedNodeError says why a Reservation does not fit the node that it names. If that node does not exist, the filters say
// only that the others are not it.
func (p *Plugin) namedNodeError(node string, cause error) error {
	if _, err := p.controller.nodes.Get(node); err != nil {
		return fmt.Errorf("it is pinned to %s, and there is no such node", node)
	}
	return fmt.Errorf("it is pinned to %s: %w", node, cause)
}

// PreScore implements fwk.PreScorePlugin. Only a reserve pod is scored: the pod that is made from a Reservation's
// template to find it a node.
func (*Plugin) PreScore(_ context.Context, cs fwk.CycleState, _ *corev1.Pod, _ []fwk.NodeInfo) *fwk.Status {
	if cycle.CommonStateOf(cs).Kind != cycle.ReservePod {
		return cycle.Skip()
	}
	return nil
}

// Score implements fwk.ScorePlugin. The in-tree scores do not see Reservations, and would put them all on the emptiest
// node.
func (p *Plugin) Score(_ context.Context, _ fwk.CycleState, _ *corev1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	return fwk.MaxScore - p.byNode.Of(node).ReservedPercent, nil
}
