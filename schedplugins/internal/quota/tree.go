// Package quota is the arithmetic of elastic quotas: who uses what, each quota's runtime, which pods are accepted, and
// which must be preempted to make room. It does no I/O and takes no locks.
//
// A quota is guaranteed its min, and may borrow up to its max from quotas that leave theirs idle. Its runtime is its
// fair share at this moment, as in the ElasticQuota's status.
//
// Events may come in any order. A change to a pod takes time in proportion to the depth of its quota, and a change to a
// quota in proportion to the size of its subtree. Runtimes are computed on demand, and only where demand exceeds
// supply.
package quota

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/resources"
)

// Options must not change once a Tree has had an event.
type Options struct {
	// MaxOnly turns fair sharing off, so that only each quota's max limits it.
	MaxOnly bool
	// KeepMins grants every min even when they add up to more than there is.
	KeepMins bool
	// ProtectDefaultQuota keeps the default quota's pods from being preempted to enlarge a runtime.
	ProtectDefaultQuota bool
}

// Spec is an ElasticQuota's settings.
type Spec struct {
	Name, Namespace string
	// Weight is the quota's part in dividing what is left after the mins.
	Min, Max, Weight resources.Amounts
	Parent           string
	// IsParent forbids pods in the quota itself. Lends lets other quotas use its min while that is idle.
	IsParent, Lends bool
	// Namespaces lists those whose pods belong to the quota unless they name another.
	Namespaces []string
	// Nodes is set on the root of a tree of quotas that has nodes of its own. SharesNodes lets other quotas use them
	// too.
	Nodes       labels.Selector
	SharesNodes bool
}

// Tree is all quotas, pods and nodes.
type Tree struct {
	Options
	quotas map[string]*quota
	// byParent indexes quotas by their parent's name, whether or not it exists.
	byParent map[string]sets.Set[*quota]
	// byNamespace indexes quotas' names by the namespaces that they list.
	byNamespace map[string]sets.Set[string]
	// nonLending is the quotas that keep their min free.
	nonLending   sets.Set[*quota]
	buckets      map[bucketKey]*bucket
	pods         map[types.UID]*podEntry
	rejectedPods sets.Set[*podEntry]
	// preemptions has the Nominated pods.
	preemptions map[*podEntry]*preemption
	// podsOfEditedQuotas is the pods whose quota has been edited since PodsToRequeue last ran.
	podsOfEditedQuotas sets.Set[*podEntry]
	nodes              map[string]*nodeEntry
	// main is the pool of the nodes that no top-level quota has to itself. trees has the pools of the top-level quotas
	// that select nodes, by those quotas' names.
	main  *quota
	trees map[string]*quota

	// changes counts the updates to the Tree. version also counts simulated ones, and invalidates what committed.go
	// caches.
	changes, version uint64
}

// quota is a quota or, if it has no name, a pool: the nodes that the quotas below it share.
type quota struct {
	Spec
	accounts map[corev1.ResourceName]*account
	buckets  sets.Set[*bucket]
	pending  sets.Set[*podEntry]
	children sets.Set[*quota]
	// parent, top and pool are nil in a pool and in an invalid quota. top is the ancestor just below the pool.
	parent, top, pool *quota
	depth             int
	invalid           string // why the quota is invalid, or ""
}

func newQuota(spec Spec) *quota {
	return &quota{
		Spec:     spec,
		accounts: map[corev1.ResourceName]*account{},
		buckets:  sets.New[*bucket](),
		pending:  sets.New[*podEntry](),
		children: sets.New[*quota](),
	}
}

// New returns a Tree with the default and system quotas, which have no limits.
func New() *Tree {
	t := &Tree{
		quotas: map[string]*quota{}, byParent: map[string]sets.Set[*quota]{}, byNamespace: map[string]sets.Set[string]{},
		buckets: map[bucketKey]*bucket{}, pods: map[types.UID]*podEntry{}, rejectedPods: sets.New[*podEntry](),
		nodes:              map[string]*nodeEntry{},
		preemptions:        map[*podEntry]*preemption{},
		podsOfEditedQuotas: sets.New[*podEntry](), nonLending: sets.New[*quota](), main: newQuota(Spec{}), trees: map[string]*quota{},
	}
	t.SetQuota(Spec{Name: extension.DefaultQuota})
	t.SetQuota(Spec{Name: extension.SystemQuota})
	return t
}

// Changes counts the updates to the Tree. A caller compares two values to learn whether anything has changed.
func (t *Tree) Changes() uint64 { return t.changes }

func (t *Tree) changed() { t.changes, t.version = t.changes+1, t.version+1 }

// SetQuota adds or changes a quota. Of a built-in one (the default or system quota) it uses only Max and Namespaces.
func (t *Tree) SetQuota(spec Spec) {
	if extension.BuiltInQuota(spec.Name) {
		spec = Spec{Name: spec.Name, Parent: extension.RootQuota, Lends: true, Max: spec.Max, Namespaces: spec.Namespaces}
	}
	if spec.Name != extension.RootQuota {
		t.replace(spec.Name, &spec)
	}
}

// RemoveQuota deletes a quota. A built-in one only loses its limits.
func (t *Tree) RemoveQuota(name string) {
	if extension.BuiltInQuota(name) {
		t.SetQuota(Spec{Name: name})
	} else if t.quotas[name] != nil {
		t.replace(name, nil)
	}
}

// replace uncharges the pods of a quota's subtree, relinks the subtree, and charges them again.
func (t *Tree) replace(name string, spec *Spec) {
	defer t.changed()
	old := t.quotas[name]
	subtree := t.below(name)
	moved := t.bucketsAffected(name, spec)
	if old != nil {
		subtree = append(subtree, old)
	}
	for _, q := range subtree {
		maps.Copy(moved, q.buckets)
	}
	for b := range moved {
		t.detach(b)
	}

	var next *quota
	if spec != nil {
		next = newQuota(*spec)
	}
	if old != nil {
		t.unlink(old)
		t.index(old, false)
	}
	for _, q := range subtree {
		q.parent, q.top, q.pool, q.invalid = nil, nil, nil, fmt.Sprintf("its ancestor %s does not exist", name)
		clear(q.accounts)
		clear(q.children)
	}
	if next != nil {
		t.index(next, true)
	}
	t.setPool(name, spec)
	if next != nil {
		t.link(next)
	}

	for b := range moved {
		t.attach(b)
		maps.Copy(t.podsOfEditedQuotas, b.pods)
	}
}

// below lists the descendants of a quota, which need not exist.
func (t *Tree) below(name string) (found []*quota) {
	// Each quota has one parent, so a cycle can only lead back to the start.
	for next := []string{name}; len(next) > 0; next = next[1:] {
		for child := range t.byParent[next[0]] {
			if child.Name != name {
				found, next = append(found, child), append(next, child.Name)
			}
		}
	}
	return found
}

func (t *Tree) index(q *quota, present bool) {
	delete(t.quotas, q.Name)
	if present {
		t.quotas[q.Name] = q
	}
	t.nonLending.Delete(q)
	if present && !q.Lends {
		t.nonLending.Insert(q)
	}
	updateIndex(t.byParent, q.Parent, q, present)
	for _, namespace := range q.Namespaces {
		updateIndex(t.byNamespace, namespace, q.Name, present)
	}
}

func updateIndex[T comparable](index map[string]sets.Set[T], key string, item T, present bool) {
	switch {
	case !present:
		if index[key].Delete(item).Len() == 0 {
			delete(index, key)
		}
	case index[key] == nil:
		index[key] = sets.New(item)
	default:
		index[key].Insert(item)
	}
}

func (t *Tree) unlink(q *quota) {
	if q.parent == nil {
		return
	}
	for r, a := range q.accounts {
		q.parent.account(r).setDemandOf(a, 0)
	}
	q.parent.children.Delete(q)
	t.propagateAllDemands(q.parent)
}

// link attaches a quota to its parent and its descendants to it, or marks them invalid.
func (t *Tree) link(q *quota) {
	parent := t.quotas[q.Parent]
	switch {
	case q.Parent == extension.RootQuota && q.Nodes != nil:
		q.parent, q.top, q.pool = t.trees[q.Name], q, t.trees[q.Name]
	case q.Parent == extension.RootQuota:
		q.parent, q.top, q.pool = t.main, q, t.main
	case parent == nil:
		q.invalid = fmt.Sprintf("its ancestor %s does not exist", q.Parent)
	case extension.BuiltInQuota(parent.Name):
		q.invalid = fmt.Sprintf("its ancestor %s cannot have children", parent.Name)
	case parent.parent == nil && (parent == q || slices.Contains(t.below(q.Name), parent)):
		q.invalid = "its ancestors form a cycle"
	case parent.parent == nil:
		q.invalid = parent.invalid
	case parent.depth == extension.MaxQuotaDepth:
		q.invalid = fmt.Sprintf("it is more than %d levels deep", extension.MaxQuotaDepth)
	default:
		q.parent, q.top, q.pool = parent, parent.top, parent.pool
	}
	if q.parent == nil {
		for _, descendant := range t.below(q.Name) {
			descendant.invalid = q.invalid
		}
		return
	}
	q.depth, q.invalid = q.parent.depth+1, ""
	q.parent.children.Insert(q)
	t.propagateAllDemands(q)
	for child := range t.byParent[q.Name] {
		t.link(child)
	}
}

func (q *quota) isPool() bool { return q.Name == "" }

// takesPods reports whether new pods may be scheduled in the quota itself.
func (q *quota) takesPods() bool { return q.parent != nil && !q.IsParent && len(q.children) == 0 }

// limits reports whether a quota's top-level ancestor has a max for a resource.
func (q *quota) limits(r corev1.ResourceName) bool {
	if q.top == nil || extension.BuiltInQuota(q.Name) {
		return false
	}
	_, limited := q.top.Max[r]
	return limited
}

// shares reports whether a quota competes with others for a resource. Usage that does not compete is subtracted from
// the nodes' capacity before that is divided.
func (t *Tree) shares(q *quota, r corev1.ResourceName) bool { return !t.MaxOnly && q.limits(r) }

// under reports whether q is ancestor or lies below it.
func (q *quota) under(ancestor *quota) bool {
	for ; q != nil; q = q.parent {
		if q == ancestor {
			return true
		}
	}
	return false
}
