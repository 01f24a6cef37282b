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
	// unshared is the usage on the node that is outside the quotas' fair sharing, such as that of pods without a quota.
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

func (t *Tree) forgetIfUnused(name string, h *nodeEntry) {
	if !h.exists && len(h.unshared) == 0 {
		delete(t.nodes, name)
	}
}

// SetNode adds or changes a node.
func (t *Tree) SetNode(name string, nodeLabels map[string]string, allocatable resources.Amounts) {
	h := t.nodeEntry(name)
	if h.exists && maps.Equal(h.labels, nodeLabels) && maps.Equal(h.allocatable, allocatable) {
		return
	}
	h.leavePools()
	h.exists, h.labels, h.allocatable = true, nodeLabels, allocatable
	t.joinPools(h)
	t.changed()
}

// RemoveNode deletes a node.
func (t *Tree) RemoveNode(name string) {
	h := t.nodeEntry(name)
	h.leavePools()
	h.exists = false
	t.forgetIfUnused(name, h)
	t.changed()
}

func (t *Tree) chargeNode(name string, r corev1.ResourceName, delta int64) {
	h := t.nodeEntry(name)
	unshared := h.unshared[r]
	unshared.add(delta)
	h.unshared[r] = unshared
	if unshared == (sum{}) {
		delete(h.unshared, r)
	}
	for _, pool := range h.pools {
		pool.account(r).unshared.add(delta)
	}
	t.forgetIfUnused(name, h)
}

func (h *nodeEntry) leavePools() {
	h.contribute(-1)
	h.pools = nil
}

func (t *Tree) joinPools(h *nodeEntry) {
	if !h.exists {
		return
	}
	inMain := true
	for _, pool := range t.trees {
		if pool.Nodes.Matches(h.labels) {
			h.pools, inMain = append(h.pools, pool), inMain && pool.SharesNodes
		}
	}
	if inMain {
		h.pools = append(h.pools, t.main)
	}
	h.contribute(+1)
}

func (h *nodeEntry) contribute(sign int64) {
	for _, pool := range h.pools {
		for r, units := range h.allocatable {
			pool.account(r).allocatable.add(sign * units)
		}
		for r, unshared := range h.unshared {
			pool.account(r).unshared.addSum(unshared, sign)
		}
	}
}

// setPool makes, changes or removes the pool of the tree whose root has this name. A pool's Max is its root's Min.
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
	for _, h := range t.nodes {
		h.leavePools()
		t.joinPools(h)
	}
	// Other quotas' pods keep off a tree's nodes.
	for _, q := range t.quotas {
		if !extension.BuiltInQuota(q.Name) {
			maps.Copy(t.podsOfEditedQuotas, q.pending)
		}
	}
}

// sameSelector also tells the selector of everything from that of nothing, which are both written "".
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
	// Root names the quota's tree, if that has nodes of its own.
	Root  string
	nodes labels.Selector
	avoid []labels.Selector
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
