package reservationaware

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/schedplugins/internal/reservation"
	"headroom.dev/headroom/schedplugins/internal/upstream"
)

// usableNodes tries the nodes of the Reservations that a pod may use, best Reservation first, against every filter. It
// returns the first node that passes, together with those whose Reservations rank the same, or nil. A score could not
// do this, since in a large cluster only a sample of the nodes is scored. All the PreFilter plugins must have run.
func (p *Plugin) usableNodes(
	ctx context.Context, cs fwk.CycleState, pod *corev1.Pod, request *reservation.PodRequest, nodes []string,
) sets.Set[string] {
	type candidate struct {
		node fwk.NodeInfo
		rank reservation.Rank
	}
	var candidates []candidate
	for _, name := range nodes {
		if node, err := p.handle.SnapshotSharedLister().NodeInfos().Get(name); err == nil {
			if remainder, _ := p.byNode.Of(node).Fit(request); remainder != nil {
				candidates = append(candidates, candidate{node, request.Rank(remainder)})
			}
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return a.rank.Compare(b.rank) })
	// Without usableNodes in the state, our own Filter does not call this function again.
	withoutPreference := cs.Clone()
	withoutPreference.Write(Name, &state{byNode: p.byNode, request: request})
	for i, best := range candidates {
		if upstream.PassesAllFilters(ctx, p.handle, withoutPreference, pod, best.node) {
			equals := sets.New[string]()
			for _, c := range candidates[i:] {
				if c.rank == best.rank {
					equals.Insert(c.node.Node().Name)
				}
			}
			return equals
		}
	}
	return nil
}
