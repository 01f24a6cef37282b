package quota

import corev1 "k8s.io/api/core/v1"

// outlook is what counts as taken, beside use and the min of a quota that does not lend.
type outlook uint8

const (
	present outlook = iota
	// waiting adds the runtime of each quota that has a pending pod which fits in it.
	waiting
	outlooks
)

// hold is what a quota's pods and children hold, and what it therefore holds of its parent.
type hold struct{ inner, outer int64 }

// obstacle finds the quota, ancestor or pool that has no room for need more in q, or returns nil.
func (t *Tree) obstacle(q *quota, r corev1.ResourceName, need int64, view outlook) (at *quota, taken, limit int64) {
	divided, contended := t.divides(q, r), false
	limitOf := func(at *quota) int64 {
		switch {
		case !at.isPool():
			return at.most(r)
		case divided:
			return at.capacity(r)
		default:
			return unlimited
		}
	}
	for at := q; at != nil; at = at.parent {
		taken, limit := at.account(r).used.value(), limitOf(at)
		if need > limit-taken {
			return at, taken, limit
		}
		contended = contended || at != q && at.wanted(r) > limit
	}
	if !divided || !contended || view == present && len(t.keepers) == 0 {
		return nil, 0, 0
	}

	if pool := q.pool.account(r); pool.heldAt[view] != t.version {
		t.hold(q.pool, r, view)
		pool.heldAt[view] = t.version
	}
	own := q.account(r)
	growth := plus(own.used.value(), need) - own.holds[view].outer
	for at := q.parent; at != nil && growth > 0; at = at.parent {
		held, limit := at.account(r).holds[view], limitOf(at)
		if growth > limit-held.inner {
			return at, held.inner, limit
		}
		growth -= held.outer - held.inner
	}
	return nil, 0, 0
}

// hold works out the holds of a branch, and returns its outer one.
func (t *Tree) hold(q *quota, r corev1.ResourceName, view outlook) int64 {
	a := q.account(r)
	held := hold{inner: a.own.used.value()}
	for child := range q.children {
		if t.shares(child, r) {
			held.inner = plus(held.inner, t.hold(child, r, view))
		}
	}
	held.outer = held.inner
	if !q.isPool() && !q.Lends {
		held.outer = max(held.outer, min(q.floor(r), t.runtime(q, r)))
	}
	if view == waiting && t.canGrow(q) {
		held.outer = max(held.outer, t.runtime(q, r))
	}
	a.holds[view] = held
	return held.outer
}

// canGrow reports whether a quota has a pending pod, or a gang, that fits in its runtime.
func (t *Tree) canGrow(q *quota) bool {
	if len(q.pending) == 0 || !q.takesPods() {
		return false
	}
	room := Amounts{}
	for r := range q.top.Max {
		if t.divides(q, r) {
			room[r] = max(t.runtime(q, r)-q.account(r).used.value(), 0)
		}
	}
pods:
	for e := range q.pending {
		need := e.Charge
		if e.refused != nil {
			if e.refused.outcome == OverMin {
				continue
			}
			need = e.refused.need
		}
		for r, left := range room {
			if need[r] > left {
				continue pods
			}
		}
		return true
	}
	return false
}
