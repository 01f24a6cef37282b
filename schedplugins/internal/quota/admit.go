package quota

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
)

// Outcome is why a quota refuses, if it does.
type Outcome uint8

const (
	Fits Outcome = iota
	// Barred is a quota that takes no pods.
	Barred
	// OverMin is for pods that may not be preempted.
	OverMin
	OverMax
	// OverRuntime is beyond the quota's share, with nothing to spare elsewhere.
	OverRuntime
	// Crowded is within the quota's share, which others hold.
	Crowded
)

// Verdict is a quota's answer to a pod, or to a gang.
type Verdict struct {
	Outcome Outcome
	Quota   string
	// entitled means within the quota's runtime.
	entitled bool

	pods int
	// at is the quota or pool whose limit was met.
	at                 *quota
	resource           corev1.ResourceName
	need, taken, limit int64
	fault              string
}

// String explains a refusal.
func (v Verdict) String() string {
	if v.Outcome == Barred {
		return fmt.Sprintf("quota %s takes no pods: %s", v.Quota, v.fault)
	}
	amount := func(units int64) string { return new(extension.QuotaQuantity(v.resource, units)).String() }
	who := "the pod needs"
	if v.pods > 1 {
		who = fmt.Sprintf("the gang's %d pods need", v.pods)
	}
	text := fmt.Sprintf("Insufficient quotas: %s %s %s, and ", who, v.resource, amount(v.need))
	taken, limit := amount(v.taken), amount(v.limit)
	switch {
	case v.Outcome == OverMin:
		return text + fmt.Sprintf("the non-preemptible pods of quota %s use %s of its min of %s", v.Quota, taken, limit)
	case v.Outcome == OverMax:
		return text + fmt.Sprintf("quota %s uses %s of its max of %s", v.Quota, taken, limit)
	case v.Outcome == OverRuntime:
		return text + fmt.Sprintf("quota %s uses %s of its runtime of %s with nothing left to borrow", v.Quota, taken, limit)
	case v.at.isPool():
		return text + fmt.Sprintf("quota %s has a right to it but the quotas hold %s of the %s that the nodes have for them", v.Quota, taken, limit)
	default:
		return text + fmt.Sprintf("quota %s has a right to it but its ancestor %s holds %s of its max of %s", v.Quota, v.at.Name, taken, limit)
	}
}

// ask is pods of one quota that are let in together or not at all.
type ask struct {
	members []*entry
	// need and outcome are as last judged.
	need    Amounts
	outcome Outcome
}

// newAsk takes those of the party that are in the first one's quota.
func (t *Tree) newAsk(party []*corev1.Pod) *ask {
	a := &ask{}
	for _, pod := range party {
		if e := t.pods[pod.UID]; e != nil && (len(a.members) == 0 || e.bucket.quota == a.members[0].bucket.quota) {
			a.members = append(a.members, e)
		}
	}
	return a
}

// Where returns the quota of a pod that the Tree has, and where it may run.
func (t *Tree) Where(uid types.UID) (quota string, territory Territory) {
	q := t.pods[uid].bucket.quota
	return q.Name, t.territory(q)
}

// Admit judges a party, whose first pod the Tree must have. A refusal is remembered, for Woken.
func (t *Tree) Admit(party []*corev1.Pod) Verdict {
	a := t.newAsk(party)
	verdict := t.judge(a.members[0].bucket.quota, a, nil)
	a.outcome = verdict.Outcome
	if verdict.Outcome == Fits {
		t.wake(a.members[0])
		return verdict
	}
	for _, e := range a.members {
		e.refused = a
		t.asleep.Insert(e)
	}
	t.changed()
	return verdict
}

func (t *Tree) wake(e *entry) {
	if e.refused != nil {
		e.refused = nil
		t.asleep.Delete(e)
		t.changed()
	}
}

// Woken returns, and forgets, the refused pods that are worth another try: in each quota, as many as
// now fit or have a right to room, most important first. A pod that was Crowded already is among them only if retry is set.
// So are the pods that were let in and found no node, if their terms have changed.
func (t *Tree) Woken(retry bool) (woken []*corev1.Pod) {
	for e := range t.stirred {
		if e.State == Pending && e.refused == nil {
			woken = append(woken, e.Pod.Pod)
		}
	}
	clear(t.stirred)
	sleepers := slices.SortedFunc(maps.Keys(t.asleep), func(a, b *entry) int {
		return cmp.Or(cmp.Compare(b.priority(), a.priority()), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.UID, b.UID))
	})
	worth, ahead := map[*ask]bool{}, map[*quota]Amounts{}
	var waking []*entry
	for _, e := range sleepers {
		a, q := e.refused, e.bucket.quota
		if _, judged := worth[a]; !judged {
			now := t.judge(q, a, ahead[q]).Outcome
			worth[a] = now == Fits || now == Crowded && retry || now != a.outcome && (now == Crowded || a.outcome == Barred)
			if worth[a] && e.State == Pending {
				total := maps.Clone(a.need)
				total.Add(ahead[q])
				ahead[q] = total
			}
		}
		if worth[a] {
			waking = append(waking, e)
		}
	}
	for _, e := range waking {
		woken = append(woken, e.Pod.Pod)
		t.wake(e)
	}
	return woken
}

// judge decides an ask as if ahead were let in with it, and notes its need.
func (t *Tree) judge(q *quota, a *ask, ahead Amounts) Verdict {
	v, firm := Verdict{Quota: q.Name, at: q}, Amounts{}
	a.need = Amounts{}
	for _, e := range a.members {
		if e.bucket.quota != q || e.State != Pending && e.State != Promised {
			continue
		}
		if e.State == Promised {
			defer t.suppose(e)()
		}
		v.pods++
		if a.need.Add(e.Charge); e.firm {
			firm.Add(e.Charge)
		}
	}
	if !q.takesPods() {
		v.Outcome, v.fault = Barred, cmp.Or(q.fault, "it is a parent, so name one of its children")
		return v
	}
	need := maps.Clone(a.need)
	need.Add(ahead)
	resources := slices.Sorted(maps.Keys(a.need))
	exceeds := func(outcome Outcome, at *quota, r corev1.ResourceName, need, taken, limit int64) bool {
		if need <= max(limit-taken, 0) {
			return false
		}
		v.Outcome, v.at, v.resource, v.need, v.taken, v.limit = outcome, at, r, need, taken, limit
		return true
	}

	for _, r := range resources {
		own := q.account(r)
		if q.limits(r) && exceeds(OverMin, q, r, firm[r], own.firmUsed.value(), q.floor(r)) ||
			q.hasMax(r) && exceeds(OverMax, q, r, need[r], own.used.value(), q.Max[r]) {
			return v
		}
	}
	v.entitled = !slices.ContainsFunc(resources, func(r corev1.ResourceName) bool {
		return t.divides(q, r) && exceeds(OverRuntime, q, r, need[r], q.account(r).used.value(), t.runtime(q, r))
	})
	// Shares ignore the sizes of pods, so each quota's may be too small for its next one. Such a
	// pod gets in on what nobody else can use; but only an entitled pod may take what others wait for.
	beyond, view := v, waiting
	if v.entitled {
		view = present
	}
	for _, r := range resources {
		if at, taken, limit := t.obstacle(q, r, need[r], view); at != nil {
			if !v.entitled {
				return beyond
			}
			v.Outcome, v.at, v.resource, v.need, v.taken, v.limit = Crowded, at, r, need[r], taken, limit
			return v
		}
	}
	v.Outcome = Fits
	return v
}

func (q *quota) hasMax(r corev1.ResourceName) bool { _, has := q.Max[r]; return has }

// divides reports whether there is a total of a resource, in which a quota has a runtime.
func (t *Tree) divides(q *quota, r corev1.ResourceName) bool {
	return t.shares(q, r) && q.pool.offers(r)
}
