package protect

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy"
)

const (
	// reclaimShare of what reads cold is taken. The kernel chooses the pages by its own lists, and the rest is the margin for that.
	reclaimShare = 0.8
	// stallLimit is the share of time stalled on memory at which reclaim stops. It slows on the way there.
	stallLimit   = 0.01
	stallBackoff = 5 * time.Minute
	leastReclaim = 256 << 10
	// roundGap outlasts a scan, which would otherwise still count the pages that the last round took.
	roundGap = 10 * time.Minute
)

// Reclaim is an order to push memory out of a pod.
type Reclaim struct {
	Cgroup cgroup.Path
	Bytes  int64
}

type reclaimer struct{ pods map[types.UID]reclaimState }

type reclaimState struct {
	// A round takes left bytes of one cold reading, and never pushes the pod under keep.
	cold       sample.Cold
	keep, left int64
	lastOrder  time.Time
	// memory is the latest reading, and ordered the bytes asked for since.
	memory  *sample.Memory
	ordered int64
	paused  time.Time
}

func (r *reclaimer) step(in policy.Input, swap bool, elapsed time.Duration) (orders []Reclaim) {
	config := in.SLO.ResourceUsedThresholdWithBE.ColdReclaim
	if !*config.Enable || !in.Kernel.MemoryReclaim {
		r.pods = nil
		return nil
	}
	next := map[types.UID]reclaimState{}
	for _, pod := range in.Running() {
		measured := in.Sample.Pod(pod.Facts.UID)
		named := extension.ExplicitQoS(pod.Pod)
		// Pods that pay for their own CPUs, or run the node, are not worth a page fault.
		if named == extension.QoSLSE || named == extension.QoSLSR || named == extension.QoSSystem || pod.Facts.Unmanaged ||
			measured == nil || measured.Cold == nil || measured.Memory == nil || measured.Pressure.Memory == nil {
			continue
		}
		state := r.pods[pod.Facts.UID]
		if state.memory != measured.Memory {
			state.memory, state.ordered = measured.Memory, 0
		}
		if state.cold != *measured.Cold && in.Sample.At.Sub(state.lastOrder) >= roundGap {
			cold := measured.Cold.File
			if swap {
				cold += measured.Cold.Anon
			}
			state.cold, state.keep = *measured.Cold, measured.Memory.WithCache-int64(reclaimShare*float64(cold))
			state.left = measured.Memory.WithCache - state.keep
		}
		stall := measured.Pressure.Memory.Some.Share
		if stall >= stallLimit {
			state.paused = in.Sample.At.Add(stallBackoff)
		}
		pace := float64(*config.MebibytesPerSecond<<20) * min(elapsed, sample.Period).Seconds() * (1 - stall/stallLimit)
		if bytes := min(measured.Memory.WithCache-state.ordered-state.keep, state.left, int64(pace)); bytes >= leastReclaim && in.Sample.At.After(state.paused) {
			orders = append(orders, Reclaim{pod.Cgroup, bytes})
			state.ordered, state.left, state.lastOrder = state.ordered+bytes, state.left-bytes, in.Sample.At
		}
		next[pod.Facts.UID] = state
	}
	r.pods = next
	return orders
}
