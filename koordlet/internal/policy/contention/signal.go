package contention

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/podqos"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// symptom is a way in which contention shows.
type symptom string

const (
	kindCPU    symptom = "CPU wait"
	kindMemory symptom = "memory stall"
	kindIO     symptom = "I/O stall"
	kindCPI    symptom = "CPI"

	// ownMemoryLimit is the share of its memory limit above which the stalls of a service (a pod that is not batch) are
	// attributed to that limit.
	ownMemoryLimit = 0.9
)

// signal identifies one symptom of one service's pod. Only CPI (cycles per instruction) is per container.
type signal struct {
	pod       types.UID
	container string
	symptom   symptom
}

type reading struct {
	signal
	value float64
	// fresh is false for a value that is carried over from an earlier sample.
	fresh bool
}

// readingsOf returns each service's PSI and CPI, except for stalls that its own limits cause.
func readingsOf(in policy.Input, previous *sample.Sample) (readings []reading) {
	for _, pod := range in.RunningPods() {
		current := in.Sample.Pod(pod.Info.UID)
		if isBatch(pod) || current == nil {
			continue
		}
		before := &sample.Pod{}
		if previous != nil && previous.Pod(current.UID) != nil {
			before = previous.Pod(current.UID)
		}
		add := func(container string, k symptom, value float64, fresh bool) {
			readings = append(readings, reading{signal{current.UID, container, k}, value, fresh})
		}
		// "full" counts a CPU on which the pod waits and none of it runs, so it leaves out a pod's contention with
		// itself. It does count time throttled, so a throttled pod is skipped.
		throttled := current.Throttling != nil && current.Throttling.Ratio > 0
		if stall := current.Pressure.CPU; stall != nil && stall.Full != nil && !throttled {
			add("", kindCPU, stall.Full.Share, stall != before.Pressure.CPU)
		}
		atLimit := slices.ContainsFunc(current.Containers, func(c sample.Container) bool {
			limit := pod.Info.Containers[c.Name].Limit.Memory
			high := setting.Key{Control: setting.MemoryHigh, Cgroup: cgroupOf(pod, c.ID)}
			return in.Applied(high) ||
				(limit > 0 && c.Memory != nil && float64(c.Memory.WithCache) >= ownMemoryLimit*float64(limit))
		})
		if stall := current.Pressure.Memory; stall != nil && !atLimit {
			add("", kindMemory, stall.Some.Share, stall != before.Pressure.Memory)
		}
		if stall := current.Pressure.IO; stall != nil && !hasDiskLimit(in, pod) {
			add("", kindIO, stall.Some.Share, stall != before.Pressure.IO)
		}
		for _, container := range current.Containers {
			if container.CPI != nil {
				add(container.Name, kindCPI, container.CPI.Ratio(),
					!slices.ContainsFunc(before.Containers, func(c sample.Container) bool {
						return c.CPI == container.CPI
					}))
			}
		}
	}
	return readings
}

func cgroupOf(pod *inventory.Pod, containerID string) cgroup.Path {
	for _, container := range pod.Containers {
		if container.ID == containerID {
			return container.Cgroup
		}
	}
	return ""
}

func hasDiskLimit(in policy.Input, pod *inventory.Pod) bool {
	blocks, _ := podqos.Disk(pod.Annotations)
	if class := in.Class(pod.Info.QoS).BlkIOQOS; *class.Enable {
		blocks = append(blocks, class.Blocks...)
	}
	return slices.ContainsFunc(blocks, func(block slo.BlockCfg) bool {
		limits := []*int64{block.IOCfg.ReadBPS, block.IOCfg.WriteBPS, block.IOCfg.ReadIOPS, block.IOCfg.WriteIOPS}
		return slices.ContainsFunc(limits, func(limit *int64) bool { return limit != nil && *limit > 0 })
	})
}
