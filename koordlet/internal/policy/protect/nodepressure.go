package protect

import (
	"time"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/koordlet/internal/collect/kubelet"
	"headroom.dev/headroom/koordlet/internal/collect/nodepressure"
	"headroom.dev/headroom/koordlet/internal/policy"
)

const (
	// The margin of the working set is 2% of the memory that pods have, within these bounds.
	leastMargin, mostMargin = 100 << 20, 1 << 30
	// cleanUpTime is how long the kubelet and the runtime may take to delete the files of a pod that has gone.
	cleanUpTime = 15 * time.Second
)

// workingSetSignal is the nearer of the kubelet's two signals for memory: the machine's, and that of kubepods.
// Both count page cache that has been read twice as used.
func workingSetSignal(in policy.Input) nodepressure.Signal {
	s := in.Sample
	threshold := in.KubeletConfig.EvictionThreshold(kubelet.SignalMemory, s.MemoryBytes)
	room, available := s.MemoryBytes, s.MemoryBytes-s.Node.Memory.WorkingSet
	if in.Node != nil && s.AllPods.Memory != nil {
		// Allocatable has the hard threshold taken off already.
		if allocatable, _ := extension.KubeletAllocatable(in.Node); allocatable.Memory > 0 {
			room = allocatable.Memory
			available = min(available, room+threshold-s.AllPods.Memory.WorkingSet)
		}
	}
	return nodepressure.Signal{Name: kubelet.SignalMemory, Available: available, Threshold: threshold, Margin: min(max(room/50, leastMargin), mostMargin)}
}

// signalShortages are those of disk space, inodes and PIDs.
func (e *evictor) signalShortages(in policy.Input, signals []nodepressure.Signal, all []candidate) (shortages []shortage) {
	cleaning := in.Now.Before(e.cleaning)
	for _, signal := range signals {
		holds := func(c candidate) int64 {
			if c.pod == nil {
				return 0
			}
			return signal.Pods[c.pod.Facts.UID]
		}
		if signal.Name == kubelet.SignalPIDs {
			shortages = append(shortages, beforeKubelet(signal, extension.EvictBEPIDs, all, holds)...)
			continue
		}
		// A victim stops being a candidate before its files are deleted, and another must not be taken for the same bytes.
		for _, c := range all {
			if c.leaving && !c.lingering && holds(c) >= signal.Material() {
				e.cleaning = in.Now.Add(cleanUpTime)
			}
		}
		if !cleaning {
			shortages = append(shortages, beforeKubelet(signal, extension.EvictBEDisk, all, holds)...)
		}
	}
	return shortages
}

// beforeKubelet takes batch while a signal is short, so that the kubelet does not taint the node or evict a service.
// It takes none where batch holds too little to make the difference, as on a disk that is full of images.
func beforeKubelet(signal nodepressure.Signal, policy extension.EvictionPolicy, all []candidate, holds func(candidate) int64) []shortage {
	if signal.Short() <= 0 {
		return nil
	}
	frees := func(c candidate) int64 {
		if held := holds(c); c.batch && held >= signal.Material() {
			return held
		}
		return 0
	}
	var held int64
	for _, c := range all {
		held += frees(c)
	}
	if held < min(signal.Short(), signal.Margin) {
		return nil
	}
	return []shortage{bySize(shortage{amount: signal.Short(), reason: signal.String(), urgent: true, frees: frees, takenBy: batchOnly(policy)})}
}
