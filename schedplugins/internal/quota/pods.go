package quota

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/podquota"
)

// State says how a pod counts.
type State uint8

const (
	// Idle is a pod that will not be scheduled here, and counts for nothing.
	Idle State = iota
	// Pending counts as a request.
	Pending
	// Promised counts as use too: the pod waits for its victims to leave.
	Promised
	// Placed has a node.
	Placed
	// Leaving has a node, has been deleted and will soon be gone.
	Leaving
)

// Pod is a pod, and what it is charged.
type Pod struct {
	*corev1.Pod
	Charge Amounts
	State  State
	// Host is the node of a pod that counts as use.
	Host string
}

// SameTerms reports whether a quota's answer to one version of a pod holds for another.
func (p Pod) SameTerms(other Pod) bool {
	same := func(label string) bool { return p.Labels[label] == other.Labels[label] }
	return same(extension.LabelQuotaName) && same(extension.LabelPreemptible) && maps.Equal(p.Charge, other.Charge)
}

type entry struct {
	Pod
	bucket *bucket
	// firm is a pod that may not be preempted.
	firm bool
	// refused is what the pod was last refused, until it is woken.
	refused *ask
}

// binding is all that decides a pod's quota.
type binding struct{ namespace, label string }

// bucket holds the pods of one binding.
type bucket struct {
	binding
	quota *quota
	pods  sets.Set[*entry]
}

// Pod returns what SetPod was last given.
func (t *Tree) Pod(uid types.UID) (Pod, bool) {
	if e := t.pods[uid]; e != nil {
		return e.Pod, true
	}
	return Pod{}, false
}

// SetPod adds or changes a pod.
func (t *Tree) SetPod(pod Pod) {
	key := binding{pod.Namespace, pod.Labels[extension.LabelQuotaName]}
	preemptible, _ := extension.Preemptible(pod.Labels)
	e := t.pods[pod.UID]
	switch {
	case e == nil:
		e = &entry{}
		t.pods[pod.UID] = e
	case e.bucket.binding == key && e.firm != preemptible && e.State == pod.State && e.Host == pod.Host && maps.Equal(e.Charge, pod.Charge):
		e.Pod = pod
		return
	default:
		if e.State == Placed && pod.State == Pending && !e.SameTerms(pod) {
			t.stirred.Insert(e)
		}
		t.takeOut(e)
	}
	if pod.State != Pending && pod.State != Promised {
		t.wake(e)
	}
	b := t.bindings[key]
	if b == nil {
		b = &bucket{binding: key, pods: sets.New[*entry]()}
		t.bindings[key] = b
		t.attach(b)
	}
	e.Pod, e.firm, e.bucket = pod, !preemptible, b
	b.pods.Insert(e)
	t.charge(e, +1)
	t.changed()
}

// RemovePod deletes a pod.
func (t *Tree) RemovePod(uid types.UID) {
	if e := t.pods[uid]; e != nil {
		t.takeOut(e)
		t.wake(e)
		e.State = Idle
		delete(t.pods, uid)
		t.changed()
	}
}

func (t *Tree) takeOut(e *entry) {
	t.charge(e, -1)
	if b := e.bucket; b.pods.Delete(e).Len() == 0 {
		t.detach(b)
		delete(t.bindings, b.binding)
	}
}

func (t *Tree) detach(b *bucket) {
	for e := range b.pods {
		t.charge(e, -1)
	}
	b.quota.buckets.Delete(b)
}

func (t *Tree) attach(b *bucket) {
	b.quota = t.quotas[podquota.Name(t, b.namespace, b.label)]
	b.quota.buckets.Insert(b)
	for e := range b.pods {
		t.charge(e, +1)
	}
}

// NamespaceOf is for podquota.
func (t *Tree) NamespaceOf(name string) (string, bool) {
	if q := t.quotas[name]; q != nil {
		return q.Namespace, true
	}
	return "", false
}

// Listing is for podquota.
func (t *Tree) Listing(namespace string) []string { return t.listers[namespace].UnsortedList() }

// bucketsAffected finds the buckets that a quota may draw to itself.
func (t *Tree) bucketsAffected(name string, spec *Spec) sets.Set[*bucket] {
	found := sets.New[*bucket]()
	if spec == nil {
		return found
	}
	for key, b := range t.bindings {
		if key.label == name || key.namespace == name || slices.Contains(spec.Namespaces, key.namespace) {
			found.Insert(b)
		}
	}
	return found
}

// charge adds a pod to the accounts of its quota and those above, or with sign -1 takes it away.
func (t *Tree) charge(e *entry, sign int64) {
	leaf := e.bucket.quota
	if leaf.pending.Delete(e); e.State == Pending && sign > 0 {
		leaf.pending.Insert(e)
	}
	if e.State == Idle {
		return
	}
	for r, units := range e.Charge {
		delta, shared := sign*units, t.shares(leaf, r)
		leaf.account(r).own.count(e, delta)
		for q := leaf; q != nil && (shared || !q.isPool()); q = q.parent {
			q.account(r).count(e, delta)
		}
		if shared {
			t.refresh(leaf, r)
		} else if e.State >= Promised {
			t.chargeHost(e.Host, r, delta)
		}
	}
}

// suppose counts a pod as pending until undo is called.
func (t *Tree) suppose(e *entry) (undo func()) {
	become := func(state State) {
		t.charge(e, -1)
		e.State = state
		t.charge(e, +1)
		t.version++
	}
	real := e.State
	become(Pending)
	return func() { become(real) }
}

func (e *entry) priority() int32 { return *cmp.Or(e.Spec.Priority, new(int32)) }
