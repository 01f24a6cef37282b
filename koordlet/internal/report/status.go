package report

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/report/history"
)

// maxIncompleteAge is how long averages are still reported after the last complete sample: one with the usage of both
// the node and the system (what runs outside pods).
const maxIncompleteAge = 30 * time.Second

// statusBuilder turns an accumulator into a NodeMetric's status.
type statusBuilder struct {
	*accumulator
	sample        *sample.Sample
	collectPolicy collectPolicy
	memory        history.Field
}

// status is the report as of a sample, without conditions, and the UID of each of its pods.
func (a *accumulator) status(s *sample.Sample, p collectPolicy) (*slo.NodeMetricStatus, []types.UID) {
	status := &slo.NodeMetricStatus{UpdateTime: &metav1.Time{Time: s.At}}
	// koord-manager would take stale usage with a new timestamp for current, and offer capacity to batch pods that may
	// not be free.
	if a.lastComplete.IsZero() || s.At.Sub(a.lastComplete) > maxIncompleteAge {
		return status, nil
	}
	b := statusBuilder{a, s, p, p.memoryField(s.Node.Cold != nil)}
	status.NodeMetric = b.node()
	for _, class := range s.Classes {
		if mean, ok := b.usage(history.Class, string(class.QoS)); ok {
			status.QoSMetric = append(status.QoSMetric, slo.QoSMetricInfo{
				QoS: string(class.QoS), Usage: resources(mean, b.memory, kibibyte), Detail: detail(mean, kibibyte),
			})
		}
	}
	for _, app := range s.HostApps {
		if mean, ok := b.usage(history.HostApp, app.Name); ok {
			status.HostApplicationMetric = append(status.HostApplicationMetric, slo.HostApplicationMetricInfo{
				Name: app.Name, Priority: string(app.Priority), QoS: string(app.QoS),
				Usage: resources(mean, b.memory, kibibyte), Detail: detail(mean, kibibyte),
			})
		}
	}
	slices.SortFunc(status.HostApplicationMetric,
		func(a, b slo.HostApplicationMetricInfo) int { return cmp.Compare(a.Name, b.Name) })
	var uids []types.UID
	status.PodsMetric, uids = b.pods()
	return status, uids
}

// usage is a series' average, if it has both CPU and memory: a reader would take a missing one for zero.
func (b *statusBuilder) usage(kind history.Kind, name string) (*history.Point, bool) {
	mean, _ := b.history.Average(history.Key{Kind: kind, Name: name}, b.sample.At, b.collectPolicy.window)
	_, hasCPU := mean.Get(history.CPU)
	_, hasMemory := mean.Get(history.MemoryWithoutCache)
	return &mean, hasCPU && hasMemory
}

func (b *statusBuilder) node() *slo.NodeMetricInfo {
	node, nodeOK := b.usage(history.Node, "")
	system, systemOK := b.usage(history.System, "")
	if !nodeOK || !systemOK {
		return nil
	}
	info := &slo.NodeMetricInfo{
		NodeUsage:              resources(node, b.memory, mebibyte),
		SystemUsage:            resources(system, history.MemoryWithoutCache, mebibyte),
		AggregatedNodeUsages:   b.aggregated(history.Node, b.memory),
		AggregatedSystemUsages: b.aggregated(history.System, history.MemoryWithoutCache),
		Detail:                 detail(node, mebibyte),
	}
	info.NodeUsage.Devices = nodeGPUs(b.sample.GPUs)
	if traffic := b.sample.Node.Network; info.Network != nil && traffic != nil && traffic.SpeedBits > 0 {
		info.Network.Speed = new(decimal(float64(traffic.SpeedBits)))
	}
	var recent history.Point
	for _, f := range []history.Field{history.CPU, history.MemoryWithoutCache, b.memory} {
		if mean, ok := b.recentMean(f); ok {
			recent.Set(f, mean)
		}
	}
	info.RecentUsage = new(resources(&recent, b.memory, mebibyte))
	for _, zone := range b.sample.NUMA {
		node, nodeOK := b.usage(history.NUMANode, strconv.Itoa(zone.ID))
		system, systemOK := b.usage(history.NUMASystem, strconv.Itoa(zone.ID))
		if nodeOK && systemOK {
			info.NUMAUsages = append(info.NUMAUsages, slo.NUMAUsage{
				NUMANodeID: int32(zone.ID), NodeUsage: resources(node, b.memory, mebibyte),
				SystemUsage: resources(system, history.MemoryWithoutCache, mebibyte),
			})
		}
	}
	return info
}

func (b *statusBuilder) aggregated(kind history.Kind, memory history.Field) []slo.AggregatedUsage {
	var windows []slo.AggregatedUsage
	for _, window := range b.collectPolicy.windows {
		entry := slo.AggregatedUsage{Duration: metav1.Duration{Duration: window}}
		cpu := b.history.Distribution(kind, history.CPU, b.sample.At, window)
		used := b.history.Distribution(kind, memory, b.sample.At, window)
		if len(cpu) > 0 && len(used) > 0 {
			entry.Usage = map[slo.AggregationType]slo.ResourceMap{slo.AVG: resourceMap(cpu.Mean(), used.Mean(), mebibyte)}
			for name, percent := range map[slo.AggregationType]int{slo.P50: 50, slo.P90: 90, slo.P95: 95, slo.P99: 99} {
				entry.Usage[name] = resourceMap(cpu.Percentile(percent), used.Percentile(percent), mebibyte)
			}
		}
		windows = append(windows, entry)
	}
	return windows
}

func (b *statusBuilder) pods() (entries []slo.PodMetricInfo, uids []types.UID) {
	pods := slices.Clone(b.sample.Pods)
	slices.SortStableFunc(pods, func(a, b sample.Pod) int {
		return cmp.Or(cmp.Compare(a.Object.Namespace, b.Object.Namespace), cmp.Compare(a.Object.Name, b.Object.Name))
	})
	for _, pod := range pods {
		mean, ok := b.usage(history.Pod, string(pod.UID))
		if !ok {
			continue
		}
		entry := slo.PodMetricInfo{
			Namespace: pod.Object.Namespace, Name: pod.Object.Name, Priority: string(pod.Priority), QoS: string(pod.QoS),
			PodUsage: resources(mean, b.memory, kibibyte), Detail: detail(mean, kibibyte),
		}
		entry.PodUsage.Devices = podGPUs(pod.GPUs, b.sample.GPUs)
		containers := b.containers[pod.UID]
		for _, name := range slices.Sorted(maps.Keys(containers)) {
			totals := containers[name]
			entry.Containers = append(entry.Containers, slo.ContainerUsage{
				Name: name, MilliCPU: int64(math.Round(1000 * totals.cores / float64(totals.samples))),
				MemoryBytes: totals.peak,
			})
		}
		entries, uids = append(entries, entry), append(uids, pod.UID)
	}
	return entries, uids
}
