package protect

import (
	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/koordlet/internal/inventory"
	"headroom.dev/headroom/koordlet/internal/policy"
	"headroom.dev/headroom/koordlet/internal/sample"
)

const (
	// rampPerSecond is the share of the node by which the threshold's budget may grow.
	rampPerSecond = 0.10

	// Batch always keeps enough cores to answer probes, and more while a pod is on its way out.
	floorBase, floorPerPod, floorPerExit = 0.04, 0.01, 0.25
)

// load is the node's CPU in cores, by who uses it.
type load struct {
	capacity, batch, services, system float64
	// batchDoesIO says that batch is reading or writing, so that a service's wait for the disk can be its fault.
	batchDoesIO bool
}

func isBatch(pod *inventory.Pod) bool { return pod.Facts.QoS == extension.QoSBE }

// loadOf counts all of besteffort as batch, less the services in it, so tasks that are not pods count too.
func loadOf(in policy.Input) (l load, measured bool) {
	s := in.Sample
	if !in.Fresh() || s.Node.CPU == nil || s.BestEffort.CPU == nil {
		return l, false
	}
	home := in.Layout.Class(corev1.PodQOSBestEffort)
	l = load{capacity: float64(s.CPUs), batch: s.BestEffort.CPU.Cores, batchDoesIO: waitsForIO(s.BestEffort)}
	count := func(usage sample.Usage, batch, atHome bool) {
		switch {
		case usage.CPU == nil:
		case batch && !atHome:
			l.batch, l.batchDoesIO = l.batch+usage.CPU.Cores, l.batchDoesIO || waitsForIO(usage)
		case !batch && atHome:
			l.batch, l.services = l.batch-usage.CPU.Cores, l.services+usage.CPU.Cores
		case !batch:
			l.services += usage.CPU.Cores
		}
	}
	for _, pod := range in.Running() {
		if measured := s.Pod(pod.Facts.UID); measured != nil {
			count(measured.Usage, isBatch(pod), home.Contains(pod.Cgroup))
		}
	}
	for _, app := range in.RunningApps() {
		count(appUsage(s, app.Name), app.QoS == extension.QoSBE, home.Contains(app.Cgroup))
	}
	l.batch = max(l.batch, 0)
	l.system = max(s.Node.CPU.Cores-l.batch-l.services, 0)
	return l, true
}

func waitsForIO(usage sample.Usage) bool {
	return usage.Pressure.IO != nil && usage.Pressure.IO.Some.Share >= 0.01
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

func floorOf(in policy.Input) float64 {
	floor := floorBase
	for _, pod := range in.Running() {
		if isBatch(pod) {
			floor += floorPerPod
			if pod.DeletionTimestamp != nil {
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
