package reserve

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/schedplugins/internal/cycle"
	"headroom.dev/headroom/schedplugins/internal/reservation"
)

// rehearse finds a place for a Reservation, and says for how long it had the scheduler. No pod is scheduled until hold has returned.
func (p *Plugin) rehearse(ctx context.Context, terms *reservation.Terms, hold func(*scheduling.ReservationPlacement)) (time.Duration, error) {
	pod, start := terms.StandIn, time.Now()
	prepare := func(cs fwk.CycleState) {
		start = time.Now()
		cs.Write(cycle.StandInKey, &cycle.StandIn{Pinned: terms.Pinned})
	}
	err := p.shared.Rehearse(ctx, p.handle.ProfileName(), pod, prepare, func(cs fwk.CycleState, node string) error {
		placed, status := p.allocator.Allocate(cs, pod, node)
		if status.IsSuccess() {
			hold(&scheduling.ReservationPlacement{
				NodeName: node, Allocatable: reservation.Requests(pod), ResourceStatus: placed.ResourceStatus(), DeviceAllocated: placed.DeviceAllocated(),
			})
		}
		return status.AsError()
	})
	if err != nil && terms.Pinned != "" {
		err = p.refusedAt(terms.Pinned, err)
	}
	return time.Since(start), err
}

// refusedAt says why a pinned Reservation has no place. Of a missing node, the filters say only that the others are not it.
func (p *Plugin) refusedAt(node string, refusal error) error {
	if _, err := p.keeper.nodes.Get(node); err != nil {
		return fmt.Errorf("it is pinned to %s, and there is no such node", node)
	}
	return fmt.Errorf("it is pinned to %s: %w", node, refusal)
}

// PreScore implements fwk.PreScorePlugin. Only stand-ins are scored.
func (*Plugin) PreScore(_ context.Context, cs fwk.CycleState, _ *corev1.Pod, _ []fwk.NodeInfo) *fwk.Status {
	if !cycle.IsStandIn(cs) {
		return cycle.Skip()
	}
	return nil
}

// Score implements fwk.ScorePlugin. The stock scores do not see Reservations, and would heap them on the emptiest node.
func (p *Plugin) Score(_ context.Context, _ fwk.CycleState, _ *corev1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	return fwk.MaxScore - p.views.Of(node).Fullness, nil
}
