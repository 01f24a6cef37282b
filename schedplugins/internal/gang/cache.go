// Package gang decides when a gang's pods may be tried, when they may be bound, and when they must give up the nodes
// that they were assumed on. It does no I/O, takes no locks and is told the time.
//
// A gang is pods of which a minimum number must start together. A group is gangs that must start together, and is
// usually one gang. An attempt is a group's try at starting: it lasts while some of its pods wait at Permit.
//
// Nothing needs to be saved for a restart: bound and finished pods are listed again, and pods that were only assumed
// are pending again. A gang's extension.GangMatchPolicy says whether its bound pods count towards the minimum, and
// whether the minimum still applies once it has started.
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

// MaxWait is just under the longest that kube-scheduler lets a pod wait at Permit.
const MaxWait = 15*time.Minute - 5*time.Second

// Defaults are the timeout at Permit and the match policy of a gang that sets none.
type Defaults struct {
	Wait  time.Duration
	Match extension.GangMatchPolicy
}

// Cache is the state of all gangs.
type Cache struct {
	Defaults Defaults

	gangs   map[string]*gang
	members map[types.UID]*member
	// finishedIn has the gang of each pod that has succeeded or failed.
	finishedIn map[types.UID]*gang
	// attempts and backoffs are keyed by the name of a group of gangs.
	attempts map[string]*attempt
	backoffs map[string]*backoff
	// rejecting is the members that have been rejected at Permit, and are still assumed on their nodes.
	rejecting sets.Set[*member]
	// decisionsToSend is the members that have been allowed or rejected, and whose waiting pod has not been told yet.
	decisionsToSend sets.Set[*member]
	// rejectedGangs is the gangs that have a rejected member. Sync requeues that member once the reason for its
	// rejection no longer applies.
	rejectedGangs sets.Set[*gang]

	changes uint64
}

// New returns an empty Cache.
func New() *Cache {
	return &Cache{
		gangs:           map[string]*gang{},
		members:         map[types.UID]*member{},
		finishedIn:      map[types.UID]*gang{},
		attempts:        map[string]*attempt{},
		backoffs:        map[string]*backoff{},
		rejecting:       sets.New[*member](),
		decisionsToSend: sets.New[*member](),
		rejectedGangs:   sets.New[*gang](),
	}
}

// Changes counts the updates to the Cache. A caller compares two values to learn whether anything has changed.
func (c *Cache) Changes() uint64 { return c.changes }

type gang struct {
	// name is namespace/name.
	name     string
	podGroup *sigs.PodGroup
	// spec and specErr are read from the PodGroup.
	spec     extension.GangSettings
	specErr  error
	members  sets.Set[*member]
	finished map[types.UID]corev1.PodPhase
}

// state is how far a member has come in its scheduling. A pending one has no node.
type state uint8

const (
	pending state = iota
	// waiting is assumed on a node, and waits at Permit for the rest of its group.
	waiting
	// rejecting has been rejected at Permit, and is assumed until Unreserve.
	rejecting
	// allowed has passed Permit, and is being bound.
	allowed
	bound
	stateCount
)

// member is a pod that counts in its gang: it is not terminating, has no scheduling gates and has valid gang settings.
type member struct {
	pod   *corev1.Pod
	gang  *gang
	state state
	// spec is read from the pod, unless it needs a PodGroup.
	spec          extension.GangSettings
	needsPodGroup bool
	attempt       *attempt
	// rejection is why the pod was last rejected, until Sync requeues it.
	rejection string
}

func (c *Cache) gang(name string) *gang {
	if c.gangs[name] == nil {
		c.gangs[name] = &gang{name: name, members: sets.New[*member](), finished: map[types.UID]corev1.PodPhase{}}
	}
	return c.gangs[name]
}

// changed counts an update, and forgets a gang of which nothing is left.
func (c *Cache) changed(g *gang) {
	c.changes++
	if g.podGroup == nil && len(g.members)+len(g.finished) == 0 {
		delete(c.gangs, g.name)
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
func (c *Cache) SetPodGroup(name string, podGroup *sigs.PodGroup) {
	g := c.gang(name)
	if !sameSpec(g.podGroup, podGroup) {
		// A plugin may have rejected the pending members because of the old spec, so have Sync requeue them.
		for m := range g.pendingMembers {
			c.setRejection(m, "its PodGroup has changed")
		}
	}
	g.podGroup, g.specErr = podGroup, nil
	if podGroup != nil {
		g.spec, g.specErr = extension.ReadGangSettings(podGroup.Namespace, podGroup.Annotations, int(podGroup.Spec.MinMember))
		if seconds := podGroup.Spec.ScheduleTimeoutSeconds; seconds != nil && *seconds > 0 {
			g.spec.Wait = time.Duration(*seconds) * time.Second
		}
	}
	c.changed(g)
}

func sameSpec(a, b *sigs.PodGroup) bool {
	if a == nil || b == nil {
		return a == b
	}
	return equality.Semantic.DeepEqual(a.Spec, b.Spec) && maps.Equal(a.Annotations, b.Annotations)
}

// SetPod adds or updates a pod that has not finished. One that is terminating, gated or has an invalid gang spec is not
// a member. The error says what is invalid.
func (c *Cache) SetPod(pod *corev1.Pod, now time.Time) (specErr error) {
	name, m := NameOf(pod), c.members[pod.UID]
	_, needsPodGroup := extension.GangOf(pod)
	var spec extension.GangSettings
	if name != "" && !needsPodGroup {
		spec, specErr = extension.ReadPodGangSettings(pod)
	}
	belongs := name != "" && specErr == nil && pod.DeletionTimestamp == nil && len(pod.Spec.SchedulingGates) == 0
	if m != nil && (!belongs || m.gang.name != name) {
		c.RemovePod(pod.UID, now)
		m = nil
	}
	if !belongs {
		return specErr
	}
	if m == nil {
		m = &member{gang: c.gang(name)}
		c.members[pod.UID] = m
		m.gang.members.Insert(m)
	}
	m.pod, m.spec, m.needsPodGroup = pod, spec, needsPodGroup
	if pod.Spec.NodeName != "" {
		c.move(m, bound)
	}
	c.changed(m.gang)
	return nil
}

// RemovePod is for a pod that has been deleted or is no longer a member. If the pod was waiting at Permit, and its
// group is in strict mode and cannot start without it, the other waiting pods are rejected.
func (c *Cache) RemovePod(uid types.UID, now time.Time) {
	if m := c.members[uid]; m != nil {
		a := m.attempt
		c.move(m, pending)
		m.gang.members.Delete(m)
		delete(c.members, uid)
		c.changed(m.gang)
		if a != nil && c.outOfPodsToTry(a) && a.strict {
			c.rejectWaiting(a, now, m.pod.Name+" is no longer one of its pods", false)
		}
	}
}

// SetFinished records a pod of the named gang that has succeeded or failed. With an empty name or phase, it forgets the
// pod.
func (c *Cache) SetFinished(name string, uid types.UID, phase corev1.PodPhase) {
	if g := c.finishedIn[uid]; g != nil {
		delete(g.finished, uid)
		delete(c.finishedIn, uid)
		c.changed(g)
	}
	if name != "" && phase != "" {
		g := c.gang(name)
		g.finished[uid], c.finishedIn[uid] = phase, g
		c.changed(g)
	}
}

// Has reports whether a pod is a member of some gang.
func (c *Cache) Has(uid types.UID) bool { return c.members[uid] != nil }

// move changes a member's state, and keeps the sets that depend on the state in step.
func (c *Cache) move(m *member, to state) {
	if m.attempt != nil && to != waiting {
		m.attempt.waiting.Delete(m)
		m.attempt = nil
	}
	c.rejecting.Delete(m)
	if to == rejecting {
		c.rejecting.Insert(m)
	}
	c.decisionsToSend.Delete(m)
	if m.state == waiting && (to == rejecting || to == allowed) {
		c.decisionsToSend.Insert(m)
	}
	m.state = to
	c.changes++
}

// summary is a gang's effective spec and its counts of members, at one moment.
type summary struct {
	*gang
	spec extension.GangSettings
	// invalid says why the spec is not known.
	invalid string
	count   [stateCount]int // members in each state
	// started means that the minimum no longer applies: under extension.MatchOnceSatisfied, a pod has been allowed, is
	// bound or has succeeded. missing is how many more pods must be assumed to reach the minimum.
	started bool
	missing int
}

func (c *Cache) summary(name string) summary {
	s := summary{gang: cmp.Or(c.gangs[name], &gang{name: name})}
	var newest *member
	for m := range s.members {
		if _, finished := s.finished[m.pod.UID]; !finished {
			s.count[m.state]++
		}
		if newest == nil || byAge(newest, m) < 0 {
			newest = m
		}
	}
	switch {
	case s.specErr != nil:
		s.invalid = fmt.Sprintf("PodGroup %s: %v", name, s.specErr)
	case s.podGroup != nil:
		s.spec = s.gang.spec
	case newest == nil:
		s.invalid = fmt.Sprintf("gang %s has no pods yet", name)
	case newest.needsPodGroup:
		s.invalid = fmt.Sprintf("PodGroup %s does not exist", name)
	default:
		s.spec = newest.spec
	}
	s.spec.Wait = min(cmp.Or(s.spec.Wait, c.Defaults.Wait), MaxWait)
	s.spec.Match = cmp.Or(s.spec.Match, c.Defaults.Match)

	placed := s.count[allowed] + s.count[bound]
	s.missing = s.spec.Min - s.count[waiting]
	if s.spec.Match != extension.MatchOnlyWaiting {
		s.missing -= placed
	}
	s.started = s.spec.Match == extension.MatchOnceSatisfied && placed+s.countFinished(corev1.PodSucceeded) > 0
	if s.started || s.missing < 0 {
		s.missing = 0
	}
	return s
}

func (g *gang) countFinished(phase corev1.PodPhase) (count int) {
	for _, finishedAs := range g.finished {
		if finishedAs == phase {
			count++
		}
	}
	return count
}

func byAge(a, b *member) int {
	return cmp.Or(a.pod.CreationTimestamp.Compare(b.pod.CreationTimestamp.Time), cmp.Compare(a.pod.Name, b.pod.Name))
}

// group is the gangs that must start together. The first is the one whose name Cache.group was given.
type group []summary

func (c *Cache) group(name string) group {
	g := group{c.summary(name)}
	for _, other := range g[0].spec.Group {
		if !g[0].started && !slices.ContainsFunc(g, func(s summary) bool { return s.name == other }) {
			g = append(g, c.summary(other))
		}
	}
	return g
}

func (g group) name() string {
	var names []string
	for _, s := range g {
		names = append(names, s.name)
	}
	slices.Sort(names)
	return strings.Join(names, " with ")
}

// missing is how many more pods must be assumed. A gang whose spec is not known counts as lacking at least one.
func (g group) missing() (pods int) {
	for _, s := range g {
		pods += s.missing
		if s.invalid != "" && !s.started {
			pods++
		}
	}
	return pods
}
