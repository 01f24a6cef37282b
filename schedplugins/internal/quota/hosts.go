package quota

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"headroom.dev/headroom/apis/extension"
)

// host is a node, or a name that pods give for one that is not known.
type host struct {
	exists bool
	labels labels.Set
	offer  Amounts
	// outside is the use on it that no quota shares.
	outside map[corev1.ResourceName]sum
	pools   []*quota
}

func (t *Tree) host(name string) *host {
	if t.hosts[name] == nil {
		t.hosts[name] = &host{outside: map[corev1.ResourceName]sum{}}
	}
	return t.hosts[name]
}

func (t *Tree) forgetIfUnused(name string, h *host) {
	if !h.exists && len(h.outside) == 0 {
		delete(t.hosts, name)
	}
}

// SetNode adds or changes a node.
func (t *Tree) SetNode(name string, nodeLabels map[string]string, offer Amounts) {
	h := t.host(name)
	if h.exists && maps.Equal(h.labels, nodeLabels) && maps.Equal(h.offer, offer) {
		return
	}
	h.leavePools()
	h.exists, h.labels, h.offer = true, nodeLabels, offer
	t.joinPools(h)
	t.changed()
}

// RemoveNode deletes a node.
func (t *Tree) RemoveNode(name string) {
	h := t.host(name)
	h.leavePools()
	h.exists = false
	t.forgetIfUnused(name, h)
	t.changed()
}

func (t *Tree) chargeHost(name string, r corev1.ResourceName, delta int64) {
	h := t.host(name)
	outside := h.outside[r]
	outside.add(delta)
	if h.outside[r] = outside; outside == (sum{}) {
		delete(h.outside, r)
	}
	for _, pool := range h.pools {
		pool.account(r).outside.add(delta)
	}
	t.forgetIfUnused(name, h)
}

func (h *host) leavePools() {
	h.contribute(-1)
	h.pools = nil
}

func (t *Tree) joinPools(h *host) {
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

func (h *host) contribute(sign int64) {
	for _, pool := range h.pools {
		for r, units := range h.offer {
			pool.account(r).offer.add(sign * units)
		}
		for r, outside := range h.outside {
			pool.account(r).outside.addSum(outside, sign)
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
	for _, h := range t.hosts {
		h.leavePools()
		t.joinPools(h)
	}
	// Other quotas' pods keep off a tree's nodes.
	for _, q := range t.quotas {
		if !extension.BuiltInQuota(q.Name) {
			maps.Copy(t.stirred, q.pending)
		}
	}
}

// sameSelector tells everything from nothing, which are both written "".
func sameSelector(a, b labels.Selector) bool {
	return a.Empty() == b.Empty() && a.String() == b.String()
}

// capacity is what a pool's quotas have to share.
func (pool *quota) capacity(r corev1.ResourceName) int64 {
	a := pool.account(r)
	return min(max(a.offer.value()-a.outside.value(), 0), pool.ceiling(r))
}

// offers reports whether any node of a pool advertises a resource. If none does, there is no total to share.
func (pool *quota) offers(r corev1.ResourceName) bool { return pool.account(r).offer != sum{} }

// Territory says where a quota's pods may run. The zero value is everywhere.
type Territory struct {
	// Root names the quota's tree, if that has nodes of its own.
	Root  string
	nodes labels.Selector
	avoid []labels.Selector
}

// Everywhere reports whether all nodes are allowed.
func (t Territory) Everywhere() bool { return t.nodes == nil && len(t.avoid) == 0 }

// Allows reports whether a node is in the territory.
func (t Territory) Allows(node labels.Set) bool {
	for _, taken := range t.avoid {
		if taken.Matches(node) {
			return false
		}
	}
	return t.nodes == nil || t.nodes.Matches(node)
}

func (t *Tree) territory(q *quota) (territory Territory) {
	switch {
	case q.pool == nil || extension.BuiltInQuota(q.Name):
	case q.pool != t.main:
		territory.Root, territory.nodes = q.top.Name, q.pool.Nodes
	default:
		for _, pool := range t.trees {
			if !pool.SharesNodes {
				territory.avoid = append(territory.avoid, pool.Nodes)
			}
		}
	}
	return territory
}
