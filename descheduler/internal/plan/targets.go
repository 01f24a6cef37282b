package plan

import (
	"math"
	"math/bits"
)

// targets finds the node with the most room that can take a pod, mostly without looking at the others.
// It is a tournament tree whose leaves are nodes, with each pool's low nodes side by side.
type targets struct {
	nodes []*node
	// tree[1] is the root, and the leaves start at len(tree)/2.
	tree []room
}

// span is the slots from start up to end.
type span struct{ start, end int }

// room is what a node has left, or the most that any of several has.
type room struct {
	load             load
	milliCPU, memory int64
	// share is the least share of the node that is left below a high threshold. It is negative for no node.
	share float64
}

func newTargets(nodes []*node, pools []*pool) *targets {
	t := &targets{}
	add := func(n *node) {
		if n.slot < 0 && !n.Spec.Unschedulable {
			n.slot, t.nodes = len(t.nodes), append(t.nodes, n)
		}
	}
	for _, p := range pools {
		p.lows.start = len(t.nodes)
		for _, n := range p.nodes {
			if n.measured.plus(n.unseen).within(n.low) {
				add(n)
			}
		}
		p.lows.end = len(t.nodes)
	}
	for _, n := range nodes {
		add(n)
	}
	leaves := 1 << bits.Len(uint(len(t.nodes)))
	t.tree = make([]room, 2*leaves)
	for slot := range leaves {
		t.tree[leaves+slot].share = -1
		if slot < len(t.nodes) {
			t.tree[leaves+slot] = t.nodes[slot].room()
		}
	}
	for i := leaves - 1; i > 0; i-- {
		t.merge(i)
	}
	return t
}

func (n *node) room() room {
	borne := n.measured.plus(n.arriving).plus(n.unseen)
	if !borne.within(n.high) {
		return room{share: -1}
	}
	r := room{load: n.high.above(borne), milliCPU: max(n.free.MilliCPU, 0), memory: max(n.free.Memory, 0), share: math.MaxFloat64}
	for figure, left := range r.load {
		r.share = min(r.share, float64(left)/float64(n.capacity[figure]))
	}
	return r
}

func (t *targets) merge(i int) {
	a, b := &t.tree[2*i], &t.tree[2*i+1]
	t.tree[i] = room{a.load.plus(b.load.above(a.load)), max(a.milliCPU, b.milliCPU), max(a.memory, b.memory), max(a.share, b.share)}
}

// update must follow each change to a node.
func (t *targets) update(n *node) {
	if n.slot < 0 {
		return
	}
	i := len(t.tree)/2 + n.slot
	t.tree[i] = n.room()
	for i /= 2; i > 0; i /= 2 {
		t.merge(i)
	}
}

func (t *targets) all() span { return span{0, len(t.nodes)} }

// find returns the roomiest node among some that has room for a pod and is acceptable, or nil.
func (t *targets) find(among span, pod *resident, acceptable func(*node) bool) (best *node) {
	bestShare := -1.0
	var visit func(i int, under span)
	visit = func(i int, under span) {
		r := &t.tree[i]
		if under.end <= among.start || under.start >= among.end || r.share <= bestShare ||
			!pod.expected.within(r.load) || pod.Request.MilliCPU > r.milliCPU || pod.Request.Memory > r.memory {
			return
		}
		middle := (under.start + under.end) / 2
		switch {
		case middle == under.start:
			if n := t.nodes[middle]; acceptable(n) {
				best, bestShare = n, r.share
			}
		case t.tree[2*i].share >= t.tree[2*i+1].share:
			visit(2*i, span{under.start, middle})
			visit(2*i+1, span{middle, under.end})
		default:
			visit(2*i+1, span{middle, under.end})
			visit(2*i, span{under.start, middle})
		}
	}
	visit(1, span{0, len(t.tree) / 2})
	return best
}
