package plan

import (
	"cmp"
	"math"
	"slices"

	"headroom.dev/headroom/apis/extension"
)

// room is what a node has left.
type room struct {
	// load is the usage that it can take before it is hot.
	load load
	// requests is the cpu and memory that no pod has requested.
	requests extension.Amount
}

func (r room) fits(pod *podOnNode) bool {
	requests := pod.Requests.Native
	return pod.expected.within(r.load) && requests.MilliCPU <= r.requests.MilliCPU && requests.Memory <= r.requests.Memory
}

func (r room) max(other room) room {
	return room{r.load.max(other.load), r.requests.Max(other.requests)}
}

// updateRoom works out a node's room and score. It must follow each change to the node's load or requests.
func (n *node) updateRoom() {
	total := n.measured.plus(n.arriving).plus(n.unmeasured)
	if !total.within(n.high) {
		n.room, n.score = room{}, -1
		return
	}
	n.room = room{n.high.above(total), n.free.Max(extension.Amount{})}
	n.score = math.MaxFloat64
	for i, left := range n.room.load {
		n.score = min(n.score, float64(left)/float64(n.capacity[i]))
	}
}

// targets is a list of nodes that pods may move to.
type targets struct {
	// nodes are sorted by byScore.
	nodes []*node
	// most is at least the room of every node, so a pod that does not fit it needs no search.
	most room
}

// byScore puts the emptiest node first.
func byScore(a, b *node) int {
	if a.score != b.score {
		return cmp.Compare(b.score, a.score)
	}
	return cmp.Compare(a.Name, b.Name)
}

// newTargets returns the schedulable nodes for which include is true.
func newTargets(nodes []*node, include func(*node) bool) *targets {
	t := &targets{}
	for _, n := range nodes {
		if !n.Spec.Unschedulable && include(n) {
			t.nodes = append(t.nodes, n)
			t.most = t.most.max(n.room)
		}
	}
	slices.SortFunc(t.nodes, byScore)
	return t
}

// resort moves a node whose room has changed to its new place, if it is in the list.
func (t *targets) resort(n *node) {
	old := slices.Index(t.nodes, n)
	if old < 0 {
		return
	}
	t.nodes = slices.Delete(t.nodes, old, old+1)
	place, _ := slices.BinarySearchFunc(t.nodes, n, byScore)
	t.nodes = slices.Insert(t.nodes, place, n)
	t.most = t.most.max(n.room)
}

// find returns the emptiest node that has room for a pod and is feasible, or nil.
func (t *targets) find(pod *podOnNode, feasible func(*node) bool) *node {
	if !t.most.fits(pod) {
		return nil
	}
	var most room
	for _, n := range t.nodes {
		if n.score >= 0 && n.room.fits(pod) && feasible(n) {
			return n
		}
		most = most.max(n.room)
	}
	t.most = most
	return nil
}
