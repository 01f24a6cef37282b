package contention

import (
	"time"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/koordlet/internal/collect/kubelet"
	"headroom.dev/headroom/koordlet/internal/collect/nodepressure"
	"headroom.dev/headroom/koordlet/internal/policy"
)

const (
	// The margin above the kubelet's memory.available threshold is 2% of allocatable memory, within these bounds.
	minMargin, maxMargin = 100 << 20, 1 << 30
	// cleanupTimeout is how long the kubelet and the runtime may take to delete the files of a pod that has gone.
	cleanupTimeout = 15 * time.Second
)

// workingSetSignal is the nearer of the kubelet's two signals for memory: the machine's, and that of kubepods. Both
// count page cache on the active list as used.
func workingSetSignal(in policy.Input) nodepressure.Signal {
	s := in.Sample
	threshold := in.KubeletConfig.EvictionThreshold(kubelet.SignalMemory, s.MemoryBytes)
	capacity, available := s.MemoryBytes, s.MemoryBytes-s.Node.Memory.WorkingSet
	if in.Node != nil && s.AllPods.Memory != nil {
		// Allocatable has the hard threshold taken off already.
		if allocatable, _ := extension.KubeletAllocatable(in.Node); allocatable.Memory > 0 {
			capacity = allocatable.Memory
			available = min(available, capacity+threshold-s.AllPods.Memory.WorkingSet)
		}
	}
	return nodepressure.Signal{
		Name: kubelet.SignalMemory, Available: available, Threshold: threshold,
		Margin: min(max(capacity/50, minMargin), maxMargin),
	}
}

// signalDeficits returns the amounts of disk space, inodes and PIDs to free by eviction.
func (e *evictor) signalDeficits(in policy.Input, all []candidate) (deficits []deficit) {
	cleaningUp := in.Now.Before(e.cleanupUntil)
	for _, signal := range in.NodePressure.Signals {
		usageOf := func(c candidate) int64 {
			if c.pod == nil {
				return 0
			}
			return signal.Pods[c.pod.Info.UID]
		}
		if signal.Name == kubelet.SignalPIDs {
			deficits = append(deficits, aheadOfKubelet(signal, extension.EvictBEPIDs, all, usageOf)...)
			continue
		}
		// A victim stops being a candidate before its files are deleted, and another must not be evicted for the same
		// bytes.
		for _, c := range all {
			if c.terminating && !c.tooSlowForUrgent && usageOf(c) >= signal.MinVictimUsage() {
				e.cleanupUntil = in.Now.Add(cleanupTimeout)
			}
		}
		if !cleaningUp {
			deficits = append(deficits, aheadOfKubelet(signal, extension.EvictBEDisk, all, usageOf)...)
		}
	}
	return deficits
}

// aheadOfKubelet turns a signal's deficit into one that evicts batch, so that the kubelet does not taint the node or evict
// a pod that is not batch. It returns none if batch uses too little to make the difference, as on a disk that is full of
// images.
func aheadOfKubelet(
	signal nodepressure.Signal, policy extension.EvictionPolicy, all []candidate, usageOf func(candidate) int64,
) []deficit {
	if signal.Deficit() <= 0 {
		return nil
	}
	frees := func(c candidate) int64 {
		if freeable := usageOf(c); c.batch && freeable >= signal.MinVictimUsage() {
			return freeable
		}
		return 0
	}
	var freeable int64
	for _, c := range all {
		freeable += frees(c)
	}
	if freeable < min(signal.Deficit(), signal.Margin) {
		return nil
	}
	return []deficit{
		bySize(deficit{
			amount: signal.Deficit(), reason: signal.String(), urgent: true, frees: frees, evictableBy: batchOnly(policy),
		}),
	}
}
