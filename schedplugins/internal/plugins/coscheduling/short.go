package coscheduling

import (
	"context"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/schedplugins/internal/cycle"
	"headroom.dev/headroom/schedplugins/internal/gang"
	"headroom.dev/headroom/schedplugins/internal/podstate"
	"headroom.dev/headroom/schedplugins/internal/upstream"
)

// maxGangsPlacedFirst bounds what short gangs add to a cycle. The pods of any further ones wait their turn in the queue.
const maxGangsPlacedFirst = 32

// shortGangs lets the pods of a running gang that is under its minimum come before other pods of their priority. Only
// scheduling cycles use it.
//
// The queue's order could not do that, since it does not hold for a pod that is backing off. Instead each cycle first
// offers them the room that has come free, in the snapshot in which its own pod would find that room.
type shortGangs struct {
	pods     *podstate.Cache
	profiles map[string]*Plugin
	// hasRun is false until this process's first cycle.
	hasRun bool
	freed  freedNodes
	// searched has, for each pod that has been looked for, freedNodes.count at that time.
	searched map[types.UID]int
}

func newShortGangs(pods *podstate.Cache, profiles map[string]*Plugin) *shortGangs {
	return &shortGangs{pods: pods, profiles: profiles, searched: map[types.UID]int{}}
}

// placeFirst keeps places for the pods that are to come before next, and returns the shortfalls as they then are.
//
// In the first cycle they come before pods of any priority, since the last scheduler may have died while it bound them.
func (s *shortGangs) placeFirst(ctx context.Context, shortfalls gang.Shortfalls, next *corev1.Pod, nodes []fwk.NodeInfo) gang.Shortfalls {
	resuming := !s.hasRun
	s.hasRun = true
	if len(shortfalls.Pending) == 0 {
		if len(shortfalls.Places) == 0 && s.freed.byName != nil {
			s.freed = freedNodes{}
			clear(s.searched)
		}
		return shortfalls
	}
	s.freed.observe(nodes)
	s.forgetPlacedPods(shortfalls)

	var placed []*corev1.Pod
	for i, pods := range shortfalls.Pending {
		if i == maxGangsPlacedFirst && !resuming {
			break
		}
		for _, pod := range pods {
			outranked := schedulinghelpers.PodPriority(pod) < schedulinghelpers.PodPriority(next)
			if outranked && !resuming || !s.keepPlace(ctx, pod, nodes, resuming) {
				break
			}
			placed = append(placed, pod)
		}
	}
	if len(placed) == 0 {
		return shortfalls
	}
	cycle.Activate(ctx, s.profiles[placed[0].Spec.SchedulerName].handle, placed)
	return s.pods.Shortfalls()
}

// keepPlace reports whether it has found a pod a place, on the nodes that have had room freed since it last looked.
func (s *shortGangs) keepPlace(ctx context.Context, pod *corev1.Pod, nodes []fwk.NodeInfo, fromAll bool) bool {
	profile := s.profiles[pod.Spec.SchedulerName]
	last, searched := s.searched[pod.UID]
	if profile == nil || searched && last == s.freed.count {
		return false
	}
	// A pod that has preempted has its place.
	if s.pods.Nomination(pod).Node != "" || !s.pods.QuotaHasRoomFor(pod) {
		return false
	}
	if searched {
		nodes = s.freed.since(last, nodes, profile.handle.SnapshotSharedLister().NodeInfos())
	}
	s.searched[pod.UID] = s.freed.count
	node, err := profile.preemption.NominateIfFits(ctx, pod, nodes)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot look for a place for a gang's pod", "pod", klog.KObj(pod))
	}
	if node == "" {
		return false
	}
	s.pods.WithGangs(func(gangs *gang.Cache) { gangs.KeepPlace(pod.UID, &gang.Place{Pod: pod, Node: node, FromAll: fromAll}) })
	return true
}

// forgetPlacedPods bounds searched, for a cluster in which some gang is always short.
func (s *shortGangs) forgetPlacedPods(shortfalls gang.Shortfalls) {
	const slack = 1000
	pending := 0
	for _, pods := range shortfalls.Pending {
		pending += len(pods)
	}
	if len(s.searched) > pending+slack {
		clear(s.searched)
	}
}

// freedNodes notices the nodes on which room may have come free.
type freedNodes struct {
	// versions has the nodes in the snapshot's order, so that an unchanged one costs one comparison.
	versions []int64
	byName   map[string]nodeUse
	// count is how often room has come free, and recent names the nodes of the last times.
	count  int
	recent []string
}

type nodeUse struct {
	node *corev1.Node
	pods int
}

const maxRecentNodes = 256

func (f *freedNodes) observe(nodes []fwk.NodeInfo) {
	if len(f.versions) != len(nodes) {
		f.versions = make([]int64, len(nodes))
	}
	if f.byName == nil || len(f.byName) > 2*len(nodes) {
		f.byName = map[string]nodeUse{}
	}
	for i, node := range nodes {
		version := upstream.NodeVersion(node)
		if version == f.versions[i] {
			continue
		}
		f.versions[i] = version
		name, use := node.Node().Name, nodeUse{node.Node(), len(node.GetPods())}
		if last := f.byName[name]; last.node != use.node || last.pods > use.pods {
			f.count++
			f.recent = append(f.recent[max(len(f.recent)-maxRecentNodes+1, 0):], name)
		}
		f.byName[name] = use
	}
}

// since returns the nodes that have had room freed since count had some value, or all if there have been many.
func (f *freedNodes) since(count int, all []fwk.NodeInfo, lister fwk.NodeInfoLister) (nodes []fwk.NodeInfo) {
	times := f.count - count
	if times > len(f.recent) {
		return all
	}
	for _, name := range f.recent[len(f.recent)-times:] {
		if node, err := lister.Get(name); err == nil {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

const placesKey = Name + "/places"

// placesState is in every cycle while places are kept for short gangs.
type placesState struct {
	shortfalls gang.Shortfalls
	// rejected means that Filter has rejected a node.
	rejected atomic.Bool
}

func (s *placesState) Clone() fwk.StateData { return s }

// Filter implements fwk.FilterPlugin. A pod must fit beside the places that are kept on a node for short gangs.
func (p *Plugin) Filter(ctx context.Context, cs fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo) *fwk.Status {
	s := cycle.Read[*placesState](cs, placesKey)
	if s == nil {
		return nil
	}
	with := node
	for _, place := range s.shortfalls.Places[node.Node().Name] {
		// A pod is there already while it terminates or is nominated, and when this function is re-entered.
		isThere := slices.ContainsFunc(node.GetPods(), func(info fwk.PodInfo) bool { return info.GetPod().UID == place.Pod.UID })
		if isThere || !place.KeptFrom(pod) {
			continue
		}
		info, err := upstream.NewPodInfo(place.Pod)
		if err != nil {
			return fwk.AsStatus(err)
		}
		if with == node {
			with = node.Snapshot()
		}
		with.AddPodInfo(info)
	}
	if with == node {
		return nil
	}
	if status := p.handle.RunFilterPlugins(ctx, cs, pod, with); !status.IsRejected() {
		return status
	}
	s.rejected.Store(true)
	return fwk.NewStatus(fwk.Unschedulable, "node(s) had their room kept for a running gang that is under its minimum")
}

// requeueWhenPlacesAreGivenUp is for PostFilter.
func (p *Plugin) requeueWhenPlacesAreGivenUp(cs fwk.CycleState, pod *corev1.Pod) {
	if s := cycle.Read[*placesState](cs, placesKey); s != nil && s.rejected.Load() {
		p.pods.WithGangs(func(gangs *gang.Cache) { gangs.KeepOut(pod, s.shortfalls) })
	}
}
