package report

import (
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/report/history"
)

// recentSamples is the length of recentUsage.
const recentSamples = 10

// accumulator collects samples between reports.
type accumulator struct {
	history *history.History
	// containers has each container's usage since the last report that included it.
	containers byContainer
	// sent is what was taken from containers for the report that is under way.
	sent   byContainer
	recent []history.Point // the node's, oldest first
	// lastComplete is when a sample last had the CPU and memory of both the node and the system.
	lastComplete time.Time
}

// byContainer is keyed by pod and container name.
type byContainer map[types.UID]map[string]*containerTotals

type containerTotals struct {
	cores   float64
	samples int
	peak    int64
}

func newAccumulator(h *history.History) *accumulator {
	return &accumulator{history: h, containers: byContainer{}, sent: byContainer{}}
}

// eachSeries visits everything in a sample that has an average of its own.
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

func (l *accumulator) record(s *sample.Sample, p policy) {
	eachSeries(s, func(key history.Key, usage *sample.Usage) {
		l.history.Add(key, s.At, p.window, history.PointOf(usage))
	})
	node := history.PointOf(&s.Node)
	l.history.Trace(s.At, p.retention(), node, history.PointOf(&s.System))
	if s.Node.CPU != nil && s.Node.Memory != nil {
		l.recent = append(l.recent[max(len(l.recent)-recentSamples+1, 0):], node)
		if s.System.CPU != nil && s.System.Memory != nil {
			l.lastComplete = s.At
		}
	}
	for i := range s.Pods {
		l.recordContainers(&s.Pods[i])
	}
}

func (l *accumulator) recordContainers(pod *sample.Pod) {
	for i := range pod.Containers {
		container := &pod.Containers[i]
		if container.CPU != nil && container.Memory != nil {
			l.addContainer(pod.UID, container.Name, containerTotals{container.CPU.Cores, 1, container.Memory.WorkingSet})
		}
	}
}

func (l *accumulator) addContainer(uid types.UID, name string, more containerTotals) {
	byName := l.containers[uid]
	if byName == nil {
		byName = map[string]*containerTotals{}
		l.containers[uid] = byName
	}
	totals := byName[name]
	if totals == nil {
		totals = &containerTotals{}
		byName[name] = totals
	}
	*totals = containerTotals{totals.cores + more.cores, totals.samples + more.samples, max(totals.peak, more.peak)}
}

// send moves a pod's containers to the report that is under way.
func (l *accumulator) send(uid types.UID) {
	l.sent[uid] = l.containers[uid]
	delete(l.containers, uid)
}

// finishSend ends a report. If it failed, its containers' usage goes into the next, or the recommender would miss a
// peak.
func (l *accumulator) finishSend(arrived bool) {
	if !arrived {
		for uid, byName := range l.sent {
			for name, totals := range byName {
				l.addContainer(uid, name, *totals)
			}
		}
	}
	clear(l.sent)
}

// prune drops all that is not in the sample.
func (l *accumulator) prune(s *sample.Sample) {
	present := map[history.Key]bool{}
	eachSeries(s, func(key history.Key, _ *sample.Usage) { present[key] = true })
	l.history.Retain(func(key history.Key) bool { return present[key] })
	for uid := range l.containers {
		if s.Pod(uid) == nil {
			delete(l.containers, uid)
		}
	}
}

// recentMean averages a field of the node over its last samples.
func (l *accumulator) recentMean(f history.Field) (mean float64, ok bool) {
	var count float64
	for i := range l.recent {
		if value, ok := l.recent[i].Get(f); ok {
			mean += value
			count++
		}
	}
	return mean / max(count, 1), count > 0
}
