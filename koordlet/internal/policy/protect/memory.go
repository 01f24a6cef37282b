package protect

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/koordlet/internal/collect/kubelet"
	"headroom.dev/headroom/koordlet/internal/policy"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

const (
	featureEviction setting.Feature = "Eviction"

	// Memory is critical when what is free would, at the present rate, be under a reserve within horizon.
	// The reserve is a twentieth of the pods' memory within these bounds, above the kubelet's threshold.
	horizon                   = 2 * time.Second
	leastReserve, mostReserve = 200 << 20, 2 << 30
	// watchHorizon is how far ahead a fall has each pod's memory read, four times a second.
	watchHorizon = 10 * time.Second
	fenceMargin  = 32 << 20
)

// memoryTrend follows the memory that pods can still take.
type memoryTrend struct {
	at   time.Time
	free int64
	// falls are the last two rates in bytes per second. The lower counts, so that one large allocation is no trend.
	falls [2]float64
	// watched says that the sample has each pod's memory as of now.
	watched bool
}

func (t *memoryTrend) observe(at time.Time, free int64) (fall float64) {
	if !t.at.IsZero() {
		t.falls = [2]float64{t.falls[1], max(float64(t.free-free)/at.Sub(t.at).Seconds(), 0)}
	}
	t.at, t.free = at, free
	return min(t.falls[0], t.falls[1])
}

// memoryShortages goes by the threshold, by the trend of whichever ends first, the machine's memory
// or kubepods' limit, and by the working set, which is what the kubelet evicts for.
func (e *evictor) memoryShortages(in policy.Input, all []candidate, v *Verdict) []shortage {
	s, config := in.Sample, in.SLO.ResourceUsedThresholdWithBE
	if s.Node.Memory == nil || s.MemoryBytes == 0 {
		return nil
	}
	used, room := s.Node.Memory.WithoutCache, s.MemoryBytes
	free := room - used - in.KubeletConfig.EvictionThreshold(kubelet.SignalMemory, room)
	if in.Node != nil && s.AllPods.Memory != nil {
		if allocatable, _ := extension.KubeletAllocatable(in.Node); allocatable.Memory > 0 {
			room = allocatable.Memory
			free = min(free, room-s.AllPods.Memory.WithoutCache)
		}
	}
	reserve := min(max(room/20, leastReserve), mostReserve)
	fall := e.memory.observe(s.At, free)
	shortIn := func(span time.Duration, fall float64) int64 { return reserve - free + int64(fall*span.Seconds()) }

	need := shortage{frees: func(c candidate) int64 { return c.used.Memory }, takenBy: func(c candidate) extension.EvictionPolicy {
		return cmp.Or(batchOnly(extension.EvictBEMemory)(c), optedIn(extension.EvictMemory, config.EvictEnabledPriorityThreshold)(c))
	}}
	if percent := used * 100 / s.MemoryBytes; percent >= *config.MemoryEvictThresholdPercent {
		need.amount = used - s.MemoryBytes/100**config.MemoryEvictLowerPercent
		need.reason = fmt.Sprintf("the node's memory is at %d%%, and the threshold is %d%%", percent, *config.MemoryEvictThresholdPercent)
	}
	if short := shortIn(horizon, fall); short > 0 {
		need.amount, need.urgent = max(need.amount, short), true
		need.reason = fmt.Sprintf("pods have %d MiB of memory left, falling by %.0f MiB/s", free>>20, fall/(1<<20))
	}

	takeable := false
	fences := map[types.UID]int64{}
	for _, c := range all {
		takeable = takeable || need.takenBy(c) != ""
		if c.pod == nil || !c.leaving || need.takenBy(c) == "" || !c.terms.Allows(need.takenBy(c)) || c.used.Memory == 0 {
			continue
		}
		// What a victim holds counts as free, so it must take no more. If it tries, only it is OOM-killed.
		uid := c.pod.Facts.UID
		if fence, ok := e.fences[uid]; ok && fence >= c.used.Memory {
			fences[uid] = fence
		} else if ok || (need.urgent && e.memory.watched) {
			fences[uid] = c.used.Memory + fenceMargin + int64(fall/4)
		}
	}
	e.fences = fences

	current := e.memory.watched
	workingSet := workingSetSignal(in)
	v.NeedsMemory = takeable && (need.amount > 0 || workingSet.Short() > 0 || shortIn(watchHorizon, e.memory.falls[1]) > 0)
	v.Soon = v.NeedsMemory && (!current || e.memory.falls[1] > 1<<20)
	e.memory.watched = v.NeedsMemory
	if !current {
		return nil
	}
	var shortages []shortage
	if need.amount > 0 {
		shortages = append(shortages, bySize(need))
	}
	return append(shortages, beforeKubelet(workingSet, extension.EvictBEMemory, all, func(c candidate) int64 { return c.workingSet })...)
}

func (e *evictor) fenceSettings(in policy.Input) (settings []setting.Setting) {
	for uid, fence := range e.fences {
		pod := in.Pod(uid)
		if pod == nil || pod.Cgroup == "" || (pod.Facts.Total.Limit.Memory > 0 && pod.Facts.Total.Limit.Memory <= fence) {
			continue
		}
		settings = append(settings, setting.Setting{
			Key: setting.Key{Control: setting.MemoryLimit, Cgroup: pod.Cgroup}, Value: setting.Number(fence),
			Native: setting.Limit(pod.Facts.Total.Kubernetes().MemoryLimit), Feature: featureEviction, Reason: "is being evicted while memory is short",
		})
	}
	return settings
}
