package contention

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/podqos"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy"
)

// symptom is a way in which contention shows.
type symptom string

const (
	kindCPU    symptom = "CPU wait"
	kindMemory symptom = "memory stall"
	kindIO     symptom = "I/O stall"
	kindCPI    symptom = "CPI"

	// harmfulFactor times the node's budget is the delay from which one batch pod may be singled out. Under that, the
	// pressure controller is enough. A pod's own budget does not count here, or its author could have batch evicted.
	harmfulFactor = 2
)

// signal identifies one symptom of one service's pod. Only CPI (cycles per instruction) is per container.
type signal struct {
	pod       types.UID
	container string
	symptom   symptom
}

type reading struct {
	signal
	// delay is the share of time that batch adds, and budget the share that it may add. Both are 0 for CPI.
	delay, budget float64
	// observed is what the interference detector watches. In place of an estimated delay it is the pod's pressure, since
	// the estimate falls whenever batch is throttled, whatever the cause.
	observed float64
	// harmful says that the detector may look for an antagonist.
	harmful bool
	// fresh is false for a value that is carried over from an earlier sample.
	fresh bool
}

// readingsOf returns the symptoms of each service that less CPU for batch can relieve, which I/O stalls are not.
func readingsOf(in policy.Input, previous *sample.Sample) (readings []reading) {
	for _, pod := range in.Pods {
		current := in.Sample.Pod(pod.Info.UID)
		if isBatch(pod) || current == nil {
			continue
		}
		before := &sample.Pod{}
		if previous != nil && previous.Pod(current.UID) != nil {
			before = previous.Pod(current.UID)
		}
		addDelay := func(s symptom, delay *sample.Delay, stall, stallBefore *sample.Stall) {
			if delay == nil {
				return
			}
			r := reading{
				signal: signal{pod: current.UID, symptom: s}, delay: delay.Share, budget: budgetOf(in, pod, s),
				observed: delay.Share, harmful: delay.Share > harmfulFactor*budgetFrom(in, nil, s), fresh: true,
			}
			if !delay.Traced && stall != nil {
				r.observed = stall.Some.Share
				r.fresh = stall != stallBefore
			}
			readings = append(readings, r)
		}
		addDelay(kindCPU, current.BatchDelay.CPU, current.Pressure.CPU, before.Pressure.CPU)
		addDelay(kindMemory, current.BatchDelay.Memory, current.Pressure.Memory, before.Pressure.Memory)
		for _, container := range current.Containers {
			if container.CPI == nil {
				continue
			}
			carriedOver := slices.ContainsFunc(before.Containers, func(c sample.Container) bool { return c.CPI == container.CPI })
			readings = append(readings, reading{
				signal:   signal{pod: current.UID, container: container.Name, symptom: kindCPI},
				observed: container.CPI.Ratio(), harmful: true, fresh: !carriedOver,
			})
		}
	}
	return readings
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
