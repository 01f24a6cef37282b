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
	rows  sync.Map // name to *row
	write sync.Mutex
	memos []interface{ forget(*row) }
}

// row is one node's entry in a nodeTable. gone means that it has been removed from the table.
type row struct {
	nodeState atomic.Pointer[NodeState]
	memos     []atomic.Value // as nodeTable.memos
	gone      atomic.Bool
}

func (t *nodeTable) row(name string) *row {
	found, ok := t.rows.Load(name)
	if !ok {
		fresh := &row{memos: make([]atomic.Value, len(t.memos))}
		fresh.nodeState.Store(&NodeState{})
		found, _ = t.rows.LoadOrStore(name, fresh)
	}
	return found.(*row)
}

func (t *nodeTable) update(name string, change func(*NodeState)) {
	t.write.Lock()
	defer t.write.Unlock()
	row := t.row(name)
	nodeState := *row.nodeState.Load()
	change(&nodeState)
	if nodeState == (NodeState{}) {
		t.rows.Delete(name)
		row.gone.Store(true)
	}
	row.nodeState.Store(&nodeState)
	for _, memo := range t.memos {
		memo.forget(row)
	}
}

// watchNodes counts the nodes whose CPU or NUMA settings affect all pods, and drops the row of a deleted node that has
// no NodeState.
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
func (c *Cluster) NodeState(node string) *NodeState { return c.nodes.row(node).nodeState.Load() }
