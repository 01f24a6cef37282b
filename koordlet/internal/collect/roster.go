package collect

import (
	"cmp"
	"slices"
	"time"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

// roster makes a sample's pods. Most of a pod's figures stay the same for many samples, so it joins those only when they change.
type roster struct {
	snapshot *inventory.Snapshot
	version  slowVersion
	entries  []rosterEntry
}

// slowVersion is the time of each slow reading that pods have figures from.
type slowVersion struct{ detail, traffic, cpi, devices, cold time.Time }

type rosterEntry struct {
	source     *inventory.Pod
	throttling *podThrottling
	pod        sample.Pod
}

func (ro *roster) pods(snapshot *inventory.Snapshot, r *readings) []sample.Pod {
	changed := snapshot != ro.snapshot || r.version != ro.version
	if snapshot != ro.snapshot {
		ro.entries = make([]rosterEntry, 0, len(snapshot.Pods))
		for _, pod := range snapshot.Pods {
			if pod.Cgroup != "" {
				ro.entries = append(ro.entries, rosterEntry{source: pod})
			}
		}
		slices.SortFunc(ro.entries, func(a, b rosterEntry) int { return cmp.Compare(a.source.Facts.UID, b.source.Facts.UID) })
	}
	ro.snapshot, ro.version = snapshot, r.version
	pods := make([]sample.Pod, len(ro.entries))
	for i := range ro.entries {
		entry := &ro.entries[i]
		cpu := r.cpu.pods[entry.source.Cgroup]
		if changed || cpu.throttling != entry.throttling {
			entry.throttling, entry.pod = cpu.throttling, r.slowFigures(entry.source, cmp.Or(cpu.throttling, &podThrottling{}))
		}
		pods[i] = entry.pod
		pods[i].CPU, pods[i].Pressure.CPU, pods[i].LeafCores = cpu.cpu, cpu.pressure, cpu.leaves
	}
	return pods
}

func (r *readings) slowFigures(pod *inventory.Pod, throttling *podThrottling) sample.Pod {
	p := sample.Pod{
		UID: pod.Facts.UID, Object: pod.Pod, QoS: pod.Facts.QoS, Priority: extension.Priority(pod.Pod),
		Usage: r.detail.groups[pod.Cgroup], GPUs: r.devices.pods[pod.Cgroup],
		Containers: make([]sample.Container, len(pod.Containers)),
	}
	p.Throttling, p.Network, p.Cold = throttling.worst, r.traffic[pod.Cgroup], r.cold.groups[pod.Cgroup]
	for i, container := range pod.Containers {
		path := container.Cgroup
		usage := r.detail.groups[path]
		usage.Throttling, usage.CPI, usage.Cold = throttling.containers[path], r.cpi.containers[path], r.cold.groups[path]
		p.Containers[i] = sample.Container{Name: container.Name, ID: container.ID, Usage: usage}
		p.CPI = addCPI(p.CPI, usage.CPI)
	}
	return p
}
