package collect

import (
	"cmp"
	"slices"
	"time"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

// podCache builds a sample's pods. Most of a pod's metrics are read less often than every second, so it copies those in
// only when there is a new reading.
type podCache struct {
	snapshot *inventory.Snapshot
	readAt   slowReadTimes
	entries  []podCacheEntry
}

// slowReadTimes has the time of each reading that is taken less often than every second.
type slowReadTimes struct{ podStats, podNetwork, cpi, devices, cold time.Time }

type podCacheEntry struct {
	source     *inventory.Pod
	throttling *podThrottling
	pod        sample.Pod
}

func (cache *podCache) pods(snapshot *inventory.Snapshot, r *readings) []sample.Pod {
	changed := snapshot != cache.snapshot || r.readAt != cache.readAt
	if snapshot != cache.snapshot {
		cache.entries = make([]podCacheEntry, 0, len(snapshot.Pods))
		for _, pod := range snapshot.Pods {
			if pod.Cgroup != "" {
				cache.entries = append(cache.entries, podCacheEntry{source: pod})
			}
		}
		slices.SortFunc(cache.entries, func(a, b podCacheEntry) int {
			return cmp.Compare(a.source.Info.UID, b.source.Info.UID)
		})
	}
	cache.snapshot, cache.readAt = snapshot, r.readAt
	pods := make([]sample.Pod, len(cache.entries))
	for i := range cache.entries {
		entry := &cache.entries[i]
		cpu := r.cpu.pods[entry.source.Cgroup]
		if changed || cpu.throttling != entry.throttling {
			entry.throttling = cpu.throttling
			entry.pod = r.slowUsage(entry.source, cmp.Or(cpu.throttling, &podThrottling{}))
		}
		pods[i] = entry.pod
		pods[i].CPU, pods[i].Pressure.CPU, pods[i].LeafCores = cpu.cpu, cpu.pressure, cpu.leaves
		pods[i].Memory = cmp.Or(cpu.memory, pods[i].Memory)
	}
	return pods
}

// slowUsage returns a pod with the metrics that are read less often than every second.
func (r *readings) slowUsage(pod *inventory.Pod, throttling *podThrottling) sample.Pod {
	p := sample.Pod{
		UID: pod.Info.UID, Object: pod.Pod, QoS: pod.Info.QoS, Priority: extension.Priority(pod.Pod),
		Usage: r.podStats.groups[pod.Cgroup], GPUs: r.devices.pods[pod.Cgroup],
		Containers: make([]sample.Container, len(pod.Containers)),
	}
	p.Throttling, p.Network, p.Cold = throttling.worst, r.podNetwork[pod.Cgroup], r.cold.groups[pod.Cgroup]
	for i, container := range pod.Containers {
		path := container.Cgroup
		usage := r.podStats.groups[path]
		usage.Throttling, usage.CPI, usage.Cold = throttling.containers[path], r.cpi.containers[path], r.cold.groups[path]
		p.Containers[i] = sample.Container{Name: container.Name, ID: container.ID, Usage: usage}
		p.CPI = addCPI(p.CPI, usage.CPI)
	}
	return p
}
