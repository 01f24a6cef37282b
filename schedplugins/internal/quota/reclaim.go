package quota

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
)

// Reclaim finds the pods that a party may preempt. It is good until the party's scheduling cycle ends.
type Reclaim struct {
	// Party is the pods for which room is sought: those in the first one's quota.
	Party []*corev1.Pod

	tree     *Tree
	quota    *quota
	ask      *ask
	priority int32
	entitled bool
	// lent means that the party runs on what is lent, and so takes no ordinary pod, whatever that has borrowed.
	lent bool
	// toMins counts all use beyond a min as borrowed.
	toMins bool
}

// Reclaim begins a search.
func (t *Tree) Reclaim(party []*corev1.Pod) *Reclaim {
	// If the pods have been deleted, the quota takes none.
	c := &Reclaim{tree: t, quota: newQuota(Spec{}), ask: t.newAsk(party), priority: math.MaxInt32}
	for _, e := range c.ask.members {
		c.Party, c.quota, c.priority = append(c.Party, e.Pod.Pod), e.bucket.quota, min(c.priority, e.priority())
		c.lent = c.lent || extension.Borrows(e.Pod.Pod)
	}
	c.entitled = c.judge().entitled
	return c
}

// Widen lets a party that is within its min take what others use beyond theirs, and reports whether that is new.
// Runtimes count room that the party may be unable to use, as on a cordoned node, so nobody need be over one.
func (c *Reclaim) Widen() bool {
	if c.toMins || !c.entitled {
		return false
	}
	// In every resource, or two quotas could take each other's pods by turns.
	for r, need := range c.ask.need {
		if c.tree.divides(c.quota, r) && need > c.quota.floor(r)-c.quota.account(r).used.value() {
			return false
		}
	}
	c.toMins = !extension.BuiltInQuota(c.quota.Name)
	return c.toMins
}

func (c *Reclaim) judge() Verdict { return c.tree.judge(c.quota, c.ask, nil) }

// outranks reports whether priority alone lets the party preempt a pod.
func (c *Reclaim) outranks(e *entry) bool {
	q := e.bucket.quota
	return !e.firm && e.priority() < c.priority && (q == c.quota || q.Name == extension.DefaultQuota) &&
		extension.WorkloadOf(e.Pod.Pod).Kind != "DaemonSet"
}

// borrows reports whether a pod holds some of a resource that its quota, less what is going, uses beyond its runtime.
// Its owner makes no difference, since any author can name one.
func (c *Reclaim) borrows(e *entry, r corev1.ResourceName, going int64) bool {
	t, q := c.tree, e.bucket.quota
	if e.firm || e.Charge[r] == 0 || q == c.quota || q.pool != c.quota.pool || !t.divides(q, r) {
		return false
	}
	if c.lent && !extension.Borrows(e.Pod.Pod) {
		return false
	}
	a, keeps := q.account(r), t.runtime(q, r)
	if c.toMins && t.divides(c.quota, r) {
		keeps = min(keeps, q.floor(r))
	}
	return a.used.value()-a.promised.value()-a.leaving.value()-going > keeps
}

// Takeable returns those of a node's pods that may all be preempted, beside the ones already chosen.
// Where a quota has borrowed less than its pods there hold, the first are taken.
func (c *Reclaim) Takeable(chosen, pods []*corev1.Pod) (takeable []*corev1.Pod) {
	going := map[*quota]Amounts{}
	count := func(e *entry) {
		if q := e.bucket.quota; e.State == Placed {
			if going[q] == nil {
				going[q] = Amounts{}
			}
			going[q].Add(e.Charge)
		}
	}
	for _, e := range c.tree.entries(chosen) {
		count(e)
	}
	for _, e := range c.tree.entries(pods) {
		may := e.State == Leaving || c.outranks(e)
		for r := range c.ask.need {
			may = may || c.entitled && c.borrows(e, r, going[e.bucket.quota][r])
		}
		if may {
			count(e)
			takeable = append(takeable, e.Pod.Pod)
		}
	}
	return takeable
}

// entries finds those pods that have a node.
func (t *Tree) entries(pods []*corev1.Pod) (found []*entry) {
	for _, pod := range pods {
		if e := t.pods[pod.UID]; e != nil && e.State >= Placed {
			found = append(found, e)
		}
	}
	return found
}

// Complete returns the pods that must go, beside the ones already chosen, for the quota to let the party
// in. None of them could be spared. rank orders pods from the least valued, and drops those that must stay.
func (c *Reclaim) Complete(chosen []*corev1.Pod, rank func([]*corev1.Pod) []*corev1.Pod) (more []*corev1.Pod, possible bool) {
	t := c.tree
	if t.quotas[c.quota.Name] != c.quota {
		// It has been edited or deleted since the search began.
		return nil, false
	}
	for _, e := range t.entries(chosen) {
		defer t.suppose(e)()
	}
	type victim struct {
		*entry
		spare    func()
		borrower bool
	}
	var victims []victim
	candidates := map[obstruction][]*entry{}
	verdict := c.judge()
	for ; verdict.Outcome != Fits; verdict = c.judge() {
		key := obstruction{verdict.Outcome, verdict.at, verdict.resource}
		if _, listed := candidates[key]; !listed {
			candidates[key] = c.candidates(key, rank)
		}
		next := slices.IndexFunc(candidates[key], func(e *entry) bool {
			return e.State == Leaving || e.State == Placed && (c.outranks(e) || c.borrows(e, key.resource, 0))
		})
		if next < 0 {
			break
		}
		e := candidates[key][next]
		candidates[key] = candidates[key][next+1:]
		borrower := e.State == Placed && !c.outranks(e)
		victims = append(victims, victim{e, t.suppose(e), borrower})
	}

	possible = verdict.Outcome == Fits
	byRight := slices.ContainsFunc(victims, func(v victim) bool { return v.borrower })
	for _, v := range slices.Backward(victims) {
		v.spare()
		if !possible {
			continue
		}
		if without := c.judge(); without.Outcome != Fits || byRight && !without.entitled {
			defer t.suppose(v.entry)()
			more = append(more, v.Pod.Pod)
		}
	}
	return more, possible
}

// obstruction is a Verdict without its figures.
type obstruction struct {
	outcome  Outcome
	at       *quota
	resource corev1.ResourceName
}

// candidates lists the pods whose going would ease an obstruction: those that are leaving anyway,
// then borrowers, then the quota's own pods of lower priority, then ordinary ones.
func (c *Reclaim) candidates(o obstruction, rank func([]*corev1.Pod) []*corev1.Pod) []*entry {
	t, own := c.tree, c.quota
	var leaving, borrowers, siblings, ordinary []*corev1.Pod
	collect := func(q *quota, into *[]*corev1.Pod, may func(*entry) bool) {
		for b := range q.buckets {
			for e := range b.pods {
				switch {
				case e.Charge[o.resource] == 0 || o.outcome == OverMin && !e.firm:
				case e.State == Leaving:
					leaving = append(leaving, e.Pod.Pod)
				case e.State == Placed && may(e):
					*into = append(*into, e.Pod.Pod)
				}
			}
		}
	}
	if o.outcome != Barred && (own.Name != extension.DefaultQuota || !t.SpareOrdinary) {
		collect(own, &siblings, c.outranks)
	}
	if o.outcome == Crowded {
		for _, q := range t.quotas {
			if q != own && q.under(o.at) && t.shares(q, o.resource) {
				collect(q, &borrowers, func(e *entry) bool { return c.borrows(e, o.resource, 0) })
			}
		}
	}
	if !t.SpareOrdinary && (o.outcome == OverRuntime || o.at.isPool()) {
		collect(t.quotas[extension.DefaultQuota], &ordinary, func(e *entry) bool {
			return c.outranks(e) && slices.Contains(t.hosts[e.Host].pools, own.pool)
		})
	}
	return t.entries(slices.Concat(rank(leaving), rank(borrowers), rank(siblings), rank(ordinary)))
}
