package report

import (
	"maps"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/report/history"
)

// recentSamples is how many samples the NodeMetric's recentUsage averages.
const recentSamples = 10

// accumulator collects samples between reports.
type accumulator struct {
	history *history.History
	// containers has each container's usage since the last report that included it.
	containers byContainer
	// sent is the usage taken from containers for the report that is being sent.
	sent   byContainer
	recent []history.Point // the node's, oldest first
	// lastComplete is when a sample last had the CPU and memory of both the node and the system (what runs outside
	// pods).
	lastComplete time.Time
}

// byContainer is keyed by pod and container name.
type byContainer map[types.UID]map[string]*containerTotals

type containerTotals struct {
	cores   float64 // the sum over the samples
	samples int
	peak    int64 // the highest working set, in bytes
}

func newAccumulator(h *history.History) *accumulator {
	return &accumulator{history: h, containers: byContainer{}, sent: byContainer{}}
}

// eachSeries visits everything in a sample that is averaged separately: the node, each pod, and so on.
func eachSeries(s *sample.Sample, visit func(history.Key, *sample.Usage)) {
	visit(history.Key{Kind: history.Node}, &s.Node)
	visit(history.Key{Kind: history.System}, &s.System)
	for i := range s.NUMA {
		visit(history.Key{Kind: history.NUMANode, Name: strconv.Itoa(s.NUMA[i].ID)}, &s.NUMA[i].Node)
		visit(history.Key{Kind: history.NUMASystem, Name: strconv.Itoa(s.NUMA[i].ID)}, &s.NUMA[i].System)
	}
	for i := range s.Classes {
		visit(history.Key{Kind: history.Class, Name: string(s.Classes[i].QoS)}, &s.Classes[i].Usage)
	}
	for i := range s.Pods {
		visit(history.Key{Kind: history.Pod, Name: string(s.Pods[i].UID)}, &s.Pods[i].Usage)
	}
	for i := range s.HostApps {
		visit(history.Key{Kind: history.HostApp, Name: s.HostApps[i].Name}, &s.HostApps[i].Usage)
	}
}

func (a *accumulator) record(s *sample.Sample, p collectPolicy) {
	eachSeries(s, func(key history.Key, usage *sample.Usage) {
		a.history.Add(key, s.At, p.window, history.PointOf(usage))
	})
	node := history.PointOf(&s.Node)
	a.history.AddRaw(s.At, p.retention(), node, history.PointOf(&s.System))
	if s.Node.CPU != nil && s.Node.Memory != nil {
		a.recent = append(a.recent[max(len(a.recent)-recentSamples+1, 0):], node)
		if s.System.CPU != nil && s.System.Memory != nil {
			a.lastComplete = s.At
		}
	}
	for i := range s.Pods {
		a.recordContainers(&s.Pods[i])
	}
}

func (a *accumulator) recordContainers(pod *sample.Pod) {
	for i := range pod.Containers {
		container := &pod.Containers[i]
		if container.CPU != nil && container.Memory != nil {
			a.addContainer(pod.UID, container.Name, containerTotals{container.CPU.Cores, 1, container.Memory.WorkingSet})
		}
	}
}

func (a *accumulator) addContainer(uid types.UID, name string, more containerTotals) {
	byName := a.containers[uid]
	if byName == nil {
		byName = map[string]*containerTotals{}
		a.containers[uid] = byName
	}
	totals := byName[name]
	if totals == nil {
		totals = &containerTotals{}
		byName[name] = totals
	}
	*totals = containerTotals{totals.cores + more.cores, totals.samples + more.samples, max(totals.peak, more.peak)}
}

// markSent moves the usage of a pod's containers into the report that is being sent.
func (a *accumulator) markSent(uid types.UID) {
	a.sent[uid] = a.containers[uid]
	delete(a.containers, uid)
}

// finishSend ends a report. If it failed, its containers' usage goes into the next, or koord-manager, which recommends
// requests from it, would miss a peak.
func (a *accumulator) finishSend(arrived bool) {
	if !arrived {
		for uid, byName := range a.sent {
			for name, totals := range byName {
				a.addContainer(uid, name, *totals)
			}
		}
	}
	clear(a.sent)
}

// prune drops all that is not in the sample.
func (a *accumulator) prune(s *sample.Sample) {
	present := map[history.Key]bool{}
	eachSeries(s, func(key history.Key, _ *sample.Usage) { present[key] = true })
	a.history.Retain(func(key history.Key) bool { return present[key] })
	maps.DeleteFunc(a.containers, func(uid types.UID, _ map[string]*containerTotals) bool { return s.Pod(uid) == nil })

}

// recentMean averages a field of the node over its last samples.
func (a *accumulator) recentMean(f history.Field) (mean float64, ok bool) {
	var count float64
	for i := range a.recent {
		if value, ok := a.recent[i].Get(f); ok {
			mean += value
			count++
		}
	}
	return mean / max(count, 1), count > 0
}
