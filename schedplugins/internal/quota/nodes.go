package quota

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/resources"
)

// nodeEntry is a node, or a node name that pods refer to and that does not exist.
type nodeEntry struct {
	exists      bool
	labels      labels.Set
	allocatable resources.Amounts
	// unshared is the usage on the node that is subtracted before the quotas share the rest, such as that of pods
	// without a quota.
	unshared map[corev1.ResourceName]sum
	// pools is the pools that the node is in. A pool is a set of nodes whose capacity some quotas share.
	pools []*quota
}

func (t *Tree) nodeEntry(name string) *nodeEntry {
	if t.nodes[name] == nil {
		t.nodes[name] = &nodeEntry{unshared: map[corev1.ResourceName]sum{}}
	}
	return t.nodes[name]
}

func (t *Tree) forgetIfUnused(name string, node *nodeEntry) {
	if !node.exists && len(node.unshared) == 0 {
		delete(t.nodes, name)
	}
}

// SetNode adds or changes a node.
func (t *Tree) SetNode(name string, nodeLabels map[string]string, allocatable resources.Amounts) {
	node := t.nodeEntry(name)
	if node.exists && maps.Equal(node.labels, nodeLabels) && maps.Equal(node.allocatable, allocatable) {
		return
	}
	node.leavePools()
	node.exists, node.labels, node.allocatable = true, nodeLabels, allocatable
	t.joinPools(node)
	t.changed()
}

// RemoveNode deletes a node.
func (t *Tree) RemoveNode(name string) {
	node := t.nodeEntry(name)
	node.leavePools()
	node.exists = false
	t.forgetIfUnused(name, node)
	t.changed()
}

// chargeNode adds to a node's unshared usage.
func (t *Tree) chargeNode(name string, r corev1.ResourceName, delta int64) {
	node := t.nodeEntry(name)
	unshared := node.unshared[r]
	unshared.add(delta)
	node.unshared[r] = unshared
	if unshared == (sum{}) {
		delete(node.unshared, r)
	}
	for _, pool := range node.pools {
		pool.account(r).unshared.add(delta)
	}
	t.forgetIfUnused(name, node)
}

func (node *nodeEntry) leavePools() {
	node.contribute(-1)
	node.pools = nil
}

func (t *Tree) joinPools(node *nodeEntry) {
	if !node.exists {
		return
	}
	inMain := true
	for _, pool := range t.trees {
		if pool.Nodes.Matches(node.labels) {
			node.pools, inMain = append(node.pools, pool), inMain && pool.SharesNodes
		}
	}
	if inMain {
		node.pools = append(node.pools, t.main)
	}
	node.contribute(+1)
}

// contribute adds the node's amounts to its pools, or with sign -1 subtracts them.
func (node *nodeEntry) contribute(sign int64) {
	for _, pool := range node.pools {
		for r, units := range node.allocatable {
			pool.account(r).allocatable.add(sign * units)
		}
		for r, unshared := range node.unshared {
			pool.account(r).unshared.addSum(unshared, sign)
		}
	}
}

// setPool makes, changes or removes the pool of a top-level quota (the root of a tree) that selects nodes of its own. A
// pool's Max is that quota's Min.
func (t *Tree) setPool(name string, root *Spec) {
	old := t.trees[name]
	isRoot := root != nil && root.Nodes != nil && root.Parent == extension.RootQuota
	switch {
	case isRoot && old != nil && old.SharesNodes == root.SharesNodes && sameSelector(old.Nodes, root.Nodes):
		old.Max = root.Min
		return
	case isRoot:
		t.trees[name] = newQuota(Spec{Max: root.Min, Nodes: root.Nodes, SharesNodes: root.SharesNodes})
	case old != nil:
		delete(t.trees, name)
	default:
		return
	}
	for _, node := range t.nodes {
		node.leavePools()
		t.joinPools(node)
	}
	// The nodes that other quotas' pods may use have changed, so have those pods requeued.
	for _, q := range t.quotas {
		if !extension.BuiltInQuota(q.Name) {
			maps.Copy(t.podsOfEditedQuotas, q.pending)
		}
	}
}

// sameSelector compares two selectors. labels.Everything and labels.Nothing both print as "", so it also checks Empty.
func sameSelector(a, b labels.Selector) bool {
	return a.Empty() == b.Empty() && a.String() == b.String()
}

// capacity is what a pool's quotas have to share.
func (pool *quota) capacity(r corev1.ResourceName) int64 {
	a := pool.account(r)
	return min(max(a.allocatable.value()-a.unshared.value(), 0), pool.effectiveMax(r))
}

// advertises reports whether any node of a pool has a resource. If none does, there is no total to share.
func (pool *quota) advertises(r corev1.ResourceName) bool {
	return pool.account(r).allocatable != sum{}
}

// NodeSelector says where a quota's pods may run. The zero value is everywhere.
type NodeSelector struct {
	// Root names the quota's top-level ancestor, if that selects nodes of its own.
	Root  string
	nodes labels.Selector
	avoid []labels.Selector // the nodes that other top-level quotas have to themselves
}

// Everywhere reports whether all nodes are allowed.
func (t NodeSelector) Everywhere() bool { return t.nodes == nil && len(t.avoid) == 0 }

// Allows reports whether a node is selected.
func (t NodeSelector) Allows(node labels.Set) bool {
	matches := func(selector labels.Selector) bool { return selector.Matches(node) }
	return !slices.ContainsFunc(t.avoid, matches) && (t.nodes == nil || matches(t.nodes))
}

func (t *Tree) nodeSelector(q *quota) (nodeSelector NodeSelector) {
	switch {
	case q.pool == nil || extension.BuiltInQuota(q.Name):
	case q.pool != t.main:
		nodeSelector.Root, nodeSelector.nodes = q.top.Name, q.pool.Nodes
	default:
		for _, pool := range t.trees {
			if !pool.SharesNodes {
				nodeSelector.avoid = append(nodeSelector.avoid, pool.Nodes)
			}
		}
	}
	return nodeSelector
}
