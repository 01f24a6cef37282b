package preempt

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Gangs knows which running pods need each other.
type Gangs interface {
	// RunningGang returns the running pods of a pod's gang, and how many of them can go without taking it under its
	// minimum. It returns nil unless the pod is one of them.
	RunningGang(pod *corev1.Pod) (pods []*corev1.Pod, spare int)
	// Preempted is told of the victims once they have been deleted.
	Preempted(victims []*corev1.Pod)
}

// victimGang is a running gang that a search has come across.
type victimGang struct {
	size, spare int
	// whole is the pods that go if it loses more than spare. That is all but those which the policy protects.
	whole []*corev1.Pod
	// borrows means that it runs on what its quota has borrowed.
	borrows bool
}

// victimGangs keeps a search from taking a part of a gang's minimum.
type victimGangs struct {
	gangs  Gangs
	policy Policy
	ranker *ranker
	// leaveProtected lets a gang that borrows be preempted although some of its pods must stay. Otherwise one small
	// non-preemptible pod would keep any amount from the quota that has lent it. It is the very last resort.
	leaveProtected bool
	// anyProtected means that leaveProtected would allow more.
	anyProtected bool
	byPod        map[types.UID]*victimGang
}

// lookUp finds the gangs of some pods, and reports whether any that is new to the search may not go whole. It must not
// be called from within a Policy's method, which may hold the lock that Gangs needs.
func (v *victimGangs) lookUp(pods []*corev1.Pod) (anyMustStay bool) {
	for _, pod := range pods {
		if _, known := v.byPod[pod.UID]; known || !inGang(pod) || terminating(pod) {
			continue
		}
		v.byPod[pod.UID] = nil
		members, spare := v.gangs.RunningGang(pod)
		if members == nil {
			continue
		}
		g := &victimGang{size: len(members), spare: spare}
		g.whole, g.borrows = v.policy.GangCandidates(v.ranker.rank(members))
		v.anyProtected = v.anyProtected || g.borrows && len(g.whole) < g.size
		anyMustStay = anyMustStay || !v.mayGoWhole(g)
		for _, member := range members {
			v.byPod[member.UID] = g
		}
	}
	return anyMustStay
}

// of returns nil for a pod that is in no running gang, or has not been looked up.
func (v *victimGangs) of(pod *corev1.Pod) *victimGang {
	if terminating(pod) {
		return nil
	}
	return v.byPod[pod.UID]
}

func (v *victimGangs) mayGoWhole(g *victimGang) bool {
	return len(g.whole) == g.size || g.borrows && v.leaveProtected
}

func (v *victimGangs) count(pods []*corev1.Pod) map[*victimGang]int {
	counts := map[*victimGang]int{}
	for _, pod := range pods {
		if g := v.of(pod); g != nil {
			counts[g]++
		}
	}
	return counts
}

// rank is ranker.rank, less the pods that their gangs cannot spare besides chosen, if those gangs may not go whole.
func (v *victimGangs) rank(chosen, pods []*corev1.Pod) []*corev1.Pod {
	ranked := v.ranker.rank(pods)
	if len(v.byPod) == 0 {
		return ranked
	}
	taken := v.count(chosen)
	return slices.DeleteFunc(ranked, func(pod *corev1.Pod) bool {
		g := v.of(pod)
		if g == nil || v.mayGoWhole(g) {
			return false
		}
		if !slices.ContainsFunc(g.whole, func(other *corev1.Pod) bool { return other.UID == pod.UID }) {
			return true
		}
		taken[g]++
		return taken[g] > g.spare
	})
}

// broken finds a gang that chosen and more would leave under its minimum, and returns its pods that are not in chosen.
// They all have to go, if that is possible. It returns none if there is no such gang.
func (v *victimGangs) broken(chosen, more []*corev1.Pod) (rest []*corev1.Pod, possible bool) {
	if len(v.byPod) == 0 {
		return nil, true
	}
	taken := v.count(slices.Concat(chosen, more))
	for _, pod := range more {
		g := v.of(pod)
		if g == nil || taken[g] <= g.spare {
			continue
		}
		rest = without(g.whole, chosen)
		// With no rest, pod is one that the policy protects.
		return rest, v.mayGoWhole(g) && len(rest) > 0
	}
	return nil, true
}

func without(pods, others []*corev1.Pod) []*corev1.Pod {
	uids := sets.New[types.UID]()
	for _, other := range others {
		uids.Insert(other.UID)
	}
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return uids.Has(pod.UID) })
}

// wholeGangs returns the victims that choose picks besides chosen, with the rest of each gang that they would take
// under its minimum. Such a gang may free more than was needed, so choose is asked again once the gang is in gone.
// choose must have looked its victims up.
func (v *victimGangs) wholeGangs(
	chosen []*corev1.Pod, choose func(gone []*corev1.Pod) (victims []*corev1.Pod, possible bool),
) (victims []*corev1.Pod, possible bool) {
	var gone []*corev1.Pod
	for {
		more, possible := choose(gone)
		if !possible {
			return nil, false
		}
		rest, possible := v.broken(slices.Concat(chosen, gone), more)
		if !possible {
			return nil, false
		}
		if len(rest) == 0 {
			return append(gone, more...), true
		}
		gone = append(gone, rest...)
	}
}
