package gang

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"

	"headroom.dev/headroom/apis/extension"
)

// A group whose attempt has failed backs off, so that other pods can use the nodes. The backoff doubles.
const (
	minBackoff = time.Second
	maxBackoff = 16 * time.Second
)

// attempt is a group's try at starting. A gang is pods of which a minimum number must start together, and a group is
// one or more gangs that must start together. An attempt lasts while some of the group's pods wait at Permit.
type attempt struct {
	// name is the group's name, and gang is any one gang in the group.
	name string
	gang id
	// strict means that the waiting pods are rejected as soon as too few of the others can find a node.
	strict   bool
	wait     time.Duration // the timeout at Permit
	deadline time.Time
	// first is the pod that began the attempt.
	first *corev1.Pod
	// waiting is the members that wait at Permit, and failed those that have found no node during the attempt.
	waiting, failed sets.Set[*member]
}

// backoff is the time after a failed attempt in which a group's pods are rejected at PreFilter.
type backoff struct {
	length  time.Duration
	until   time.Time
	expired bool
	// reason does not change with time, so that a pod's status is written once.
	reason string
}

// deadline is when the backoff ends or, after that, when it is forgotten so that the next one is short again.
func (p *backoff) deadline() time.Time {
	if p.expired {
		return p.until.Add(4 * maxBackoff) // long enough for the next attempt to fail first
	}
	return p.until
}

// Decision says whether a member (a pod of a gang) may be scheduled now.
type Decision struct {
	// Rejection, if set, says why not. Sync returns the pod for requeueing when that no longer applies.
	Rejection string
	// PodsToPlace is the member, and the other pods that must find nodes for its group to start. It is nil if the
	// member need not wait for any.
	PodsToPlace []*corev1.Pod
	// MinResources is the spec.minResources of each of the group's PodGroups. It is set until the first pod is assumed.
	MinResources []corev1.ResourceList
	// Preempts means that the gang's PodGroup is Kubernetes' own, and so may preempt by priority.
	Preempts bool
	// Short, if set, says how far a running gang is under its minimum.
	Short string
}

// Check is for PreFilter. The pod must be a member of a gang: see Has.
func (c *Cache) Check(uid types.UID) Decision {
	m := c.members[uid]
	g := c.group(m.gang.id)
	c.KeepPlace(uid, nil)
	decision := Decision{Rejection: c.rejection(g), Preempts: m.api == extension.PodGroupAPIKubernetes}
	if g[0].short() > 0 {
		decision.Short = fmt.Sprintf("gang %s is running with %d of the %d pods that it needs", g[0].id, g[0].placed, g[0].spec.Min)
	}
	c.setRejection(m, decision.Rejection)
	if decision.Rejection != "" || g.missing() == 0 {
		return decision
	}
	a := c.attempts[g.name()]
	for _, s := range g {
		if a == nil && s.podGroup != nil && s.missing == s.spec.Min {
			decision.MinResources = append(decision.MinResources, s.podGroup.minResourcesFor(m.pod))
		}
		var untried, last []*member
		for _, other := range slices.SortedFunc(s.pendingMembers, byAge) {
			switch {
			case other == m:
				untried = slices.Insert(untried, 0, m)
			case a != nil && a.failed.Has(other):
				last = append(last, other)
			default:
				untried = append(untried, other)
			}
		}
		untried = append(untried, last...)
		for _, other := range untried[:min(s.missing, len(untried))] {
			decision.PodsToPlace = append(decision.PodsToPlace, other.pod)
		}
	}
	return decision
}

func (g *gang) pendingMembers(yield func(*member) bool) {
	for m := range g.members {
		if m.state == pending && !yield(m) {
			return
		}
	}
}

// rejection says why the pods of g[0] cannot be scheduled now, or is "".
func (c *Cache) rejection(g group) string {
	if g.missing() == 0 {
		return ""
	}
	for _, s := range g {
		if s.invalid != "" && !s.started {
			return s.invalid
		}
		if absent := s.missing - s.count[pending] - s.count[rejecting]; absent > 0 {
			return fmt.Sprintf("gang %s has %d of the %d pods that it needs", s.id, s.spec.Min-absent, s.spec.Min)
		}
	}
	if p := c.backoffs[g.name()]; p != nil && !p.expired {
		return p.reason
	}
	if g[0].missing == 0 {
		// More pods of this gang could take the resources that the group's other gangs need.
		return fmt.Sprintf("gang %s has its minimum, and its other pods wait until %s has started", g[0].id, g.name())
	}
	return ""
}

func (c *Cache) setRejection(m *member, rejection string) {
	m.rejection = rejection
	if rejection != "" {
		c.rejectedGangs.Insert(m.gang)
	}
}

// Rejected reports whether a pod was rejected because of its gang's state. If so, Sync will requeue it.
func (c *Cache) Rejected(uid types.UID) bool {
	m := c.members[uid]
	return m != nil && m.rejection != ""
}

// Permit records that a member is assumed, and returns how long it must wait; 0 if it may be bound. For the first pod
// of an attempt it also returns the group's other pods, to be activated.
func (c *Cache) Permit(uid types.UID, now time.Time) (wait time.Duration, others []*corev1.Pod) {
	m := c.members[uid]
	g := c.group(m.gang.id)
	if g.missing() == 0 {
		c.move(m, allowed)
		return 0, nil
	}
	a := c.attempts[g.name()]
	if a == nil {
		a = &attempt{
			name:    g.name(),
			gang:    m.gang.id,
			wait:    g[0].spec.Wait,
			first:   m.pod,
			waiting: sets.New[*member](),
			failed:  sets.New[*member](),
		}
		c.attempts[a.name] = a
		for _, s := range g {
			a.strict, a.wait = a.strict || !s.spec.NonStrict, min(a.wait, s.spec.Wait)
			for _, other := range slices.SortedFunc(s.pendingMembers, byAge) {
				if other != m {
					others = append(others, other.pod)
				}
			}
		}
		a.deadline = now.Add(a.wait)
	}
	c.move(m, waiting)
	m.attempt = a
	a.waiting.Insert(m)
	a.failed.Delete(m)
	c.allowCompleteGroups()
	if m.state == allowed {
		c.decisionsToSend.Delete(m) // it will not wait
		return 0, nil
	}
	return max(a.deadline.Sub(now), time.Millisecond), others
}

// allowCompleteGroups ends the attempts that have succeeded, or have no waiting pods left.
func (c *Cache) allowCompleteGroups() {
	// All are checked first: an allowed pod no longer counts as waiting.
	var complete []*attempt
	for name, a := range c.attempts {
		if len(a.waiting) == 0 {
			delete(c.attempts, name)
		} else if c.group(a.gang).missing() == 0 {
			complete = append(complete, a)
		}
	}
	for _, a := range complete {
		delete(c.attempts, a.name)
		delete(c.backoffs, a.name)
		for m := range a.waiting {
			c.move(m, allowed)
		}
	}
}

// Fail records that no node was found for a member. why is called only if its result is used.
//
// Of the groups that have waiting pods and cannot place the rest, only the one of highest priority, then the oldest,
// keeps waiting, and only if it is not strict. So two groups never deadlock.
func (c *Cache) Fail(uid types.UID, now time.Time, why func() string) {
	m := c.members[uid]
	if m == nil {
		return
	}
	a := c.attempts[c.group(m.gang.id).name()]
	if a == nil {
		return
	}
	a.failed.Insert(m)
	if !c.outOfPodsToTry(a) {
		return
	}
	var winner *attempt // a group that outranks this one
	for _, other := range c.attempts {
		switch {
		case other == a || !c.outOfPodsToTry(other):
		case a.outranks(other):
			c.rejectWaiting(other, now, "gang "+a.name+" needs room too, and comes first", false)
		default:
			winner = other
		}
	}
	switch {
	case c.otherGroupIsRejecting(a):
		// The resources that the other group frees may be enough, so have the failed pods tried again. Sync requeues a
		// member whose rejection differs from its gang's.
		for failed := range a.failed {
			c.setRejection(failed, "others are giving up their places")
		}
		clear(a.failed)
		c.changes++
	case a.strict:
		c.rejectWaiting(a, now, m.pod.Name+" does not fit: "+why(), false)
	case winner != nil:
		c.rejectWaiting(a, now, "gang "+winner.name+" needs room too, and comes first", false)
	}
}

// outOfPodsToTry reports whether a group cannot reach its minimum with the pods that have not failed in this attempt.
func (c *Cache) outOfPodsToTry(a *attempt) bool {
	return slices.ContainsFunc(c.group(a.gang), func(s summary) bool {
		untried := 0
		for m := range s.pendingMembers {
			if !a.failed.Has(m) {
				untried++
			}
		}
		return untried+s.count[rejecting] < s.missing || s.invalid != "" && !s.started
	})
}

// otherGroupIsRejecting reports whether another group's rejected pods are about to leave their nodes.
func (c *Cache) otherGroupIsRejecting(a *attempt) bool {
	own := c.group(a.gang)
	for m := range c.rejecting {
		if !slices.ContainsFunc(own, func(s summary) bool { return s.gang == m.gang }) {
			return true
		}
	}
	return false
}

// outranks reports whether a comes before other: by the priority of its first pod, then by that pod's age.
func (a *attempt) outranks(other *attempt) bool {
	return cmp.Or(
		cmp.Compare(schedulinghelpers.PodPriority(other.first), schedulinghelpers.PodPriority(a.first)),
		a.first.CreationTimestamp.Compare(other.first.CreationTimestamp.Time), cmp.Compare(a.name, other.name)) < 0
}

// rejectWaiting ends a failed attempt: its waiting pods are to be rejected, and its group backs off.
func (c *Cache) rejectWaiting(a *attempt, now time.Time, why string, timedOut bool) {
	g, assumed := c.group(a.gang), len(a.waiting)
	p := &backoff{length: minBackoff,
		reason: fmt.Sprintf("gang %s had places for %d of the %d pods that it needs, and gave them up because %s",
			a.name, assumed, assumed+g.missing(), why)}
	last := c.backoffs[a.name]
	if timedOut {
		p.length = maxBackoff
	} else if last != nil {
		p.length = min(2*last.length, maxBackoff)
	}
	p.until = now.Add(p.length)
	c.backoffs[a.name] = p
	delete(c.attempts, a.name)
	for m := range a.waiting {
		c.move(m, rejecting)
		c.setRejection(m, p.reason)
	}
	for _, s := range g {
		for m := range s.pendingMembers {
			c.setRejection(m, p.reason)
		}
	}
	c.changes++
}

// Unreserve records that a member is no longer assumed.
func (c *Cache) Unreserve(uid types.UID, now time.Time) {
	m := c.members[uid]
	if m == nil || m.state == bound {
		return
	}
	was := m.state
	c.move(m, pending)
	if was == waiting || was == pending {
		c.Fail(uid, now, func() string { return "its place was taken away" })
	}
}

// SendDecisions passes on the decisions about pods that wait at Permit: rejection is "" for a pod that may be bound.
// send reports whether it reached the pod. SendDecisions reports whether it reached all; the rest are sent again next time.
func (c *Cache) SendDecisions(send func(uid types.UID, rejection string) bool) (done bool) {
	for m := range c.decisionsToSend {
		var rejection string
		if m.state == rejecting {
			rejection = m.rejection
		}
		if send(m.pod.UID, rejection) {
			c.decisionsToSend.Delete(m)
		}
	}
	return len(c.decisionsToSend) == 0
}

// Sync ends the attempts and backoffs that are due, and returns the rejected pods that are to be requeued. Call it when
// Changes has grown, and at NextDeadline.
func (c *Cache) Sync(now time.Time) (requeue []*corev1.Pod) {
	for _, a := range c.attempts {
		if !now.Before(a.deadline) && len(a.waiting) > 0 {
			c.rejectWaiting(a, now, fmt.Sprintf("the rest found none within %s", a.wait), true)
		}
	}
	for name, p := range c.backoffs {
		switch {
		case now.Before(p.deadline()):
		case p.expired:
			delete(c.backoffs, name)
		default:
			p.expired = true
		}
	}
	c.allowCompleteGroups()
	for _, m := range c.takeOutdatedRejections() {
		requeue = append(requeue, m.pod)
	}
	return append(requeue, c.syncShortfalls(now)...)
}

// NextDeadline returns when Sync next has work to do if nothing changes.
func (c *Cache) NextDeadline() (next time.Time, found bool) {
	consider := func(deadline time.Time) {
		if !found || deadline.Before(next) {
			next, found = deadline, true
		}
	}
	for _, a := range c.attempts {
		consider(a.deadline)
	}
	for _, p := range c.backoffs {
		consider(p.deadline())
	}
	for g := range c.shortfalls.byGang {
		if len(g.vacated) > 0 {
			consider(g.vacated[0].until)
		}
	}
	return next, found
}

// takeOutdatedRejections returns, oldest first, the members whose rejections no longer apply.
func (c *Cache) takeOutdatedRejections() (requeue []*member) {
	for g := range c.rejectedGangs {
		rejection, anyLeft := c.rejection(c.group(g.id)), false
		for m := range g.members {
			if m.state == pending && m.rejection != "" && m.rejection != rejection {
				m.rejection, requeue = "", append(requeue, m)
			}
			anyLeft = anyLeft || m.rejection != ""
		}
		if !anyLeft {
			c.rejectedGangs.Delete(g)
		}
	}
	slices.SortFunc(requeue, byAge)
	return requeue
}
