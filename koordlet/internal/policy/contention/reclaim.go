package contention

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy"
)

const (
	// reclaimShare is how much of the measured cold (long untouched) memory is reclaimed. The kernel picks the pages by
	// its own LRU lists, and the rest is the margin for that.
	reclaimShare = 0.8
	// stallLimit is the share of time stalled on memory at which reclaim stops. Reclaim slows as stalls approach it.
	stallLimit   = 0.01
	stallBackoff = 5 * time.Minute
	minReclaim   = 256 << 10
	// reclaimInterval is the least time between two rounds of reclaim from one pod. It is longer than a scan for cold
	// memory, which would otherwise still count the pages that the last round reclaimed.
	reclaimInterval = 10 * time.Minute
)

type reclaimer struct{ pods map[types.UID]reclaimState }

type reclaimState struct {
	// A round reclaims a share of one cold reading. It has remaining bytes to go, and never takes the pod's memory
	// under target bytes.
	cold              sample.Cold
	target, remaining int64
	lastReclaim       time.Time
	// memory is the latest reading, and requested the bytes written to memory.reclaim since.
	memory      *sample.Memory
	requested   int64
	pausedUntil time.Time
}

func (r *reclaimer) step(in policy.Input, elapsed time.Duration) (reclaims []policy.Reclaim) {
	config := in.SLO.ResourceUsedThresholdWithBE.ColdReclaim
	if !*config.Enable || !in.Kernel.MemoryReclaim {
		r.pods = nil
		return nil
	}
	next := map[types.UID]reclaimState{}
	for _, pod := range in.RunningPods() {
		measured := in.Sample.Pod(pod.Info.UID)
		qos := extension.ExplicitQoS(pod.Pod)
		// Pods with exclusive CPUs, and system pods, are not worth the risk of a page fault.
		if qos == extension.QoSLSE || qos == extension.QoSLSR || qos == extension.QoSSystem || pod.Info.Unmanaged ||
			measured == nil || measured.Cold == nil || measured.Memory == nil || measured.Pressure.Memory == nil {
			continue
		}
		state := r.pods[pod.Info.UID]
		if state.memory != measured.Memory {
			state.memory, state.requested = measured.Memory, 0
		}
		if state.cold != *measured.Cold && in.Sample.At.Sub(state.lastReclaim) >= reclaimInterval {
			cold := measured.Cold.File
			if in.Kernel.Swap {
				cold += swappable(measured)
			}
			state.cold, state.target = *measured.Cold, measured.Memory.WithCache-int64(reclaimShare*float64(cold))
			state.remaining = measured.Memory.WithCache - state.target
		}
		stall := measured.Pressure.Memory.Some.Share
		if stall >= stallLimit {
			state.pausedUntil = in.Sample.At.Add(stallBackoff)
		}
		rateLimit := float64(*config.MebibytesPerSecond<<20) * min(elapsed, sample.Period).Seconds() * (1 - stall/stallLimit)
		bytes := min(measured.Memory.WithCache-state.requested-state.target, state.remaining, int64(rateLimit))
		if bytes >= minReclaim && in.Sample.At.After(state.pausedUntil) {
			reclaims = append(reclaims, policy.Reclaim{Cgroup: pod.Cgroup, Bytes: bytes})
			state.requested += bytes
			state.remaining -= bytes
			state.lastReclaim = in.Sample.At
		}
		next[pod.Info.UID] = state
	}
	r.pods = next
	return reclaims
}

// swappable returns the cold anonymous memory that a pod's containers may swap. The kubelet lets most swap nothing, and
// memory.reclaim would take whatever they cannot swap from their hot page cache.
func swappable(pod *sample.Pod) (bytes int64) {
	for _, container := range pod.Containers {
		if container.Cold != nil && container.Memory != nil {
			bytes += min(container.Cold.Anon, container.Memory.SwapAvailable)
		}
	}
	return bytes
}
