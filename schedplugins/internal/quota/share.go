package quota

import corev1 "k8s.io/api/core/v1"

// tally adds up pods. used includes promised and leaving.
type tally struct{ request, used, promised, leaving, firmRequest, firmUsed sum }

func (t *tally) count(e *entry, delta int64) {
	addIf := func(counts bool, to *sum) {
		if counts {
			to.add(delta)
		}
	}
	t.request.add(delta)
	addIf(e.State >= Promised, &t.used)
	addIf(e.State == Promised, &t.promised)
	addIf(e.State == Leaving, &t.leaving)
	addIf(e.firm, &t.firmRequest)
	addIf(e.firm && e.State >= Promised, &t.firmUsed)
}

// account is one quota's books for one resource.
type account struct {
	// tally covers the quota's branch, and own only its own pods.
	tally
	own tally

	// demand is what the quota asks of its parent, and share what it got when that last divided.
	demand, share int64
	childDemand   sum
	// divided is the total that the children's shares are right for, unless stale.
	divided int64
	stale   bool
	holds   [outlooks]hold

	// In a pool only.
	offer, outside sum
	heldAt         [outlooks]uint64
}

func (q *quota) account(r corev1.ResourceName) *account {
	a := q.accounts[r]
	if a == nil {
		a = &account{stale: true}
		q.accounts[r] = a
	}
	return a
}

func (a *account) setDemandOf(child *account, demand int64) {
	a.childDemand.add(demand - child.demand)
	child.demand, a.stale = demand, true
}

// ceiling is a quota's max, or else its parent's.
func (q *quota) ceiling(r corev1.ResourceName) int64 {
	for ; q != nil; q = q.parent {
		if limit, ok := q.Max[r]; ok {
			return limit
		}
	}
	return unlimited
}

func (q *quota) floor(r corev1.ResourceName) int64 { return min(q.Min[r], q.ceiling(r)) }

func (q *quota) weight(r corev1.ResourceName) int64 {
	if weight, ok := q.Weight[r]; ok {
		return weight
	}
	return q.ceiling(r)
}

// most is all that a quota can get: one without weight does not borrow.
func (q *quota) most(r corev1.ResourceName) int64 {
	if q.weight(r) == 0 {
		return q.floor(r)
	}
	return q.ceiling(r)
}

// wanted is what a quota's pods and children would take if there were no limits.
func (q *quota) wanted(r corev1.ResourceName) int64 {
	a := q.account(r)
	if q.takesPods() {
		return a.own.request.value()
	}
	return plus(a.own.used.value(), a.childDemand.value())
}

// refresh carries a change in a quota's demand up to its pool.
func (t *Tree) refresh(q *quota, r corev1.ResourceName) {
	for ; !q.isPool(); q = q.parent {
		demand, most := q.wanted(r), q.most(r)
		if !q.Lends {
			demand = max(demand, q.floor(r))
		}
		if a := q.account(r); a.demand != min(demand, most) {
			q.parent.account(r).setDemandOf(a, min(demand, most))
		}
	}
}

func (t *Tree) refreshAll(q *quota) {
	if q.top == nil {
		return
	}
	for r := range q.top.Max {
		if t.shares(q, r) {
			t.refresh(q, r)
		}
	}
}

// runtime is a quota's share of a resource that it shares, or a pool's capacity.
func (t *Tree) runtime(q *quota, r corev1.ResourceName) int64 {
	if q.isPool() {
		return q.capacity(r)
	}
	above := q.parent.account(r)
	total := max(t.runtime(q.parent, r)-above.own.used.value(), 0)
	if above.childDemand.value() <= total {
		return q.account(r).demand
	}
	if above.stale || above.divided != total {
		t.divide(q.parent, r, total)
		above.stale, above.divided = false, total
	}
	return q.account(r).share
}

// divide first meets the children's demands within their mins, in proportion to min if there is
// too little, and then shares the rest by weight.
func (t *Tree) divide(parent *quota, r corev1.ResourceName, total int64) {
	guaranteed, extra := make([]bid, 0, len(parent.children)), make([]bid, 0, len(parent.children))
	var owed int64
	for child := range parent.children {
		a, floor := child.account(r), child.floor(r)
		within := min(a.demand, floor)
		a.share, owed = 0, plus(owed, within)
		guaranteed = append(guaranteed, bid{name: child.Name, want: within, weight: floor, got: &a.share})
		extra = append(extra, bid{name: child.Name, want: a.demand - within, weight: child.weight(r), got: &a.share})
	}
	if t.KeepMins {
		total = max(total, owed)
	}
	fill(fill(total, guaranteed), extra)
}
