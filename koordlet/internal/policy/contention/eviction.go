package contention

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/koordlet/internal/policy"
)

// cpuCooldown lets the effect of an eviction for CPU reach the averages.
const cpuCooldown = 20 * time.Second

// defaultCPUEvictGapPercent is how far under cpuEvictThresholdPercent evictions aim, without cpuEvictLowerPercent.
const defaultCPUEvictGapPercent = 2

// evictor is the history that evictions are decided from. A deficit is an amount of a resource to free, and a victim is
// what is evicted to free it.
type evictor struct {
	cache  candidateCache
	memory memoryTrend
	// memoryCaps are the memory limits of victims that are still terminating.
	memoryCaps map[types.UID]int64
	// cleanupUntil is until when the files of an evicted pod may still be on the disk.
	cleanupUntil time.Time
	shortage     shortage

	cpu             []cpuPoint
	lastCPUEviction time.Time
}

// cpuPoint is in cores.
type cpuPoint struct {
	at                      time.Time
	node, batch, batchLimit float64
}

// step returns the victims of only the most dangerous deficit, so that two deficits with one cause do not both evict.
// antagonists counts how often each batch pod was shown to slow another pod. Requests for samples are set in actions.
func (e *evictor) step(
	in policy.Input, load load, limit float64, antagonists map[types.UID]int, actions *policy.Actions,
) (evictions []policy.Eviction) {
	now, all := in.Sample.At, e.cache.candidates(in)
	window := time.Duration(*in.SLO.ResourceUsedThresholdWithBE.CPUEvictTimeWindowSeconds) * time.Second
	// A tenth more than the window is kept, so that the points span all of it.
	e.cpu = slices.DeleteFunc(e.cpu, func(p cpuPoint) bool { return now.Sub(p.at) > window+window/10 })
	e.cpu = append(e.cpu, cpuPoint{at: now, node: in.Sample.Node.CPU.Cores, batch: load.batch, batchLimit: limit})
	deficits := slices.Concat(e.memoryDeficits(in, all, actions), e.signalDeficits(in, all), allocatableDeficits(in, all))

	// Until the last evictions have had a response, new ones would be for the same deficit. Only an urgent one, for a
	// resource that is about to run out, goes ahead, since it cannot wait for a slow API server to answer an ordinary
	// one.
	for _, d := range deficits {
		if victims := d.selectVictims(all); len(victims) > 0 {
			if in.Evictions.UrgentInFlight || (in.Evictions.InFlight && !d.urgent) {
				return nil
			}
			return victims
		}
	}
	if in.Evictions.InFlight {
		return nil // before the CPU deficits, so that an eviction that is not made starts no cooldown
	}

	// The averages count once they span a third of the window.
	if now.Sub(e.lastCPUEviction) >= cpuCooldown && now.Sub(e.cpu[0].at) >= window/3 {
		for _, d := range e.cpuDeficits(in, all, load.capacity) {
			if victims := d.selectVictims(all); len(victims) > 0 {
				e.lastCPUEviction = now
				return victims
			}
		}
	}
	for _, c := range all {
		evictable := c.batch && !c.terminating && !c.unevictable && c.settings.Allows(extension.EvictInterference)
		if evictable && c.pod != nil && antagonists[c.pod.Info.UID] > 0 {
			evictions = append(evictions, policy.Eviction{
				VictimID: c.VictimID, Pod: c.pod, Policy: extension.EvictInterference,
				Reason: fmt.Sprintf("it was shown %d times to slow a service", antagonists[c.pod.Info.UID]),
			})
		}
	}
	return evictions
}

func batchOnly(policy extension.EvictionPolicy) func(candidate) extension.EvictionPolicy {
	return func(c candidate) extension.EvictionPolicy {
		if c.batch {
			return policy
		}
		return ""
	}
}

// optedIn allows the eviction of pods that opt in, up to a priority. With no priority set it allows none.
func optedIn(policy extension.EvictionPolicy, highest *int32) func(candidate) extension.EvictionPolicy {
	return func(c candidate) extension.EvictionPolicy {
		if c.settings.OptedIn && highest != nil && extension.WithinThreshold(c.pod.Pod, *highest) {
			return policy
		}
		return ""
	}
}

// bySize has the largest candidate evicted first, among those of equal priority.
func bySize(s deficit) deficit {
	s.weight = func(c candidate) float64 { return float64(s.frees(c)) }
	return s
}

func (e *evictor) cpuDeficits(in policy.Input, all []candidate, capacity float64) (deficits []deficit) {
	config := in.SLO.ResourceUsedThresholdWithBE
	var mean cpuPoint
	for _, p := range e.cpu {
		n := float64(len(e.cpu))
		mean.node, mean.batch, mean.batchLimit = mean.node+p.node/n, mean.batch+p.batch/n, mean.batchLimit+p.batchLimit/n
	}
	latest := e.cpu[len(e.cpu)-1]

	var requested float64
	for _, c := range all {
		if c.batch {
			requested += float64(c.requested.MilliCPU) / 1000
		}
	}
	if config.CPUEvictPolicy == slo.EvictByAllocatable {
		lendable, known := lendableOf(in)
		mean.batchLimit = float64(lendable.MilliCPU) / 1000
		latest.batchLimit = mean.batchLimit
		if !known {
			requested = 0
		}
	} else if ratio := in.NodeInfo.NormalizationRatio; ratio > 0 {
		mean.batchLimit, mean.batch = mean.batchLimit*ratio, mean.batch*ratio
		latest.batchLimit, latest.batch = latest.batchLimit*ratio, latest.batch*ratio
	}
	if excess := min(excessRequest(config, mean, requested), excessRequest(config, latest, requested)); excess > 0 {
		deficits = append(deficits, deficit{
			amount: int64(excess * 1000), evictableBy: batchOnly(extension.EvictBECPU),
			reason: fmt.Sprintf("batch requests %.2f cores and gets %.2f, of which it uses %.2f",
				requested, mean.batchLimit, mean.batch),
			frees:  func(c candidate) int64 { return c.requested.MilliCPU },
			weight: func(c candidate) float64 { return float64(c.used.MilliCPU) / float64(c.requested.MilliCPU) },
		})
	}

	if threshold := config.CPUEvictThresholdPercent; threshold != nil {
		lower := *threshold - defaultCPUEvictGapPercent
		if config.CPUEvictLowerPercent != nil {
			lower = *config.CPUEvictLowerPercent
		}
		if used := min(mean.node, latest.node); used/capacity*100 >= float64(*threshold) {
			deficits = append(deficits, bySize(deficit{
				amount:      int64((used - capacity*float64(lower)/100) * 1000),
				evictableBy: optedIn(extension.EvictCPU, config.EvictEnabledPriorityThreshold),
				reason: fmt.Sprintf("the node's CPU is at %.0f%%, and the threshold is %d%%",
					used/capacity*100, *threshold),
				frees: func(c candidate) int64 { return c.used.MilliCPU },
			}))
		}
	}
	return deficits
}

// excessRequest returns the requested cores to evict so that batch's satisfaction, its limit over its requests, reaches
// the upper percentage.
func excessRequest(config *slo.ResourceThresholdStrategy, p cpuPoint, requested float64) float64 {
	lower, upper := config.CPUEvictBESatisfactionLowerPercent, config.CPUEvictBESatisfactionUpperPercent
	if lower == nil || upper == nil || *upper <= 0 || requested == 0 {
		return 0
	}
	busy := p.batch >= p.batchLimit*float64(*config.CPUEvictBEUsageThresholdPercent)/100
	if !busy || p.batchLimit/requested > float64(*lower)/100 {
		return 0
	}
	return requested - p.batchLimit/(float64(*upper)/100)
}

// lendableOf returns the batch resources (such as kubernetes.io/batch-cpu) that koord-manager says the node can spare.
// The node's allocatable would not do: it never drops below the pods' requests.
func lendableOf(in policy.Input) (extension.Amount, bool) {
	if in.Node == nil {
		return extension.Amount{}, false
	}
	lending, _ := extension.ReadLending(in.Node.Annotations)
	if lending == nil {
		return extension.Amount{}, false
	}
	return extension.Batch(lending.Lendable), true
}

func allocatableDeficits(in policy.Input, all []candidate) (deficits []deficit) {
	config := in.SLO.ResourceUsedThresholdWithBE
	add := func(policy extension.EvictionPolicy, threshold, lower *int64, name string, of func(extension.Amount) int64) {
		if threshold == nil || lower == nil {
			return
		}
		lendable, known := lendableOf(in)
		if !known {
			return
		}
		var requested float64
		for _, c := range all {
			if c.pod != nil {
				requested += float64(of(c.requested))
			}
		}
		if available := float64(of(lendable)); requested > available*float64(*threshold)/100 {
			deficits = append(deficits, bySize(deficit{
				amount:      int64(requested - available*float64(*lower)/100),
				evictableBy: optedIn(policy, config.AllocatableEvictPriorityThreshold),
				reason:      fmt.Sprintf("pods request %.0f of %s, and the node can lend %.0f", requested, name, available),
				frees:       func(c candidate) int64 { return of(c.requested) },
			}))
		}
	}
	add(extension.EvictMemoryAllocatable, config.MemoryAllocatableEvictThresholdPercent,
		config.MemoryAllocatableEvictLowerPercent,
		string(extension.BatchMemory), func(a extension.Amount) int64 { return a.Memory })
	add(extension.EvictCPUAllocatable, config.CPUAllocatableEvictThresholdPercent, config.CPUAllocatableEvictLowerPercent,
		string(extension.BatchCPU), func(a extension.Amount) int64 { return a.MilliCPU })
	return deficits
}
