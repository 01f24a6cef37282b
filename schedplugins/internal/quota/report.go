package quota

import (
	"maps"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
)

// Figures describe a quota. Those of one that has limits are for the limited resources only.
type Figures struct {
	Fault                  string
	Used, Request, Runtime Amounts
	Lent, Borrowed         Amounts
	FirmUsed, FirmRequest  Amounts
}

func newFigures() Figures {
	return Figures{"", Amounts{}, Amounts{}, Amounts{}, Amounts{}, Amounts{}, Amounts{}, Amounts{}}
}

// Report returns the figures of every quota, and of the root.
func (t *Tree) Report() map[string]Figures {
	report, root := make(map[string]Figures, len(t.quotas)+1), newFigures()
	for name, q := range t.quotas {
		figures := newFigures()
		figures.Fault = q.fault
		for r, a := range q.accounts {
			if a.request != (sum{}) && (q.limits(r) || q.top == nil || len(q.top.Max) == 0 || extension.BuiltInQuota(name)) {
				figures.count(r, a)
			}
			if a.request != (sum{}) && (q.top == q || q.top == nil) {
				root.count(r, a)
			}
		}
		maps.Copy(figures.Runtime, q.Max)
		report[name] = figures
	}
	for _, pool := range t.trees {
		t.reportPool(pool, report)
	}
	t.reportPool(t.main, report)
	for _, h := range t.hosts {
		if h.exists {
			root.Runtime.Add(h.offer)
		}
	}
	report[extension.RootQuota] = root
	return report
}

func (f Figures) count(r corev1.ResourceName, a *account) {
	f.Used[r] = plus(f.Used[r], a.bound())
	f.Request[r] = plus(f.Request[r], a.request.value())
	if a.firmRequest != (sum{}) {
		f.FirmUsed[r] = plus(f.FirmUsed[r], a.firmUsed.value())
		f.FirmRequest[r] = plus(f.FirmRequest[r], a.firmRequest.value())
	}
}

// bound is the use of the pods that have a node.
func (a *account) bound() int64 { return a.used.value() - a.promised.value() }

func (t *Tree) reportPool(pool *quota, report map[string]Figures) {
	limited := Amounts{}
	for top := range pool.children {
		maps.Copy(limited, top.Max)
	}
	for r := range limited {
		t.reportChildren(pool, r, pool.capacity(r)-pool.account(r).bound(), 0, report)
	}
}

// reportChildren fills in runtime, borrowed and lent. The children's idle mins are lent as far as they exceed
// what is still free for them, and as far as somebody has borrowed: a sibling, or from the parent.
func (t *Tree) reportChildren(parent *quota, r corev1.ResourceName, free, lentAbove int64, report map[string]Figures) {
	var lenders []bid
	var idle int64
	borrowed, lent := lentAbove, map[*quota]*int64{}
	for q := range parent.children {
		if !q.limits(r) {
			continue
		}
		figures, used, floor := report[q.Name], q.account(r).bound(), q.floor(r)
		figures.Used[r], figures.Runtime[r] = used, q.ceiling(r)
		if t.divides(q, r) {
			figures.Runtime[r] = t.runtime(q, r)
		}
		if lent[q] = new(int64); used > floor {
			figures.Borrowed[r], borrowed = used-floor, plus(borrowed, used-floor)
			continue
		}
		if idle = plus(idle, floor-used); q.Lends {
			lenders = append(lenders, bid{name: q.Name, want: floor - used, weight: floor - used, got: lent[q]})
		}
	}
	fill(min(max(idle-max(free, 0), 0), borrowed), lenders)
	for q, amount := range lent {
		if *amount > 0 {
			report[q.Name].Lent[r] = *amount
		}
		if len(q.children) > 0 {
			t.reportChildren(q, r, q.floor(r)-q.account(r).bound()-*amount, *amount, report)
		}
	}
}
