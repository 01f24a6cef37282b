package preempt

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"headroom.dev/headroom/schedplugins/internal/cycle"
)

// A search compares this many workable nodes, shared among the party's pods, and at least a few for each.
const (
	nodesCompared       = 100
	fewestNodesCompared = 5
)

// preFilterer is the part of the stock framework that fwk.Handle leaves out.
type preFilterer interface {
	RunPreFilterPlugins(context.Context, fwk.CycleState, *corev1.Pod) (*fwk.PreFilterResult, *fwk.Status, sets.Set[string])
}

type search struct {
	ctx    context.Context
	handle fwk.Handle
	rules  Rules
	ranker *ranker
}

// place is a pod on a node.
type place struct {
	pod  fwk.PodInfo
	node fwk.NodeInfo
}

// plan is the cluster as it would be.
type plan struct {
	victims []*corev1.Pod
	// vacated has the victims, and places the party.
	vacated, places []place
	changed         map[string]fwk.NodeInfo
}

// plan returns nil if there is no way.
func (s search) plan() (*plan, error) {
	needed, possible := s.rules.Complete(nil, s.ranker.rank)
	if !possible {
		return nil, nil
	}
	if len(needed) > 0 {
		if found, err := s.placeParty(needed, false); found != nil || err != nil {
			return found, err
		}
	}
	// Those victims were chosen without regard to nodes. Choose for the nodes first, then.
	found, err := s.placeParty(nil, true)
	if found == nil {
		return nil, err
	}
	if needed, possible = s.rules.Complete(found.victims, s.ranker.rank); !possible {
		return nil, nil
	}
	found.victims = append(found.victims, needed...)
	return found, nil
}

// placeParty finds each pod a node once victims are gone, and with takeMore adds to them where it must.
func (s search) placeParty(victims []*corev1.Pod, takeMore bool) (*plan, error) {
	nodes, err := s.handle.SnapshotSharedLister().NodeInfos().List()
	if err != nil {
		return nil, err
	}
	p := &plan{changed: map[string]fwk.NodeInfo{}}
	s.vacate(p, victims)
	party := s.rules.Party()
	for _, pod := range party {
		state, err := s.prepare(p, pod)
		if state == nil {
			return nil, err
		}
		var chosen fwk.NodeInfo
		if i := slices.IndexFunc(nodes, func(node fwk.NodeInfo) bool { return s.fits(state, pod, p.view(node)) }); i >= 0 {
			chosen = nodes[i]
		} else if takeMore {
			chosen, victims = s.cheapestNode(p, state, pod, nodes, max(nodesCompared/len(party), fewestNodesCompared))
			s.vacate(p, victims)
		}
		if chosen == nil {
			return nil, nil
		}
		info, err := framework.NewPodInfo(pod)
		if err != nil {
			return nil, err
		}
		p.edit(chosen).AddPodInfo(info)
		p.places = append(p.places, place{info, chosen})
	}
	return p, nil
}

func (p *plan) view(node fwk.NodeInfo) fwk.NodeInfo {
	if changed, ok := p.changed[node.Node().Name]; ok {
		return changed
	}
	return node
}

func (p *plan) edit(node fwk.NodeInfo) fwk.NodeInfo {
	if name := node.Node().Name; p.changed[name] == nil {
		p.changed[name] = node.Snapshot()
	}
	return p.view(node)
}

func (s search) vacate(p *plan, victims []*corev1.Pod) {
	for _, victim := range victims {
		p.victims = append(p.victims, victim)
		if node, err := s.handle.SnapshotSharedLister().NodeInfos().Get(victim.Spec.NodeName); err == nil {
			if info := find(node, victim.UID); info != nil && p.edit(node).RemovePod(klog.FromContext(s.ctx), info.GetPod()) == nil {
				p.vacated = append(p.vacated, place{info, node})
			}
		}
	}
}

// prepare returns what the Filters need to judge a pod in a plan, or nil if it can go nowhere.
func (s search) prepare(p *plan, pod *corev1.Pod) (fwk.CycleState, error) {
	stock, ok := s.handle.(preFilterer)
	if !ok {
		return nil, errors.New("this scheduler framework cannot run its PreFilter plugins for a preemption")
	}
	state := framework.NewCycleState()
	state.Write(trialKey, Party{pod})
	if _, status, _ := stock.RunPreFilterPlugins(s.ctx, state, pod); !status.IsSuccess() && status.Code() != fwk.Unschedulable {
		return nil, nil
	}
	var failures []error
	for _, gone := range p.vacated {
		failures = append(failures, s.handle.RunPreFilterExtensionRemovePod(s.ctx, state, pod, gone.pod, p.view(gone.node)).AsError())
	}
	for _, come := range p.places {
		failures = append(failures, s.handle.RunPreFilterExtensionAddPod(s.ctx, state, pod, come.pod, p.view(come.node)).AsError())
	}
	if err := errors.Join(failures...); err != nil {
		return nil, err
	}
	return state, nil
}

func (s search) fits(state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo) bool {
	return s.handle.RunFilterPluginsWithNominatedPods(s.ctx, state, pod, node).IsSuccess()
}

// cheapestNode returns nil if no node can be made to fit.
func (s search) cheapestNode(p *plan, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo, compare int) (best fwk.NodeInfo, victims []*corev1.Pod) {
	for _, node := range nodes {
		view := p.view(node)
		pods := slices.Collect(cycle.Pods(view))
		// Ranking costs more than asking twice, and most nodes have nothing to take.
		if len(s.rules.Takeable(p.victims, pods)) == 0 {
			continue
		}
		these := s.fewest(state.Clone(), pod, view.Snapshot(), s.rules.Takeable(p.victims, s.ranker.rank(pods)))
		if these == nil {
			continue
		}
		if best == nil || s.ranker.cheaper(these, victims) {
			best, victims = node, these
		}
		if compare--; compare == 0 {
			break
		}
	}
	return best, victims
}

// fewest takes all the candidates off a copy of a node, and puts back each that can stay, the most valued first.
// It returns nil if the pod does not fit even so.
func (s search) fewest(state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo, candidates []*corev1.Pod) (victims []*corev1.Pod) {
	remove := func(info fwk.PodInfo) bool {
		return node.RemovePod(klog.FromContext(s.ctx), info.GetPod()) == nil && s.handle.RunPreFilterExtensionRemovePod(s.ctx, state, pod, info, node).IsSuccess()
	}
	var removed []fwk.PodInfo
	for _, candidate := range candidates {
		info := find(node, candidate.UID)
		if removed = append(removed, info); !remove(info) {
			return nil
		}
	}
	if !s.fits(state, pod, node) {
		return nil
	}
	for _, info := range slices.Backward(removed) {
		node.AddPodInfo(info)
		if s.handle.RunPreFilterExtensionAddPod(s.ctx, state, pod, info, node).IsSuccess() && s.fits(state, pod, node) {
			continue
		}
		if victims = append(victims, info.GetPod()); !remove(info) {
			return nil
		}
	}
	return victims
}
