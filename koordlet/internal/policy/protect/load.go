package protect

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy"
)

const (
	// rampPerSecond is the share of the node by which the threshold's budget may grow.
	rampPerSecond = 0.10

	// Batch always keeps enough cores to answer probes, and more while a pod or task is on its way out.
	floorBase, floorPerPod, floorPerExit = 0.04, 0.01, 0.25
)

// load is the node's CPU in cores, by who uses it.
type load struct {
	capacity, batch, services, system float64
	// batchDoesIO says that batch is reading or writing, so that a service's wait for the disk can be its fault.
	batchDoesIO bool
}

func isBatch(pod *inventory.Pod) bool { return pod.Facts.QoS == extension.QoSBE }

// Part is a cgroup whose use is added to batch's, or taken from it.
type Part struct {
	Cgroup cgroup.Path
	// Sign is 1 or -1.
	Sign  float64
	usage func(*sample.Sample) sample.Usage
}

// BatchParts says what batch's use is made of: all of besteffort, so that tasks that are not pods
// count too, less the services in it, and the batch pods and applications that live elsewhere.
func BatchParts(snapshot *inventory.Snapshot) []Part {
	home := snapshot.Layout.Class(corev1.PodQOSBestEffort)
	parts := []Part{{home, 1, func(s *sample.Sample) sample.Usage { return s.BestEffort }}}
	misplaced := func(p cgroup.Path, batch bool) bool { return p != "" && batch != home.Contains(p) }
	add := func(p cgroup.Path, usage func(*sample.Sample) sample.Usage) {
		if home.Contains(p) {
			parts = append(parts, Part{p, -1, usage})
		} else {
			parts = append(parts, Part{p, 1, usage})
		}
	}
	for _, pod := range snapshot.Pods {
		if misplaced(pod.Cgroup, isBatch(pod)) {
			add(pod.Cgroup, func(s *sample.Sample) sample.Usage { return podUsage(s, pod.Facts.UID) })
		}
	}
	for _, app := range snapshot.HostApps {
		if misplaced(app.Cgroup, app.QoS == extension.QoSBE) {
			add(app.Cgroup, func(s *sample.Sample) sample.Usage { return appUsage(s, app.Name) })
		}
	}
	return parts
}

func loadOf(in policy.Input) (l load, measured bool) {
	s := in.Sample
	if !in.Fresh() || s.Node.CPU == nil || s.BestEffort.CPU == nil {
		return l, false
	}
	l.capacity = float64(s.CPUs)
	for _, part := range BatchParts(in.Snapshot) {
		if usage := part.usage(s); usage.CPU != nil {
			l.batch, l.batchDoesIO = l.batch+part.Sign*usage.CPU.Cores, l.batchDoesIO || (part.Sign > 0 && waitsForIO(usage))
		}
	}
	for _, pod := range in.Running() {
		if !isBatch(pod) {
			l.services += coresOf(s, pod.Facts.UID)
		}
	}
	for _, app := range in.RunningApps() {
		if cpu := appUsage(s, app.Name).CPU; cpu != nil && app.QoS != extension.QoSBE {
			l.services += cpu.Cores
		}
	}
	l.batch = max(l.batch, 0)
	l.system = max(s.Node.CPU.Cores-l.batch-l.services, 0)
	return l, true
}

func waitsForIO(usage sample.Usage) bool {
	return usage.Pressure.IO != nil && usage.Pressure.IO.Some.Share >= 0.01
}

func podUsage(s *sample.Sample, uid types.UID) sample.Usage {
	if pod := s.Pod(uid); pod != nil {
		return pod.Usage
	}
	return sample.Usage{}
}

func appUsage(s *sample.Sample, name string) sample.Usage {
	for _, app := range s.HostApps {
		if app.Name == name {
			return app.Usage
		}
	}
	return sample.Usage{}
}

// budget is Koordinator's formula: the threshold, less all that is not batch.
func (l load) budget(in policy.Input) float64 {
	threshold := float64(*in.SLO.ResourceUsedThresholdWithBE.CPUSuppressThresholdPercent) / 100
	return l.capacity*threshold - l.services - max(l.system, reservedCores(in.Node))
}

func reservedCores(node *corev1.Node) float64 {
	if node == nil {
		return 0
	}
	// The inventory reports a malformed annotation.
	allocatable, _ := extension.KubeletAllocatable(node)
	reservation, _ := extension.ReadNodeReservation(node.Annotations)
	return float64(max(extension.Native(node.Status.Capacity).MilliCPU-allocatable.MilliCPU, reservation.Amount().MilliCPU)) / 1000
}

func floorOf(in policy.Input, outside Outside) float64 {
	floor := floorBase
	for _, pod := range in.Running() {
		if isBatch(pod) {
			floor += floorPerPod
			if pod.DeletionTimestamp != nil {
				floor += floorPerExit
			}
		}
	}
	for plugin, listed := range outside.Tasks {
		for _, task := range listed {
			if _, evicted := outside.Evicted[VictimID{plugin, task.ID}]; evicted || task.Terminating {
				floor += floorPerExit
			}
		}
	}
	capacity := float64(in.Topology.Online.Size())
	floor = min(floor, capacity/4)
	if least := in.SLO.ResourceUsedThresholdWithBE.CPUSuppressMinPercent; least != nil {
		floor = max(floor, capacity*float64(*least)/100)
	}
	return floor
}
