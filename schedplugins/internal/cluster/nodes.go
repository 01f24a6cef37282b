package cluster

import (
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"headroom.dev/headroom/schedplugins/internal/placement"
)

// nodeTable has each node's state and memoized values. Reading takes no lock.
type nodeTable struct {
	entries sync.Map // node name to *nodeEntry
	write   sync.Mutex
	memos   []interface{ forget(*nodeEntry) }
}

// nodeEntry is one node's entry in a nodeTable.
type nodeEntry struct {
	nodeState atomic.Pointer[NodeState]
	memos     []atomic.Value // one value for each of nodeTable.memos
	removed   atomic.Bool    // the entry has been deleted from the table
}

func (t *nodeTable) entry(name string) *nodeEntry {
	found, ok := t.entries.Load(name)
	if !ok {
		fresh := &nodeEntry{memos: make([]atomic.Value, len(t.memos))}
		fresh.nodeState.Store(&NodeState{})
		found, _ = t.entries.LoadOrStore(name, fresh)
	}
	return found.(*nodeEntry)
}

func (t *nodeTable) update(name string, change func(*NodeState)) {
	t.write.Lock()
	defer t.write.Unlock()
	entry := t.entry(name)
	nodeState := *entry.nodeState.Load()
	change(&nodeState)
	if nodeState == (NodeState{}) {
		t.entries.Delete(name)
		entry.removed.Store(true)
	}
	entry.nodeState.Store(&nodeState)
	for _, memo := range t.memos {
		memo.forget(entry)
	}
}

// watchNodes keeps the count behind AnyNodeHasCPUPolicy, and removes the entry of a deleted node once its NodeState is
// empty.
func (c *Cluster) watchNodes(nodes cache.SharedInformer) error {
	hasPolicy := func(object any) bool {
		node, ok := object.(*corev1.Node)
		return ok && placement.ReadNodePolicy(node).AffectsAllPods()
	}
	return c.Handle(nodes, cache.ResourceEventHandlerFuncs{
		AddFunc:    func(node any) { adjustCount(&c.nodesWithCPUPolicy, false, hasPolicy(node)) },
		UpdateFunc: func(old, node any) { adjustCount(&c.nodesWithCPUPolicy, hasPolicy(old), hasPolicy(node)) },
		DeleteFunc: func(node any) {
			name, _ := cache.DeletionHandlingMetaNamespaceKeyFunc(node)
			if tombstone, ok := node.(cache.DeletedFinalStateUnknown); ok {
				node = tombstone.Obj
			}
			adjustCount(&c.nodesWithCPUPolicy, hasPolicy(node), false)
			c.nodes.update(name, func(*NodeState) {})
		},
	})
}

// NodeState returns what is known of a node.
func (c *Cluster) NodeState(node string) *NodeState { return c.nodes.entry(node).nodeState.Load() }
