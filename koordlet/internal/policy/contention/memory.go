package contention

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/koordlet/internal/collect/kubelet"
	"headroom.dev/headroom/koordlet/internal/collect/nodepressure"
	"headroom.dev/headroom/koordlet/internal/policy"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

const (
	featureEviction setting.Feature = "Eviction"

	// Memory is critical when free memory is under a reserve, or the services' growth would take it there within
	// criticalHorizon, which is how long a victim takes to exit. The reserve is 5% of allocatable memory within these
	// bounds, on top of the kubelet's eviction threshold.
	criticalHorizon        = 2 * time.Second
	minReserve, maxReserve = 200 << 20, 2 << 30
	// If that would happen within podStatsHorizon, each pod's memory is read, up to four times a second.
	podStatsHorizon = 10 * time.Second
	// memoryCapMargin is how far an evicted pod may still grow while it terminates, on top of a quarter second at the
	// present rate.
	memoryCapMargin = 32 << 20
)

// memoryTrend follows the memory that is still free for pods.
type memoryTrend struct {
	nodepressure.Trend
	// withoutBatch follows what would be free if batch held nothing.
	withoutBatch nodepressure.Trend
	// terminating is what terminating candidates held in the last sample.
	terminating int64
	// hasPodMemory says that each pod's memory was requested for this sample, and so is current.
	hasPodMemory bool
}

// memoryDeficits returns the amounts of memory to free by eviction. It checks three things:
// memoryEvictThresholdPercent; the trend of free memory, on the node or under kubepods' limit, whichever is lower; and
// the working set, which is what the kubelet evicts for.
func (e *evictor) memoryDeficits(in policy.Input, all []candidate, actions *policy.Actions) []deficit {
	s, config := in.Sample, in.SLO.ResourceUsedThresholdWithBE
	if s.Node.Memory == nil || s.MemoryBytes == 0 {
		return nil
	}
	used, capacity := s.Node.Memory.WithoutCache, s.MemoryBytes
	free := capacity - used - in.KubeletConfig.EvictionThreshold(kubelet.SignalMemory, capacity)
	if in.Node != nil && s.AllPods.Memory != nil {
		if allocatable, _ := extension.KubeletAllocatable(in.Node); allocatable.Memory > 0 {
			capacity = allocatable.Memory
			free = min(free, capacity-s.AllPods.Memory.WithoutCache)
		}
	}
	reserve := min(max(capacity/20, minReserve), maxReserve)
	declineRate := e.memory.Observe(s.At, free)
	// Batch's own growth is not extrapolated. It may end at any moment, and once it does reach the reserve, a memory
	// limit stops the victim at once. Nothing stops a service, so batch has to be gone by the time it needs the memory.
	serviceGrowth := min(declineRate, e.memory.withoutBatch.Observe(s.At, free+batchMemory(in)))
	deficitIn := func(span time.Duration, declineRate float64) int64 {
		return reserve - free + int64(declineRate*span.Seconds())
	}

	asBatch := batchOnly(extension.EvictBEMemory)
	asOptedIn := optedIn(extension.EvictMemory, config.EvictEnabledPriorityThreshold)
	need := deficit{
		frees:       func(c candidate) int64 { return c.used.Memory },
		evictableBy: func(c candidate) extension.EvictionPolicy { return cmp.Or(asBatch(c), asOptedIn(c)) },
	}
	if percent := used * 100 / s.MemoryBytes; percent >= *config.MemoryEvictThresholdPercent {
		need.amount = used - s.MemoryBytes/100**config.MemoryEvictLowerPercent
		need.reason = fmt.Sprintf("the node's memory is at %d%%, and the threshold is %d%%",
			percent, *config.MemoryEvictThresholdPercent)
	}
	if shortfall := deficitIn(criticalHorizon, serviceGrowth); shortfall > 0 {
		need.amount, need.urgent = max(need.amount, shortfall), true
		need.reason = fmt.Sprintf("pods have %d MiB of memory left, falling by %.0f MiB/s", free>>20, declineRate/(1<<20))
	}

	anyEvictable := false
	memoryCaps := map[types.UID]int64{}
	for _, c := range all {
		evictionPolicy := need.evictableBy(c)
		anyEvictable = anyEvictable || evictionPolicy != ""
		if c.pod == nil || !c.terminating || evictionPolicy == "" || !c.settings.Allows(evictionPolicy) || c.used.Memory == 0 {
			continue
		}
		// A terminating victim's memory counts as freed, so it is capped at its present usage. If it grows, only it is
		// OOM-killed.
		uid := c.pod.Info.UID
		if memoryCap, ok := e.memoryCaps[uid]; ok && memoryCap >= c.used.Memory {
			memoryCaps[uid] = memoryCap
		} else if ok || (need.urgent && e.memory.hasPodMemory) {
			memoryCaps[uid] = c.used.Memory + memoryCapMargin + int64(declineRate/4)
		}
	}
	e.memoryCaps = memoryCaps

	// Victims are chosen only from a sample that has each pod's current memory.
	current := e.memory.hasPodMemory
	workingSet := workingSetSignal(in)
	actions.RequestPodStats = anyEvictable &&
		(need.amount > 0 || workingSet.Deficit() > 0 || deficitIn(podStatsHorizon, e.memory.LatestDecline) > 0)
	// Sample ahead of schedule to get the first such sample, and while free memory falls by over 1 MiB/s.
	actions.SampleNow = actions.RequestPodStats && (!current || e.memory.LatestDecline > 1<<20)
	e.memory.hasPodMemory = actions.RequestPodStats
	released := e.memory.released(all)
	if !current {
		return nil
	}
	deficits := append([]deficit{bySize(need)}, aheadOfKubelet(workingSet, extension.EvictBEMemory, all,
		func(c candidate) int64 { return c.workingSet })...)
	for i := range deficits {
		deficits[i].amount -= released
	}
	return slices.DeleteFunc(deficits, func(d deficit) bool { return d.amount <= 0 })
}

// released returns what terminating candidates have freed since the last sample. The node and its pods are not read at
// the same instant, so the node's figure may still include it.
func (t *memoryTrend) released(all []candidate) int64 {
	previous := t.terminating
	t.terminating = 0
	for _, c := range all {
		if c.terminating {
			t.terminating += c.used.Memory
		}
	}
	return max(previous-t.terminating, 0)
}

// batchMemory returns the memory of the batch work in kubepods, without page cache.
func batchMemory(in policy.Input) (bytes int64) {
	for _, term := range in.BatchTerms() {
		usage := in.Sample.BestEffort
		if term.Pod != "" {
			usage = podUsage(in.Sample, term.Pod)
		} else if term.HostApp != "" {
			usage = appUsage(in.Sample, term.HostApp)
		}
		if usage.Memory != nil && in.CgroupLayout.Kubepods.Contains(term.Cgroup) {
			bytes += int64(term.Sign) * usage.Memory.WithoutCache
		}
	}
	return bytes
}

func (e *evictor) memoryCapSettings(in policy.Input) (settings []setting.Setting) {
	for uid, memoryCap := range e.memoryCaps {
		pod := in.Pod(uid)
		if pod == nil || pod.Cgroup == "" || (pod.Info.Total.Limit.Memory > 0 && pod.Info.Total.Limit.Memory <= memoryCap) {
			continue
		}
		settings = append(settings, setting.Setting{
			Key: setting.Key{Control: setting.MemoryLimit, Cgroup: pod.Cgroup}, Value: setting.Number(memoryCap),
			RestoreTo: setting.Limit(pod.Info.Total.KubeletValues().MemoryLimit), Feature: featureEviction,
			Reason: "is being evicted while memory is short",
		})
	}
	return settings
}
