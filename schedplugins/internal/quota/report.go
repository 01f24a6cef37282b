package quota

import (
	"maps"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/resources"
)

// Status describes a quota. For one that has limits, it covers only the limited resources.
type Status struct {
	Invalid string
	// Request also counts pending pods. Runtime is the quota's fair share at this moment.
	Used, Request, Runtime resources.Amounts
	// Lent is the idle part of its min (its guaranteed amount) that other quotas use. Borrowed is its usage above its
	// min.
	Lent, Borrowed                            resources.Amounts
	NonPreemptibleUsed, NonPreemptibleRequest resources.Amounts
}

func newStatus() Status {
	return Status{"", resources.Amounts{}, resources.Amounts{}, resources.Amounts{}, resources.Amounts{},
		resources.Amounts{}, resources.Amounts{}, resources.Amounts{}}
}

// Report returns the status of every quota, and of the root.
func (t *Tree) Report() map[string]Status {
	report, root := make(map[string]Status, len(t.quotas)+1), newStatus()
	for name, q := range t.quotas {
		status := newStatus()
		status.Invalid = q.invalid
		for r, a := range q.accounts {
			if a.request != (sum{}) && (q.limits(r) || q.top == nil || len(q.top.Max) == 0 || extension.BuiltInQuota(name)) {
				status.count(r, a)
			}
			if a.request != (sum{}) && (q.top == q || q.top == nil) {
				root.count(r, a)
			}
		}
		maps.Copy(status.Runtime, q.Max)
		report[name] = status
	}
	for _, pool := range t.trees {
		t.reportPool(pool, report)
	}
	t.reportPool(t.main, report)
	for _, h := range t.nodes {
		if h.exists {
			root.Runtime.Add(h.allocatable)
		}
	}
	report[extension.RootQuota] = root
	return report
}

func (f Status) count(r corev1.ResourceName, a *account) {
	f.Used[r] = plus(f.Used[r], a.bound())
	f.Request[r] = plus(f.Request[r], a.request.value())
	if a.nonPreemptibleRequest != (sum{}) {
		f.NonPreemptibleUsed[r] = plus(f.NonPreemptibleUsed[r], a.nonPreemptibleUsed.value())
		f.NonPreemptibleRequest[r] = plus(f.NonPreemptibleRequest[r], a.nonPreemptibleRequest.value())
	}
}

// bound is the usage of the pods that are assumed on a node or bound to one.
func (a *account) bound() int64 { return a.used.value() - a.nominated.value() }

// reportPool fills in the statuses of the quotas that share one pool of nodes.
func (t *Tree) reportPool(pool *quota, report map[string]Status) {
	limited := resources.Amounts{}
	for top := range pool.children {
		maps.Copy(limited, top.Max)
	}
	for r := range limited {
		t.reportChildren(pool, r, pool.capacity(r)-pool.account(r).bound(), 0, report)
	}
}

// reportChildren fills in the runtime, borrowed and lent of a quota's children. free is the capacity that is still free
// for them, and lentAbove is what the parent has lent. Their idle mins count as lent as far as they exceed free, and as
// far as somebody uses them: a sibling that has borrowed, or whoever borrowed from the parent.
func (t *Tree) reportChildren(parent *quota, r corev1.ResourceName, free, lentAbove int64, report map[string]Status) {
	var lenders []recipient
	var idle int64
	borrowed, lent := lentAbove, map[*quota]*int64{}
	for q := range parent.children {
		if !q.limits(r) {
			continue
		}
		status, used, minimum := report[q.Name], q.account(r).bound(), q.effectiveMin(r)
		status.Used[r], status.Runtime[r] = used, q.effectiveMax(r)
		if t.hasRuntime(q, r) {
			status.Runtime[r] = t.runtime(q, r)
		}
		lent[q] = new(int64)
		if used > minimum {
			status.Borrowed[r], borrowed = used-minimum, plus(borrowed, used-minimum)
			continue
		}
		idle = plus(idle, minimum-used)
		if q.Lends {
			lenders = append(lenders, recipient{name: q.Name, want: minimum - used, weight: minimum - used, got: lent[q]})
		}
	}
	waterFill(min(max(idle-max(free, 0), 0), borrowed), lenders)
	for q, amount := range lent {
		if *amount > 0 {
			report[q.Name].Lent[r] = *amount
		}
		if len(q.children) > 0 {
			t.reportChildren(q, r, q.effectiveMin(r)-q.account(r).bound()-*amount, *amount, report)
		}
	}
}
