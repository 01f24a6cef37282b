package cluster

import (
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"headroom.dev/headroom/schedplugins/internal/placement"
)

// nodeTable holds each node's facts and memos. Reading takes no lock.
type nodeTable struct {
	rows  sync.Map // name to *row
	write sync.Mutex
	memos []interface{ forget(*row) }
}

type row struct {
	facts atomic.Pointer[Facts]
	memos []atomic.Value // as nodeTable.memos
	gone  atomic.Bool
}

func (t *nodeTable) row(name string) *row {
	found, ok := t.rows.Load(name)
	if !ok {
		fresh := &row{memos: make([]atomic.Value, len(t.memos))}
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
		row.gone.Store(true)
	}
	row.facts.Store(&facts)
	for _, memo := range t.memos {
		memo.forget(row)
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
