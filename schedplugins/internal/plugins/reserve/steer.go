package reserve

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/schedplugins/internal/reservation"
)

// steer tries an owner's Reservations, best first, against every filter. It returns the nodes of the first
// that passes and of its equals, or nil. A score could not do this, since in a large cluster only a sample
// of the nodes is scored. All the PreFilters must have run.
func (p *Plugin) steer(ctx context.Context, cs fwk.CycleState, pod *corev1.Pod, claim *reservation.Claim, nodes []string) sets.Set[string] {
	type candidate struct {
		node fwk.NodeInfo
		rank reservation.Rank
	}
	var candidates []candidate
	for _, name := range nodes {
		if node, err := p.handle.SnapshotSharedLister().NodeInfos().Get(name); err == nil {
			if room, _ := p.views.Of(node).Fit(claim); room != nil {
				candidates = append(candidates, candidate{node, claim.Rank(room)})
			}
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return a.rank.Compare(b.rank) })
	unsteered := cs.Clone()
	unsteered.Write(Name, &state{views: p.views, claim: claim})
	for i, best := range candidates {
		if p.handle.RunFilterPluginsWithNominatedPods(ctx, unsteered, pod, best.node).IsSuccess() && p.extendersAllow(pod, best.node) {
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

func (p *Plugin) extendersAllow(pod *corev1.Pod, node fwk.NodeInfo) bool {
	return !slices.ContainsFunc(p.handle.Extenders(), func(extender fwk.Extender) bool {
		if !extender.IsFilter() || !extender.IsInterested(pod) {
			return false
		}
		passed, _, _, err := extender.Filter(pod, []fwk.NodeInfo{node})
		return err == nil && len(passed) == 0
	})
}
