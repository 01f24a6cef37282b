package state

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/cluster"
)

// unknownMinimum stands for a minimum that cannot be read, or that is the whole gang. No member can be spared.
const unknownMinimum = 1 << 30

// Membership is what a pod says of its gang.
type Membership struct {
	gang gangID
	// minimum is the pod's own, which counts only if no PodGroup has the gang's name.
	minimum int
}

// gangID names a gang. Each run of a CronJob is one, so job is set for a CronJob's pods.
type gangID struct {
	cluster.Key
	job string
}

// membershipOf returns nil for a pod that is in no gang.
func membershipOf(pod *corev1.Pod) *Membership {
	name, needsPodGroup := extension.GangOf(pod)
	if name == "" {
		return nil
	}
	m := &Membership{gang: gangID{Key: cluster.Key{Namespace: intern(pod.Namespace), Name: intern(name)}}, minimum: unknownMinimum}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && extension.WorkloadOf(pod).Kind == "CronJob" {
		m.gang.job = intern(owner.Name)
	}
	if settings, err := extension.ReadPodGangSettings(pod); err == nil && !needsPodGroup {
		m.minimum = settings.Min
	}
	return m
}

// Gangs counts how many running pods each gang has beyond its minimum.
type Gangs struct {
	spare map[gangID]int
	// running are the members that run on a Ready node. Any other can go at no cost to its gang.
	running sets.Set[types.UID]
	leaving sets.Set[types.UID]
}

// Gangs counts the snapshot's gangs, with no pod taken to be leaving.
func (s *Snapshot) Gangs() *Gangs {
	g := &Gangs{spare: map[gangID]int{}, running: sets.New[types.UID](), leaving: sets.New[types.UID]()}
	notReady := sets.New[string]()
	for _, node := range s.Nodes {
		if !node.Ready {
			notReady.Insert(node.Name)
		}
	}
	// Of two PodGroups with one name in different APIs, the stricter counts.
	podGroups := make(map[cluster.Key]int, len(s.PodGroups))
	for _, podGroup := range s.PodGroups {
		podGroups[podGroup.Key] = max(podGroups[podGroup.Key], podGroup.minimum)
	}
	minimums := map[gangID]int{}
	for _, pod := range s.Pods {
		if m := pod.Gang; m != nil && pod.Phase == corev1.PodRunning && !pod.Terminating && !notReady.Has(pod.Node) {
			g.running.Insert(pod.UID)
			g.spare[m.gang]++
			minimums[m.gang] = max(minimums[m.gang], m.minimumAmong(podGroups))
		}
	}
	for gang, minimum := range minimums {
		g.spare[gang] -= minimum
	}
	return g
}

func (m *Membership) minimumAmong(podGroups map[cluster.Key]int) int {
	if minimum, found := podGroups[m.gang.Key]; found {
		return minimum
	}
	return m.minimum
}

// CanSpare reports whether a pod's gang, if it has one, keeps its minimum without it and without the others that are leaving.
func (g *Gangs) CanSpare(pod *Pod) bool {
	switch {
	case pod.Gang == nil || !g.running.Has(pod.UID):
		return true
	case g.leaving.Has(pod.UID):
		return g.spare[pod.Gang.gang] >= 0
	default:
		return g.spare[pod.Gang.gang] > 0
	}
}

// SetLeaving counts a pod as gone from its gang, or as staying after all.
func (g *Gangs) SetLeaving(pod *Pod, leaving bool) {
	switch {
	case !g.running.Has(pod.UID) || g.leaving.Has(pod.UID) == leaving:
	case leaving:
		g.leaving.Insert(pod.UID)
		g.spare[pod.Gang.gang]--
	default:
		g.leaving.Delete(pod.UID)
		g.spare[pod.Gang.gang]++
	}
}
