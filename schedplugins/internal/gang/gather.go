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
)

// A group that has given its places up is not tried for a while, so that others can have them. The pause doubles.
const (
	shortestPause = time.Second
	longestPause  = 16 * time.Second
)

// attempt is a group that holds places.
type attempt struct {
	// name is the group's, and gang the one through which it is looked up.
	name, gang string
	strict     bool
	wait       time.Duration
	deadline   time.Time
	// first is the pod that began it.
	first           *corev1.Pod
	waiting, failed sets.Set[*member]
}

type pause struct {
	length time.Duration
	until  time.Time
	over   bool
	// reason does not change with time, so that a pod's status is written once.
	reason string
}

// Turn says whether a member may be tried now.
type Turn struct {
	// Refusal, if set, says why not. The member is woken when it no longer applies.
	Refusal string
	// Party is the member and the others that need places for its group to start. It is nil if the member need not wait.
	Party []*corev1.Pod
	// MinResources is what each of the group's PodGroups wants free, until the group holds a place.
	MinResources []corev1.ResourceList
}

// Check is asked before a member is tried. The Book must have the pod.
func (b *Book) Check(uid types.UID) Turn {
	m := b.members[uid]
	g := b.group(m.gang.name)
	turn := Turn{Refusal: b.refusal(g)}
	if b.tell(m, turn.Refusal); turn.Refusal != "" || g.lacks() == 0 {
		return turn
	}
	a := b.attempts[g.name()]
	for _, c := range g {
		if a == nil && c.podGroup != nil && c.lacks == c.terms.Min {
			turn.MinResources = append(turn.MinResources, c.podGroup.Spec.MinResources)
		}
		var untried, last []*member
		for _, other := range slices.SortedFunc(c.pendingMembers, byAge) {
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
		for _, other := range untried[:min(c.lacks, len(untried))] {
			turn.Party = append(turn.Party, other.pod)
		}
	}
	return turn
}

func (g *gang) pendingMembers(yield func(*member) bool) {
	for m := range g.members {
		if m.state == pending && !yield(m) {
			return
		}
	}
}

// refusal says why the pods of a group's first gang cannot be tried, or is "".
func (b *Book) refusal(g group) string {
	if g.lacks() == 0 {
		return ""
	}
	for _, c := range g {
		if c.fault != "" && !c.started {
			return c.fault
		}
		if missing := c.lacks - c.count[pending] - c.count[releasing]; missing > 0 {
			return fmt.Sprintf("gang %s has %d of the %d pods that it needs", c.name, c.terms.Min-missing, c.terms.Min)
		}
	}
	if p := b.pauses[g.name()]; p != nil && !p.over {
		return p.reason
	}
	if g[0].lacks == 0 {
		// It could take the room that the others need.
		return fmt.Sprintf("gang %s has its minimum, and its other pods wait until %s has started", g[0].name, g.name())
	}
	return ""
}

func (b *Book) tell(m *member, refusal string) {
	if m.told = refusal; refusal != "" {
		b.told.Insert(m.gang)
	}
}

// Told reports whether a pod will be woken by Review.
func (b *Book) Told(uid types.UID) bool {
	m := b.members[uid]
	return m != nil && m.told != ""
}

// Hold notes that a member has a place, and returns how long it must wait; 0 if it may be bound.
// When it is the group's first, the others are returned, to be tried now.
func (b *Book) Hold(uid types.UID, now time.Time) (wait time.Duration, others []*corev1.Pod) {
	m := b.members[uid]
	g := b.group(m.gang.name)
	if g.lacks() == 0 {
		b.move(m, admitted)
		return 0, nil
	}
	a := b.attempts[g.name()]
	if a == nil {
		a = &attempt{name: g.name(), gang: m.gang.name, wait: g[0].terms.Wait, first: m.pod, waiting: sets.New[*member](), failed: sets.New[*member]()}
		b.attempts[a.name] = a
		for _, c := range g {
			a.strict, a.wait = a.strict || !c.terms.NonStrict, min(a.wait, c.terms.Wait)
			for _, other := range slices.SortedFunc(c.pendingMembers, byAge) {
				if other != m {
					others = append(others, other.pod)
				}
			}
		}
		a.deadline = now.Add(a.wait)
	}
	b.move(m, waiting)
	m.attempt = a
	a.waiting.Insert(m)
	a.failed.Delete(m)
	if b.admitComplete(); m.state == admitted {
		return 0, nil
	}
	return max(a.deadline.Sub(now), time.Millisecond), others
}

// admitComplete ends the attempts that have succeeded, or hold nothing.
func (b *Book) admitComplete() {
	// All are judged first: an admitted pod no longer counts as waiting.
	var complete []*attempt
	for name, a := range b.attempts {
		if len(a.waiting) == 0 {
			delete(b.attempts, name)
		} else if b.group(a.gang).lacks() == 0 {
			complete = append(complete, a)
		}
	}
	for _, a := range complete {
		delete(b.attempts, a.name)
		delete(b.pauses, a.name)
		for m := range a.waiting {
			b.move(m, admitted)
		}
	}
}

// Fail notes that no place was found for a member. why is asked only if the answer is used.
//
// Of the groups that hold places and cannot find the rest, only the most senior keeps them,
// and only if it is not strict. So no two groups ever wait for each other's places.
func (b *Book) Fail(uid types.UID, now time.Time, why func() string) {
	m := b.members[uid]
	if m == nil {
		return
	}
	a := b.attempts[b.group(m.gang.name).name()]
	if a == nil {
		return
	}
	if a.failed.Insert(m); !b.stuck(a) {
		return
	}
	var senior *attempt
	for _, other := range b.attempts {
		switch {
		case other == a || !b.stuck(other):
		case a.outranks(other):
			b.release(other, now, "gang "+a.name+" needs room too, and comes first", false)
		default:
			senior = other
		}
	}
	switch {
	case b.othersReleasing(a):
		// The room that they leave may be enough. Review wakes a member whose refusal is not the gang's.
		for failed := range a.failed {
			b.tell(failed, "others are giving up their places")
		}
		clear(a.failed)
		b.changes++
	case a.strict:
		b.release(a, now, m.pod.Name+" does not fit: "+why(), false)
	case senior != nil:
		b.release(a, now, "gang "+senior.name+" needs room too, and comes first", false)
	}
}

// stuck reports whether too few of a group's pods are left to try.
func (b *Book) stuck(a *attempt) bool {
	return slices.ContainsFunc(b.group(a.gang), func(c census) bool {
		untried := 0
		for m := range c.pendingMembers {
			if !a.failed.Has(m) {
				untried++
			}
		}
		return untried+c.count[releasing] < c.lacks || c.fault != "" && !c.started
	})
}

func (b *Book) othersReleasing(a *attempt) bool {
	own := b.group(a.gang)
	for m := range b.unsettled {
		if m.state == releasing && !slices.ContainsFunc(own, func(c census) bool { return c.gang == m.gang }) {
			return true
		}
	}
	return false
}

func (a *attempt) outranks(other *attempt) bool {
	return cmp.Or(
		cmp.Compare(schedulinghelpers.PodPriority(other.first), schedulinghelpers.PodPriority(a.first)),
		a.first.CreationTimestamp.Compare(other.first.CreationTimestamp.Time), cmp.Compare(a.name, other.name)) < 0
}

// release ends an attempt that has failed, and pauses its group.
func (b *Book) release(a *attempt, now time.Time, why string, timedOut bool) {
	g, held := b.group(a.gang), len(a.waiting)
	p := &pause{length: shortestPause, reason: fmt.Sprintf("gang %s had places for %d of the %d pods that it needs, and gave them up because %s", a.name, held, held+g.lacks(), why)}
	if last := b.pauses[a.name]; timedOut {
		p.length = longestPause
	} else if last != nil {
		p.length = min(2*last.length, longestPause)
	}
	p.until = now.Add(p.length)
	b.pauses[a.name] = p
	delete(b.attempts, a.name)
	for m := range a.waiting {
		b.move(m, releasing)
		b.tell(m, p.reason)
	}
	for _, c := range g {
		for m := range c.pendingMembers {
			b.tell(m, p.reason)
		}
	}
	b.changes++
}

// Unhold notes that a member has lost its place, or could not take it.
func (b *Book) Unhold(uid types.UID, now time.Time) {
	m := b.members[uid]
	if m == nil || m.state == bound {
		return
	}
	was := m.state
	if b.move(m, pending); was == waiting || was == pending {
		b.Fail(uid, now, func() string { return "its place was taken away" })
	}
}

// Orders is what the scheduler must do. Allow and Reject repeat until they have taken effect.
type Orders struct {
	Allow []types.UID
	// Reject has the reasons.
	Reject map[types.UID]string
}

// Orders returns what is to be allowed and rejected.
func (b *Book) Orders() Orders {
	orders := Orders{Reject: map[types.UID]string{}}
	for m := range b.unsettled {
		if m.state == admitted {
			orders.Allow = append(orders.Allow, m.pod.UID)
		} else {
			orders.Reject[m.pod.UID] = m.told
		}
	}
	return orders
}

// Review is called several times a second. It ends what is due, and returns the members whose refusals have changed, to be tried again.
func (b *Book) Review(now time.Time) (woken []*corev1.Pod) {
	for _, a := range b.attempts {
		if !now.Before(a.deadline) && len(a.waiting) > 0 {
			b.release(a, now, fmt.Sprintf("the rest found none within %s", a.wait), true)
		}
	}
	for name, p := range b.pauses {
		if !p.over && !now.Before(p.until) {
			p.over = true
			b.changes++
		} else if now.Sub(p.until) > 4*longestPause {
			delete(b.pauses, name)
		}
	}
	if b.reviewed == b.changes {
		return nil
	}
	b.admitComplete()
	b.reviewed = b.changes
	for _, m := range b.outdated() {
		woken = append(woken, m.pod)
	}
	return woken
}

// outdated returns, oldest first, the members whose refusals have changed.
func (b *Book) outdated() (woken []*member) {
	for g := range b.told {
		refusal, anyLeft := b.refusal(b.group(g.name)), false
		for m := range g.members {
			if m.state == pending && m.told != "" && m.told != refusal {
				m.told, woken = "", append(woken, m)
			}
			anyLeft = anyLeft || m.told != ""
		}
		if !anyLeft {
			b.told.Delete(g)
		}
	}
	slices.SortFunc(woken, byAge)
	return woken
}
