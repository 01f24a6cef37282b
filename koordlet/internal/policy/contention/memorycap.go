package contention

import (
	"cmp"
	"slices"
	"time"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

const (
	featureMemoryCap setting.Feature = "BatchMemoryCap"

	// maxReclaim is the most page cache that one write takes from a cgroup. The write blocks until that is reclaimed.
	maxReclaim = 256 << 20
	// growthTimeout is how long after its unreclaimable memory last rose a cgroup is expected to need more.
	growthTimeout = 10 * time.Second
)

// MemoryCap has the kernel keep batch within the memory that the services' working set leaves. It sets memory.high on
// cgroup v2 and the memory limit on v1, and nothing while batch's own limits are enough. The zero value is ready to use.
type MemoryCap struct {
	serviceCache serviceCache
	cgroups      map[cgroup.Path]memoryCapState
	// whole is the cap on all of batch by the sample of sampledAt, and previousWhole by the one before.
	sampledAt            time.Time
	whole, previousWhole int64
}

type memoryCapState struct {
	// bytes is the cap, or 0 for none.
	bytes         int64
	unreclaimable int64
	growingUntil  time.Time
}

// WithMemoryCap adds a MemoryCap to a policy that sets memory.high for other reasons. The lower value applies.
func WithMemoryCap(decide policy.Policy) policy.Policy {
	var memoryCap MemoryCap
	return func(in policy.Input) policy.Decision {
		d, capped := decide(in), memoryCap.Decide(in)
		d.Settings = lowestMemoryHigh(append(capped.Settings, d.Settings...))
		d.Conditions = append(d.Conditions, capped.Conditions...)
		d.EverySample = d.EverySample || capped.EverySample
		d.SampleNow = d.SampleNow || capped.SampleNow
		return d
	}
}

// Decide is a policy.Policy. It goes by a stale sample too, since an old cap protects better than none.
func (m *MemoryCap) Decide(in policy.Input) (d policy.Decision) {
	if !in.ThresholdsEnabled() {
		*m = MemoryCap{}
		return d
	}
	d.EverySample = true
	if !hasMemory(in.Sample) {
		d.Conditions = []sample.Condition{{
			Type: string(featureMemoryCap), Reason: "Unmeasured", Message: "the memory of the node or of kubepods is not known",
		}}
		return d
	}
	d.Conditions = []sample.Condition{{Type: string(featureMemoryCap), Available: true, Reason: "InForce"}}
	cgroups := memoryCgroupsOf(in)
	spare := m.serviceCache.spare(in, cgroups)
	spare = m.confirmRise(in.Sample.At, cgroups, spare)
	var belowLimits int64
	for i := range cgroups {
		belowLimits = min(belowLimits+cgroups[i].belowLimit(), noLimit)
	}
	if belowLimits <= max(spare.total, 0) {
		m.cgroups = nil
		return d
	}

	// With a deficit, evictions are under way. Until they end batch keeps enough to run, and no cap rises.
	inDeficit := spare.deficit() > 0
	spare.total = max(spare.total, spare.margin/2)
	spare.forCache = max(spare.forCache, spare.margin/2)
	growing := m.observeGrowth(in.Sample.At, cgroups, spare)
	divide := overlappingShares
	if in.NodeInfo.Unified {
		divide = exactShares
	}
	for i, share := range divide(spare, cgroups, growing) {
		c, state := &cgroups[i], m.cgroups[cgroups[i].cgroup]
		previous := state.bytes
		state.bytes = 0
		if share < c.belowLimit() {
			tolerance := min(share, spare.margin) / 4
			if in.NodeInfo.Unified {
				tolerance = share / 4
			}
			state.bytes = followTarget(previous, state.unreclaimable+share, tolerance)
			if inDeficit && previous > 0 {
				state.bytes = min(state.bytes, previous)
			}
			if cache := c.usage.Cache(); cache > maxReclaim && state.bytes < state.unreclaimable+cache-maxReclaim {
				state.bytes = state.unreclaimable + cache - maxReclaim
				d.SampleNow = d.SampleNow || state.bytes != previous
			}
			// A pod that grows may be stalled at its share, so the next one is not left waiting for a whole period.
			d.SampleNow = d.SampleNow || (in.NodeInfo.Unified && growing[i] && state.bytes > previous)
			d.Settings = append(d.Settings, memoryCapSetting(in, c, state.bytes))
		}
		m.cgroups[c.cgroup] = state
	}
	return d
}

// confirmRise lets the cap on all of batch rise only when two samples in a row allow it. Cgroups are read one after
// another, so what batch allocates or frees in between would look like memory that the services have given up.
func (m *MemoryCap) confirmRise(at time.Time, cgroups []memoryCgroup, spare spareMemory) spareMemory {
	whole := spare.total
	for i := range cgroups {
		whole += cgroups[i].usage.Unreclaimable()
	}
	if m.sampledAt.IsZero() {
		m.whole = whole
	}
	if !at.Equal(m.sampledAt) {
		m.sampledAt, m.previousWhole, m.whole = at, m.whole, whole
	}
	spare.total -= max(whole-m.previousWhole, 0)
	spare.forCache = min(spare.forCache, spare.total)
	return spare
}

// observeGrowth returns whether each cgroup's unreclaimable memory has risen lately, and forgets those that are gone.
func (m *MemoryCap) observeGrowth(now time.Time, cgroups []memoryCgroup, spare spareMemory) []bool {
	// The second term is under the smallest share, so that a cgroup which is stalled at its cap counts as growing.
	minGrowth := min(spare.margin/4, spare.forCache/int64(8*len(cgroups)))
	growing, states := make([]bool, len(cgroups)), make(map[cgroup.Path]memoryCapState, len(cgroups))
	for i := range cgroups {
		state, known := m.cgroups[cgroups[i].cgroup]
		unreclaimable := cgroups[i].usage.Unreclaimable()
		if known && unreclaimable-state.unreclaimable > minGrowth {
			state.growingUntil = now.Add(growthTimeout)
		}
		state.unreclaimable = unreclaimable
		growing[i], states[cgroups[i].cgroup] = now.Before(state.growingUntil), state
	}
	m.cgroups = states
	return growing
}

func memoryCapSetting(in policy.Input, c *memoryCgroup, bytes int64) setting.Setting {
	s := setting.Setting{
		Key: setting.Key{Control: setting.MemoryHigh, Cgroup: c.cgroup}, Value: setting.Number(bytes),
		Feature: featureMemoryCap, Reason: "is kept out of the services' working set", ChangesOften: true, Transient: true,
	}
	if !in.NodeInfo.Unified {
		s.Control, s.RestoreTo = setting.MemoryLimit, c.restoreTo
	}
	return s
}

// followTarget returns a cap that is at most target, and within tolerance of it. It keeps the previous one if it can, so
// that a small change costs no write.
func followTarget(previous, target, tolerance int64) int64 {
	if previous <= target && previous >= target-tolerance {
		return previous
	}
	return target - tolerance/2
}

// cacheDemand is twice the page cache that a cgroup has, so that one which has filled its share is given more.
func cacheDemand(c *memoryCgroup) int64 { return min(2*c.usage.Cache(), c.belowLimit()) }

// exactShares divides the spare memory for cgroup v2, where a cgroup that reaches its share waits and loses nothing.
// The shares add up to no more than there is.
func exactShares(spare spareMemory, cgroups []memoryCgroup, growing []bool) []int64 {
	shares := make([]int64, len(cgroups))
	give := func(amount int64, demandOf func(i int) int64) (left int64) {
		demands := make([]int64, len(cgroups))
		for i := range cgroups {
			demands[i] = min(demandOf(i), cgroups[i].belowLimit()-shares[i])
		}
		for i, share := range fairShares(amount, demands) {
			shares[i] += share
			amount -= share
		}
		return amount
	}
	evenly := func(int) int64 { return noLimit }
	toGrowing := func(i int) int64 {
		if growing[i] {
			return noLimit
		}
		return 0
	}
	// Half goes to all alike, so that each can start to grow, and the rest first to those that use it.
	left := spare.forCache/2 + give(spare.forCache/2, evenly)
	left = give(left, func(i int) int64 { return max(cacheDemand(&cgroups[i]), toGrowing(i)) })
	give(left, evenly)
	give(spare.total-spare.forCache, toGrowing)
	return shares
}

// overlappingShares divides the spare memory for cgroup v1, where a cgroup that reaches its share with no page cache to
// drop is OOM-killed. So each may take all of it, except one that is filling it with page cache.
func overlappingShares(spare spareMemory, cgroups []memoryCgroup, growing []bool) []int64 {
	demands := make([]int64, len(cgroups))
	for i := range cgroups {
		demands[i] = cacheDemand(&cgroups[i])
	}
	shares := fairShares(spare.forCache, demands)
	for i := range shares {
		if growing[i] || shares[i] == demands[i] {
			shares[i] = spare.total
		}
	}
	return shares
}

// fairShares divides an amount by max-min fairness: in equal parts, except that nobody gets more than its demand.
func fairShares(amount int64, demands []int64) []int64 {
	order := make([]int, len(demands))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(demands[a], demands[b]) })
	shares := make([]int64, len(demands))
	for served, i := range order {
		shares[i] = min(demands[i], amount/int64(len(order)-served))
		amount -= shares[i]
	}
	return shares
}
