package protect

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

// evictor keeps the history that eviction goes by.
type evictor struct {
	roster roster
	memory memoryTrend
	// fences cap the memory of victims that have not gone yet.
	fences map[types.UID]int64
	// cleaning is until when the files of an evicted pod may still be on the disk.
	cleaning time.Time

	cpu         []cpuPoint
	lastCPUTurn time.Time
}

// cpuPoint is in cores.
type cpuPoint struct {
	at                      time.Time
	node, batch, batchLimit float64
}

// step serves one shortage at a time, the most dangerous first, so that no two take victims for one cause.
func (e *evictor) step(in policy.Input, outside Outside, load load, limit float64, antagonists map[types.UID]int, v *Verdict) {
	config := in.SLO.ResourceUsedThresholdWithBE
	all := e.roster.candidates(in, outside)
	span := time.Duration(*config.CPUEvictTimeWindowSeconds) * time.Second
	e.cpu = append(slices.DeleteFunc(e.cpu, func(p cpuPoint) bool { return in.Sample.At.Sub(p.at) > span+span/10 }),
		cpuPoint{at: in.Sample.At, node: in.Sample.Node.CPU.Cores, batch: load.batch, batchLimit: limit})

	shortages := slices.Concat(e.memoryShortages(in, all, v), e.signalShortages(in, outside.Signals, all), allocatableShortages(in, all))
	for _, s := range shortages {
		if v.Evictions = s.choose(all); len(v.Evictions) > 0 {
			return
		}
	}
	// Orders given while others are pending are dropped, and must not start the cooldown.
	if !outside.Pending && in.Sample.At.Sub(e.lastCPUTurn) >= cpuCooldown && in.Sample.At.Sub(e.cpu[0].at) >= span/3 {
		for _, s := range e.cpuShortages(in, all, load.capacity) {
			if v.Evictions = s.choose(all); len(v.Evictions) > 0 {
				e.lastCPUTurn = in.Sample.At
				return
			}
		}
	}
	for _, c := range all {
		if c.pod != nil && antagonists[c.pod.Facts.UID] > 0 && c.batch && !c.leaving && !c.refused && c.terms.Allows(extension.EvictInterference) {
			v.Evictions = append(v.Evictions, Eviction{VictimID: c.VictimID, Pod: c.pod, Policy: extension.EvictInterference,
				Reason: fmt.Sprintf("it was shown %d times to slow a service", antagonists[c.pod.Facts.UID])})
		}
	}
}

func batchOnly(policy extension.EvictionPolicy) func(candidate) extension.EvictionPolicy {
	return func(c candidate) extension.EvictionPolicy {
		if c.batch {
			return policy
		}
		return ""
	}
}

// optedIn takes pods that ask for it, up to a priority. With no priority set it takes none.
func optedIn(policy extension.EvictionPolicy, highest *int32) func(candidate) extension.EvictionPolicy {
	return func(c candidate) extension.EvictionPolicy {
		if c.terms.OptedIn && highest != nil && extension.WithinThreshold(c.pod.Pod, *highest) {
			return policy
		}
		return ""
	}
}

func bySize(s shortage) shortage {
	s.weight = func(c candidate) float64 { return float64(s.frees(c)) }
	return s
}

func (e *evictor) cpuShortages(in policy.Input, all []candidate, capacity float64) (shortages []shortage) {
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
		if mean.batchLimit, latest.batchLimit = float64(lendable.MilliCPU)/1000, float64(lendable.MilliCPU)/1000; !known {
			requested = 0
		}
	} else if ratio := in.Rules.NormalizationRatio; ratio > 0 {
		mean.batchLimit, mean.batch, latest.batchLimit, latest.batch = mean.batchLimit*ratio, mean.batch*ratio, latest.batchLimit*ratio, latest.batch*ratio
	}
	if release := min(unsatisfied(config, mean, requested), unsatisfied(config, latest, requested)); release > 0 {
		shortages = append(shortages, shortage{
			amount: int64(release * 1000), takenBy: batchOnly(extension.EvictBECPU),
			reason: fmt.Sprintf("batch requests %.2f cores and gets %.2f, of which it uses %.2f", requested, mean.batchLimit, mean.batch),
			frees:  func(c candidate) int64 { return c.requested.MilliCPU },
			weight: func(c candidate) float64 { return float64(c.used.MilliCPU) / float64(c.requested.MilliCPU) },
		})
	}

	if threshold := config.CPUEvictThresholdPercent; threshold != nil {
		lower := *threshold - 2
		if config.CPUEvictLowerPercent != nil {
			lower = *config.CPUEvictLowerPercent
		}
		if used := min(mean.node, latest.node); used/capacity*100 >= float64(*threshold) {
			shortages = append(shortages, bySize(shortage{
				amount: int64((used - capacity*float64(lower)/100) * 1000), takenBy: optedIn(extension.EvictCPU, config.EvictEnabledPriorityThreshold),
				reason: fmt.Sprintf("the node's CPU is at %.0f%%, and the threshold is %d%%", used/capacity*100, *threshold),
				frees:  func(c candidate) int64 { return c.used.MilliCPU },
			}))
		}
	}
	return shortages
}

// unsatisfied returns the requested cores that have to go for the rest to reach the upper satisfaction.
func unsatisfied(config *slo.ResourceThresholdStrategy, p cpuPoint, requested float64) float64 {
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

// lendableOf returns what the manager says the node can spare. Allocatable is no guide: it never drops below what pods hold.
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

func allocatableShortages(in policy.Input, all []candidate) (shortages []shortage) {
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
			shortages = append(shortages, bySize(shortage{
				amount: int64(requested - available*float64(*lower)/100), takenBy: optedIn(policy, config.AllocatableEvictPriorityThreshold),
				reason: fmt.Sprintf("pods request %.0f of %s, and the node can lend %.0f", requested, name, available),
				frees:  func(c candidate) int64 { return of(c.requested) },
			}))
		}
	}
	add(extension.EvictMemoryAllocatable, config.MemoryAllocatableEvictThresholdPercent, config.MemoryAllocatableEvictLowerPercent,
		string(extension.BatchMemory), func(a extension.Amount) int64 { return a.Memory })
	add(extension.EvictCPUAllocatable, config.CPUAllocatableEvictThresholdPercent, config.CPUAllocatableEvictLowerPercent,
		string(extension.BatchCPU), func(a extension.Amount) int64 { return a.MilliCPU })
	return shortages
}
