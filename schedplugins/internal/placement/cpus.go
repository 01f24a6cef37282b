package placement

import (
	"cmp"
	"math/bits"
	"slices"

	"headroom.dev/headroom/apis/extension"
)

// candidateCPUs is the free threads (logical CPUs) that a pod may be given, by core, the preferred cores first.
type candidateCPUs struct {
	freeCPUs freeCPUs
	cores    []freeCore
}

type freeCore struct {
	*core
	free uint8 // a bit for each free thread
}

// whole reports whether all of the core's threads are free.
func (c freeCore) whole() bool { return c.free == c.all() }

// candidatesIn gathers the free threads of some zones (NUMA nodes), the emptiest zone first so that the pod spans few.
// It leaves out the cores or zones that have a pod whose extension.CPUExclusivePolicy equals avoid.
func (n *Node) candidatesIn(scope zones, avoid extension.CPUExclusivePolicy) (p candidateCPUs) {
	for i, free := range n.free {
		c := &n.Topology.cores[i]
		avoided := avoid == extension.ExclusivePCPU && n.exclusive[i] ||
			avoid == extension.ExclusiveNUMANode && n.zones[c.zone].exclusive
		if free != 0 && scope.has(c.zone) && !avoided {
			p.cores = append(p.cores, freeCore{c, free})
			p.freeCPUs.count(bits.OnesCount8(free), len(c.cpus))
		}
	}
	if scope.size() > 1 {
		slices.SortStableFunc(p.cores, func(a, b freeCore) int {
			return cmp.Or(cmp.Compare(n.zones[b.zone].freeCPUs.cpus, n.zones[a.zone].freeCPUs.cpus),
				cmp.Compare(a.zone, b.zone))
		})
	}
	return p
}

// take picks count CPUs, of which there must be enough. The policy SpreadByPCPUs takes one thread from each physical
// core in turn. Any other takes whole cores.
func (p candidateCPUs) take(count int, policy extension.CPUBindPolicy) (cpus []int) {
	takeFrom := func(c *freeCore, threads int) {
		for ; threads > 0 && c.free != 0 && len(cpus) < count; threads-- {
			cpus = append(cpus, c.cpus[bits.TrailingZeros8(c.free)])
			c.free &= c.free - 1
		}
	}
	if policy == extension.BindSpreadByPCPUs {
		// Entirely free cores come first: a thread runs faster while its core's other threads are idle.
		p.putFirst(freeCore.whole)
		for len(cpus) < count {
			for i := range p.cores {
				takeFrom(&p.cores[i], 1)
			}
		}
		return cpus
	}

	var sizes [maxThreads + 1]int32
	exact := p.freeCPUs.makeExactly(count, maxThreads, p.freeCPUs.wholeCPUs(), &sizes)
	for i := range p.cores {
		c := &p.cores[i]
		if threads := len(c.cpus); c.whole() && threads <= count-len(cpus) && (!exact || sizes[threads] > 0) {
			sizes[threads]--
			takeFrom(c, threads)
		}
	}
	// The rest comes first from cores that are already partly in use.
	p.putFirst(func(c freeCore) bool { return !c.whole() })
	for i := range p.cores {
		takeFrom(&p.cores[i], maxThreads)
	}
	return cpus
}

func (p candidateCPUs) putFirst(first func(freeCore) bool) {
	slices.SortStableFunc(p.cores, func(a, b freeCore) int { return boolToInt(first(b)) - boolToInt(first(a)) })
}

func boolToInt(b bool) int {
	if b {
		return 1
	}
	return 0
}

// cpuSearch is where to look for a pod's CPUs, and how strictly to apply its bind policy (whole cores, or one thread of
// each) there.
type cpuSearch struct {
	scope      zones
	strictness strictness
}

// takeCPUs takes CPUs by the first search that finds enough. It first runs all the searches on the CPUs that are away
// from pods of the same exclusive policy. The last search must be one that the free CPUs can satisfy.
func (n *Node) takeCPUs(count int, t *resolvedDemand, searches []cpuSearch) []int {
	for _, avoid := range slices.Compact([]extension.CPUExclusivePolicy{t.exclusive, extension.ExclusiveNone}) {
		for _, a := range searches {
			if p := n.candidatesIn(a.scope, avoid); p.freeCPUs.satisfies(count, bindRule{t.bind, a.strictness},
				n.Topology.threadsPerCore) {
				return p.take(count, t.bind)
			}
		}
	}
	return nil
}

// searchOrderAnywhere orders the searches for a pod under no NUMA policy: one NUMA node, one socket, the whole machine.
// near is the zones of its devices, which come first.
func (n *Node) searchOrderAnywhere(t *resolvedDemand, near zones) (searches []cpuSearch) {
	var single []zones
	for z := range n.zones {
		single = append(single, 1<<z)
	}
	single = n.byStrategy(single, t.strategy, near)
	wider := append(n.byStrategy(slices.Clone(n.Topology.sockets), t.strategy, near), n.Topology.allZones())
	try := func(scopes []zones, strictness strictness) {
		for _, scope := range scopes {
			searches = append(searches, cpuSearch{scope, strictness})
		}
	}
	switch {
	case t.required:
		try(slices.Concat(single, wider), strict)
	case t.bind == extension.BindSpreadByPCPUs:
		// Staying on one NUMA node matters more to a pod than having each CPU on a different core.
		try(single, partialCore)
		try(slices.Concat(single, wider), anyCPUs)
	default:
		try(slices.Concat(single, wider), partialCore)
		try(slices.Concat(single, wider), anyCPUs)
	}
	return searches
}

// byStrategy sorts scopes by their free CPUs, then by those of their sockets: fewest first under MostAllocated, and
// otherwise most first. Scopes that overlap near come before all others.
func (n *Node) byStrategy(scopes []zones, strategy extension.AllocateStrategy, near zones) []zones {
	free := func(scope zones) (cpus int) {
		for z := range scope.each {
			cpus += int(n.zones[z].freeCPUs.cpus)
		}
		if strategy == extension.MostAllocated {
			return cpus
		}
		return -cpus
	}
	socket := func(scope zones) int {
		return free(n.Topology.sockets[slices.IndexFunc(n.Topology.sockets, func(s zones) bool { return s&scope != 0 })])
	}
	slices.SortStableFunc(scopes, func(a, b zones) int {
		return cmp.Or(boolToInt(b&near != 0)-boolToInt(a&near != 0), free(a)-free(b), socket(a)-socket(b))
	})
	return scopes
}
