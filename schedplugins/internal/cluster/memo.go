package cluster

import (
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/schedplugins/internal/upstream"
)

// Memo caches a value that is derived from a node, and derives it again only when the node's NodeInfo or NodeState
// changes.
//
// The value is right for any NodeInfo, even a copy that preemption has changed: see upstream.NodeVersion.
type Memo[T any] struct {
	table  *nodeTable
	index  int
	derive func(node fwk.NodeInfo, nodeState *NodeState, previous *T) T
	// byGeneration is a hash table that finds a value by the NodeInfo's generation alone. Finding it by the node's name
	// takes several CPU cache misses, which for every node and pod came to a tenth of the scheduler's time.
	byGeneration [generationSlots]atomic.Pointer[memoized[T]]
}

// generationSlots keeps collisions in Memo.byGeneration, which only cost a search by name, rare at 5,000 nodes.
const generationSlots = 1 << 16

type memoized[T any] struct {
	generation int64
	outdated   atomic.Bool // the NodeState has changed since value was derived
	value      T
}

// NewMemo must be called by a plugin's constructor. derive gets its last result for the node, or a zero T, and must not
// change it.
func NewMemo[T any](c *Cluster, derive func(node fwk.NodeInfo, nodeState *NodeState, previous *T) T) *Memo[T] {
	m := &Memo[T]{table: &c.nodes, index: len(c.nodes.memos), derive: derive}
	c.nodes.memos = append(c.nodes.memos, m)
	return m
}

func (m *Memo[T]) slot(generation int64) *atomic.Pointer[memoized[T]] {
	return &m.byGeneration[uint64(generation)%generationSlots]
}

func (v *memoized[T]) validFor(generation int64) bool {
	return v != nil && v.generation == generation && !v.outdated.Load()
}

// Of returns the value for a node, which must not be changed.
func (m *Memo[T]) Of(node fwk.NodeInfo) *T {
	generation := upstream.NodeVersion(node)
	if cached := m.slot(generation).Load(); cached.validFor(generation) {
		return &cached.value
	}
	entry := m.table.entry(node.Node().Name)
	last, _ := entry.memos[m.index].Load().(*memoized[T])
	if last.validFor(generation) {
		return &last.value
	}
	if last == nil {
		last = &memoized[T]{}
	}
	nodeState := entry.nodeState.Load()
	next := &memoized[T]{generation: generation, value: m.derive(node, nodeState, &last.value)}
	m.slot(generation).Store(next)
	m.invalidate(entry.memos[m.index].Swap(next))
	// An update during derive may have invalidated the node's entry before next was stored in it.
	if entry.nodeState.Load() != nodeState || entry.removed.Load() {
		m.invalidate(next)
	}
	return &next.value
}

func (m *Memo[T]) forget(entry *nodeEntry) { m.invalidate(entry.memos[m.index].Load()) }

func (m *Memo[T]) invalidate(stored any) {
	if old, ok := stored.(*memoized[T]); ok {
		old.outdated.Store(true)
		m.slot(old.generation).CompareAndSwap(old, nil)
	}
}

// PerPod caches a value for each pod of a node.
type PerPod[T any] []struct {
	pod   *corev1.Pod
	Value T
}

// Refresh returns the values for a node's pods, and reads only the pods that are new or changed.
func (p PerPod[T]) Refresh(node fwk.NodeInfo, read func(*corev1.Pod) T) PerPod[T] {
	pods := node.GetPods()
	next := make(PerPod[T], len(pods))
pods:
	for i, info := range pods {
		pod := info.GetPod()
		// Most pods keep their index, so the search starts there.
		for step := range p {
			if last := &p[(i+step)%len(p)]; last.pod == pod {
				next[i] = *last
				continue pods
			}
		}
		next[i].pod, next[i].Value = pod, read(pod)
	}
	return next
}
