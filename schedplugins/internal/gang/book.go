// Package gang decides when a gang's pods may be tried, when they are bound and when they give
// their places up. It does no I/O, takes no locks and is told the time.
//
// All that must outlast a restart is in the pods: a gang with a bound pod has started, and one
// that was gathering holds nothing.
package gang

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"headroom.dev/headroom/apis/extension"
	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
)

// MaxWait is just under the longest that the stock scheduler lets a pod wait.
const MaxWait = 15*time.Minute - 5*time.Second

// Defaults stand in for the terms that a gang leaves out.
type Defaults struct {
	Wait  time.Duration
	Match extension.GangMatchPolicy
}

// Book holds all gangs.
type Book struct {
	Defaults Defaults

	gangs   map[string]*gang
	members map[types.UID]*member
	// finishedIn has the gang in which each finished pod counts.
	finishedIn map[types.UID]*gang
	// attempts and pauses are by a group's name.
	attempts map[string]*attempt
	pauses   map[string]*pause
	// unsettled is the members that have been admitted or released, and may not have heard.
	unsettled sets.Set[*member]
	// told is the gangs with a member that waits for its refusal to change.
	told sets.Set[*gang]

	changes, reviewed uint64
}

// New returns an empty Book.
func New() *Book {
	return &Book{
		gangs: map[string]*gang{}, members: map[types.UID]*member{}, attempts: map[string]*attempt{}, pauses: map[string]*pause{},
		unsettled: sets.New[*member](), told: sets.New[*gang](), finishedIn: map[types.UID]*gang{},
	}
}

// Changes grows with every event.
func (b *Book) Changes() uint64 { return b.changes }

type gang struct {
	// name is namespace/name.
	name     string
	podGroup *sigs.PodGroup
	// terms and fault are the PodGroup's.
	terms    extension.GangTerms
	fault    error
	members  sets.Set[*member]
	finished map[types.UID]corev1.PodPhase
}

type state uint8

const (
	pending state = iota
	// waiting has a place, and waits for the others.
	waiting
	releasing
	admitted
	bound
	states
)

type member struct {
	pod   *corev1.Pod
	gang  *gang
	state state
	// terms are its own, unless it needs a PodGroup.
	terms         extension.GangTerms
	needsPodGroup bool
	attempt       *attempt
	// told is the refusal that it was last given.
	told string
}

func (b *Book) gang(name string) *gang {
	if b.gangs[name] == nil {
		b.gangs[name] = &gang{name: name, members: sets.New[*member](), finished: map[types.UID]corev1.PodPhase{}}
	}
	return b.gangs[name]
}

func (b *Book) changed(g *gang) {
	b.changes++
	if g.podGroup == nil && len(g.members)+len(g.finished) == 0 {
		delete(b.gangs, g.name)
	}
}

// NameOf returns a pod's gang as namespace/name, or "".
func NameOf(pod *corev1.Pod) string {
	if name, _ := extension.GangOf(pod); name != "" {
		return pod.Namespace + "/" + name
	}
	return ""
}

// SetPodGroup adds or changes a PodGroup, or with nil deletes it.
func (b *Book) SetPodGroup(name string, podGroup *sigs.PodGroup) {
	g := b.gang(name)
	if !sameTerms(g.podGroup, podGroup) {
		// Whoever refused them, a quota or the nodes, may have judged by the old terms.
		for m := range g.pendingMembers {
			b.tell(m, "its PodGroup has changed")
		}
	}
	if g.podGroup, g.fault = podGroup, nil; podGroup != nil {
		g.terms, g.fault = extension.ReadGangTerms(podGroup.Namespace, podGroup.Annotations, int(podGroup.Spec.MinMember))
		if seconds := podGroup.Spec.ScheduleTimeoutSeconds; seconds != nil && *seconds > 0 {
			g.terms.Wait = time.Duration(*seconds) * time.Second
		}
	}
	b.changed(g)
}

func sameTerms(a, b *sigs.PodGroup) bool {
	if a == nil || b == nil {
		return a == b
	}
	return equality.Semantic.DeepEqual(a.Spec, b.Spec) && maps.Equal(a.Annotations, b.Annotations)
}

// SetPod adds or changes a pod that has not finished. One that is deleted, gated or has faulty
// terms is no member; the fault is returned.
func (b *Book) SetPod(pod *corev1.Pod, now time.Time) (fault error) {
	name, m := NameOf(pod), b.members[pod.UID]
	_, needsPodGroup := extension.GangOf(pod)
	var terms extension.GangTerms
	if name != "" && !needsPodGroup {
		terms, fault = extension.ReadPodGangTerms(pod)
	}
	belongs := name != "" && fault == nil && pod.DeletionTimestamp == nil && len(pod.Spec.SchedulingGates) == 0
	if m != nil && (!belongs || m.gang.name != name) {
		b.RemovePod(pod.UID, now)
		m = nil
	}
	if !belongs {
		return fault
	}
	if m == nil {
		m = &member{gang: b.gang(name)}
		b.members[pod.UID] = m
		m.gang.members.Insert(m)
	}
	if m.pod, m.terms, m.needsPodGroup = pod, terms, needsPodGroup; pod.Spec.NodeName != "" {
		b.move(m, bound)
	}
	b.changed(m.gang)
	return nil
}

// RemovePod deletes a pod.
func (b *Book) RemovePod(uid types.UID, now time.Time) {
	if m := b.members[uid]; m != nil {
		a := m.attempt
		b.move(m, pending)
		m.gang.members.Delete(m)
		delete(b.members, uid)
		b.changed(m.gang)
		if a != nil && b.stuck(a) && a.strict {
			b.release(a, now, m.pod.Name+" was deleted", false)
		}
	}
}

// SetFinished notes a pod that has succeeded or failed, or with no gang or no phase forgets it.
func (b *Book) SetFinished(name string, uid types.UID, phase corev1.PodPhase) {
	if g := b.finishedIn[uid]; g != nil {
		delete(g.finished, uid)
		delete(b.finishedIn, uid)
		b.changed(g)
	}
	if name != "" && phase != "" {
		g := b.gang(name)
		g.finished[uid], b.finishedIn[uid] = phase, g
		b.changed(g)
	}
}

// Has reports whether a pod is a member of some gang.
func (b *Book) Has(uid types.UID) bool { return b.members[uid] != nil }

// HasLeft reports whether a gang's pod is no longer in the gang with which it was tried.
func (b *Book) HasLeft(tried *corev1.Pod) bool {
	m := b.members[tried.UID]
	return m == nil || m.gang.name != NameOf(tried)
}

// Holds reports whether a pod is a member that has a place.
func (b *Book) Holds(uid types.UID) bool { return b.Has(uid) && b.members[uid].state != pending }

func (b *Book) move(m *member, to state) {
	if m.attempt != nil && to != waiting {
		m.attempt.waiting.Delete(m)
		m.attempt = nil
	}
	if b.unsettled.Delete(m); to == releasing || to == admitted {
		b.unsettled.Insert(m)
	}
	m.state = to
	b.changes++
}

// census is a gang at one moment.
type census struct {
	*gang
	terms extension.GangTerms
	// fault says why the terms are not known.
	fault string
	count [states]int
	// started means that the minimum no longer applies, and lacks is how many more pods must have a place.
	started bool
	lacks   int
}

func (b *Book) census(name string) census {
	c := census{gang: cmp.Or(b.gangs[name], &gang{name: name})}
	var newest *member
	for m := range c.members {
		if _, over := c.finished[m.pod.UID]; !over {
			c.count[m.state]++
		}
		if newest == nil || byAge(newest, m) < 0 {
			newest = m
		}
	}
	switch {
	case c.gang.fault != nil:
		c.fault = fmt.Sprintf("PodGroup %s: %v", name, c.gang.fault)
	case c.podGroup != nil:
		c.terms = c.gang.terms
	case newest == nil:
		c.fault = fmt.Sprintf("gang %s has no pods yet", name)
	case newest.needsPodGroup:
		c.fault = fmt.Sprintf("PodGroup %s does not exist", name)
	default:
		c.terms = newest.terms
	}
	c.terms.Wait, c.terms.Match = min(cmp.Or(c.terms.Wait, b.Defaults.Wait), MaxWait), cmp.Or(c.terms.Match, b.Defaults.Match)

	placed := c.count[admitted] + c.count[bound]
	c.lacks = c.terms.Min - c.count[waiting]
	if c.terms.Match != extension.MatchOnlyWaiting {
		c.lacks -= placed
	}
	if c.started = c.terms.Match == extension.MatchOnceSatisfied && placed+c.ended(corev1.PodSucceeded) > 0; c.started || c.lacks < 0 {
		c.lacks = 0
	}
	return c
}

func (g *gang) ended(phase corev1.PodPhase) (count int) {
	for _, ended := range g.finished {
		if ended == phase {
			count++
		}
	}
	return count
}

func byAge(a, b *member) int {
	return cmp.Or(a.pod.CreationTimestamp.Compare(b.pod.CreationTimestamp.Time), cmp.Compare(a.pod.Name, b.pod.Name))
}

// group is the gangs that start together. The first is the one asked about.
type group []census

func (b *Book) group(name string) group {
	g := group{b.census(name)}
	for _, other := range g[0].terms.Group {
		if !g[0].started && !slices.ContainsFunc(g, func(c census) bool { return c.name == other }) {
			g = append(g, b.census(other))
		}
	}
	return g
}

func (g group) name() string {
	var names []string
	for _, c := range g {
		names = append(names, c.name)
	}
	slices.Sort(names)
	return strings.Join(names, " with ")
}

// lacks is how many more pods must have a place. A gang whose terms are not known lacks at least one.
func (g group) lacks() (pods int) {
	for _, c := range g {
		if pods += c.lacks; c.fault != "" && !c.started {
			pods++
		}
	}
	return pods
}
