package preempt

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/schedplugins/internal/cycle"
	"headroom.dev/headroom/schedplugins/internal/upstream"
)

// A search compares this many feasible nodes, divided among the preemptors, and at least fewestNodesCompared for each.
const (
	nodesCompared       = 100
	fewestNodesCompared = 5
)

type search struct {
	ctx    context.Context
	handle fwk.Handle
	policy Policy
	ranker *ranker
	gangs  *victimGangs
}

// run widens the search until it finds a plan, and returns nil if there is none.
func (s search) run() (*plan, error) {
	found, err := s.plan()
	if found == nil && err == nil && s.policy.WidenCandidates() {
		clear(s.gangs.byPod)
		found, err = s.plan()
	}
	if found == nil && err == nil && s.gangs.anyProtected {
		s.gangs.leaveProtected = true
		found, err = s.plan()
	}
	return found, err
}

type podOnNode struct {
	pod  fwk.PodInfo
	node fwk.NodeInfo
}

// plan is the cluster as it would be after a preemption.
type plan struct {
	victims []*corev1.Pod
	// removed is the victims that were on nodes, and added the preemptors.
	removed, added []podOnNode
	changed        map[string]fwk.NodeInfo // copies of the nodes that the plan changes, by name
}

// plan returns nil if no allowed set of victims makes room.
func (s search) plan() (*plan, error) {
	needed, possible := s.extraVictims(nil)
	if !possible {
		return nil, nil
	}
	if len(needed) > 0 {
		if found, err := s.placeAll(needed, false); found != nil || err != nil {
			return found, err
		}
	}
	// The policy's victims were chosen without regard to nodes, and do not make room. So first choose victims that free
	// nodes, and then ask the policy what else must go.
	found, err := s.placeAll(nil, true)
	if found == nil {
		return nil, err
	}
	needed, possible = s.extraVictims(found.victims)
	if !possible {
		return nil, nil
	}
	found.victims = append(found.victims, needed...)
	return found, nil
}

// extraVictims is Policy.ExtraVictims with whole gangs.
func (s search) extraVictims(chosen []*corev1.Pod) (victims []*corev1.Pod, possible bool) {
	return s.gangs.wholeGangs(chosen, func(gone []*corev1.Pod) ([]*corev1.Pod, bool) {
		all := slices.Concat(chosen, gone)
		rank := func(pods []*corev1.Pod) []*corev1.Pod { return s.gangs.rank(all, pods) }
		for {
			// rank can leave out a gang that must stay only once it has been looked up.
			more, possible := s.policy.ExtraVictims(all, rank)
			if !s.gangs.lookUp(more) {
				return more, possible
			}
		}
	})
}

// placeAll finds each preemptor a node once victims are gone. With takeMore, it adds victims where it must.
func (s search) placeAll(victims []*corev1.Pod, takeMore bool) (*plan, error) {
	nodes, err := s.handle.SnapshotSharedLister().NodeInfos().List()
	if err != nil {
		return nil, err
	}
	p := &plan{changed: map[string]fwk.NodeInfo{}}
	s.removeVictims(p, victims)
	preemptors := s.policy.Preemptors()
	for _, pod := range preemptors {
		state, err := s.prepare(p, pod)
		if state == nil {
			return nil, err
		}
		var chosen fwk.NodeInfo
		if i := slices.IndexFunc(nodes, func(node fwk.NodeInfo) bool { return s.fits(state, pod, p.nodeAfter(node)) }); i >= 0 {
			chosen = nodes[i]
		} else if takeMore {
			chosen, victims = s.cheapestNode(p, state, pod, nodes, max(nodesCompared/len(preemptors), fewestNodesCompared))
			s.removeVictims(p, victims)
		}
		if chosen == nil {
			return nil, nil
		}
		info, err := upstream.NewPodInfo(pod)
		if err != nil {
			return nil, err
		}
		p.edit(chosen).AddPodInfo(info)
		p.added = append(p.added, podOnNode{info, chosen})
	}
	return p, nil
}

// nodeAfter returns a node as the plan leaves it.
func (p *plan) nodeAfter(node fwk.NodeInfo) fwk.NodeInfo {
	if changed, ok := p.changed[node.Node().Name]; ok {
		return changed
	}
	return node
}

// edit returns the plan's own copy of a node, to be changed.
func (p *plan) edit(node fwk.NodeInfo) fwk.NodeInfo {
	if name := node.Node().Name; p.changed[name] == nil {
		p.changed[name] = node.Snapshot()
	}
	return p.nodeAfter(node)
}

func (s search) removeVictims(p *plan, victims []*corev1.Pod) {
	for _, victim := range victims {
		p.victims = append(p.victims, victim)
		if node, err := s.handle.SnapshotSharedLister().NodeInfos().Get(victim.Spec.NodeName); err == nil {
			if info := find(node, victim.UID); info != nil &&
				p.edit(node).RemovePod(klog.FromContext(s.ctx), info.GetPod()) == nil {
				p.removed = append(p.removed, podOnNode{info, node})
			}
		}
	}
}

// prepare returns the state that the Filter plugins need for a pod in a plan, or nil if it can go nowhere.
func (s search) prepare(p *plan, pod *corev1.Pod) (fwk.CycleState, error) {
	state := upstream.NewCycleState()
	cycle.CommonStateOf(state).Kind = cycle.PreemptionDryRun
	status, err := upstream.RunPreFilterPlugins(s.ctx, s.handle, state, pod)
	if err != nil || !status.IsSuccess() && status.Code() != fwk.Unschedulable {
		return nil, err
	}
	var failures []error
	for _, removed := range p.removed {
		failures = append(failures,
			s.handle.RunPreFilterExtensionRemovePod(s.ctx, state, pod, removed.pod, p.nodeAfter(removed.node)).AsError())
	}
	for _, added := range p.added {
		failures = append(failures,
			s.handle.RunPreFilterExtensionAddPod(s.ctx, state, pod, added.pod, p.nodeAfter(added.node)).AsError())
	}
	if err := errors.Join(failures...); err != nil {
		return nil, err
	}
	return state, nil
}

func (s search) fits(state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo) bool {
	return s.handle.RunFilterPluginsWithNominatedPods(s.ctx, state, pod, node).IsSuccess()
}

// cheapestNode returns the node with the best victims (see ranker.cheaper) among the first compare nodes on which
// preemption would help, or nil if there is none.
func (s search) cheapestNode(
	p *plan, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo, compare int,
) (best fwk.NodeInfo, victims []*corev1.Pod) {
	for _, node := range nodes {
		planned := p.nodeAfter(node)
		pods := slices.Collect(cycle.Pods(planned))
		// Candidates is called once before ranking, which is slower, because most nodes have none.
		if len(s.policy.Candidates(p.victims, pods)) == 0 {
			continue
		}
		s.gangs.lookUp(pods)
		candidates := s.policy.Candidates(p.victims, s.gangs.rank(p.victims, pods))
		these, _ := s.gangs.wholeGangs(p.victims, func(gone []*corev1.Pod) ([]*corev1.Pod, bool) {
			trialState, trialNode := state.Clone(), planned.Snapshot()
			if !s.removeGone(trialState, pod, trialNode, gone) {
				return nil, false
			}
			return s.selectVictims(trialState, pod, trialNode, without(candidates, gone))
		})
		if len(these) == 0 {
			continue
		}
		if best == nil || s.ranker.cheaper(these, victims) {
			best, victims = node, these
		}
		compare--
		if compare == 0 {
			break
		}
	}
	return best, victims
}

// removeGone takes pods of any node out of a state, and out of the copy of one node. It reports whether it could.
func (s search) removeGone(state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo, gone []*corev1.Pod) bool {
	for _, victim := range gone {
		from, err := s.handle.SnapshotSharedLister().NodeInfos().Get(victim.Spec.NodeName)
		if err != nil {
			continue
		}
		info := find(from, victim.UID)
		if info == nil {
			continue
		}
		if victim.Spec.NodeName == node.Node().Name {
			from, err = node, node.RemovePod(klog.FromContext(s.ctx), info.GetPod())
		}
		if err != nil || !s.handle.RunPreFilterExtensionRemovePod(s.ctx, state, pod, info, from).IsSuccess() {
			return false
		}
	}
	return true
}

// selectVictims removes all the candidates from a copy of a node, and adds back (reprieves) each with which the pod
// still fits, starting from the last. fits is false if the pod does not fit even without them all.
func (s search) selectVictims(
	state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo, candidates []*corev1.Pod,
) (victims []*corev1.Pod, fits bool) {
	remove := func(info fwk.PodInfo) bool {
		return node.RemovePod(klog.FromContext(s.ctx), info.GetPod()) == nil &&
			s.handle.RunPreFilterExtensionRemovePod(s.ctx, state, pod, info, node).IsSuccess()
	}
	var removed []fwk.PodInfo
	for _, candidate := range candidates {
		info := find(node, candidate.UID)
		removed = append(removed, info)
		if !remove(info) {
			return nil, false
		}
	}
	if !s.fits(state, pod, node) {
		return nil, false
	}
	for _, info := range slices.Backward(removed) {
		node.AddPodInfo(info)
		if s.handle.RunPreFilterExtensionAddPod(s.ctx, state, pod, info, node).IsSuccess() && s.fits(state, pod, node) {
			continue
		}
		victims = append(victims, info.GetPod())
		if !remove(info) {
			return nil, false
		}
	}
	return victims, true
}
