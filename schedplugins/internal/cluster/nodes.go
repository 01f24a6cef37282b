package cluster

import (
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/schedplugins/internal/placement"
)

// nodeTable holds each node's facts and memos. Reading takes no lock.
type nodeTable struct {
	rows  sync.Map // name to *row
	write sync.Mutex
	memos int
}

type row struct {
	facts atomic.Pointer[Facts]
	memos []atomic.Value
}

func (t *nodeTable) row(name string) *row {
	found, ok := t.rows.Load(name)
	if !ok {
		fresh := &row{memos: make([]atomic.Value, t.memos)}
		fresh.facts.Store(&Facts{})
		found, _ = t.rows.LoadOrStore(name, fresh)
	}
	return found.(*row)
}

func (t *nodeTable) update(name string, change func(*Facts)) {
	t.write.Lock()
	defer t.write.Unlock()
	row := t.row(name)
	facts := *row.facts.Load()
	if change(&facts); facts == (Facts{}) {
		t.rows.Delete(name)
	}
	if facts != *row.facts.Load() {
		row.facts.Store(&facts)
	}
}

// watchNodes counts the nodes with a policy, and drops the row of a deleted node that has no facts.
func (c *Cluster) watchNodes() error {
	hasPolicy := func(object any) bool {
		node, ok := object.(*corev1.Node)
		return ok && placement.ReadRules(node).HasPolicy()
	}
	return c.Handle(c.informers.Core().V1().Nodes().Informer(), cache.ResourceEventHandlerFuncs{
		AddFunc:    func(node any) { recount(&c.policies, false, hasPolicy(node)) },
		UpdateFunc: func(old, node any) { recount(&c.policies, hasPolicy(old), hasPolicy(node)) },
		DeleteFunc: func(node any) {
			name, _ := cache.DeletionHandlingMetaNamespaceKeyFunc(node)
			if tombstone, ok := node.(cache.DeletedFinalStateUnknown); ok {
				node = tombstone.Obj
			}
			recount(&c.policies, hasPolicy(node), false)
			c.nodes.update(name, func(*Facts) {})
		},
	})
}

// Facts returns what is known of a node.
func (c *Cluster) Facts(node string) *Facts { return c.nodes.row(node).facts.Load() }

// Memo derives a value from a node, again only when its NodeInfo or its Facts change.
//
// A NodeInfo's generation is never reused, not even by the copies that preemption changes,
// so a memo is right for whichever NodeInfo it is given.
type Memo[T any] struct {
	table  *nodeTable
	index  int
	derive func(node fwk.NodeInfo, facts *Facts, previous *T) T
}

type memoized[T any] struct {
	generation int64
	facts      *Facts
	value      T
}

// NewMemo must be called by a plugin's constructor. derive gets its last result for the node, or a zero T, and must not change it.
func NewMemo[T any](c *Cluster, derive func(node fwk.NodeInfo, facts *Facts, previous *T) T) *Memo[T] {
	c.nodes.memos++
	return &Memo[T]{&c.nodes, c.nodes.memos - 1, derive}
}

// Of returns the value for a node, which must not be changed.
func (m *Memo[T]) Of(node fwk.NodeInfo) *T {
	row := m.table.row(node.Node().Name)
	generation, facts := node.GetGeneration(), row.facts.Load()
	last, ok := row.memos[m.index].Load().(*memoized[T])
	if ok && last.generation == generation && last.facts == facts {
		return &last.value
	}
	if !ok {
		last = &memoized[T]{}
	}
	next := &memoized[T]{generation, facts, m.derive(node, facts, &last.value)}
	row.memos[m.index].Store(next)
	return &next.value
}

// PerPod is something read from each pod of a node.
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
		// Most pods keep their place, so the search starts there.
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
