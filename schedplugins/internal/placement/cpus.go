package placement

import (
	"cmp"
	"math/bits"
	"slices"

	"headroom.dev/headroom/apis/extension"
)

// pool is some free threads, in the order of their cores' preference.
type pool struct {
	stock stock
	cores []freeCore
}

type freeCore struct {
	*core
	free uint8
}

func (c freeCore) whole() bool { return c.free == c.all() }

// poolOf gathers the free threads of some zones, the emptiest zone first so that few are touched.
// It leaves out what is held by pods of the exclusive policy avoid.
func (n *Node) poolOf(scope zones, avoid extension.CPUExclusivePolicy) (p pool) {
	for i, free := range n.free {
		c := &n.Topology.cores[i]
		avoided := avoid == extension.ExclusivePCPU && n.apart[i] || avoid == extension.ExclusiveNUMANode && n.zones[c.zone].apart
		if free != 0 && scope.has(c.zone) && !avoided {
			p.cores = append(p.cores, freeCore{c, free})
			p.stock.count(bits.OnesCount8(free), len(c.cpus))
		}
	}
	if scope.size() > 1 {
		slices.SortStableFunc(p.cores, func(a, b freeCore) int {
			return cmp.Or(cmp.Compare(n.zones[b.zone].stock.cpus, n.zones[a.zone].stock.cpus), cmp.Compare(a.zone, b.zone))
		})
	}
	return p
}

// take names that many CPUs, which the pool must offer.
func (p pool) take(count int, policy extension.CPUBindPolicy) (cpus []int) {
	draw := func(c *freeCore, threads int) {
		for ; threads > 0 && c.free != 0 && len(cpus) < count; threads-- {
			cpus = append(cpus, c.cpus[bits.TrailingZeros8(c.free)])
			c.free &= c.free - 1
		}
	}
	if policy == extension.BindSpreadByPCPUs {
		// An idle sibling is worth more than the order of the cores.
		p.putFirst(freeCore.whole)
		for len(cpus) < count {
			for i := range p.cores {
				draw(&p.cores[i], 1)
			}
		}
		return cpus
	}

	var sizes [maxThreads + 1]int32
	exact := p.stock.makeExactly(count, maxThreads, p.stock.wholeCPUs(), &sizes)
	for i := range p.cores {
		c := &p.cores[i]
		if threads := len(c.cpus); c.whole() && threads <= count-len(cpus) && (!exact || sizes[threads] > 0) {
			sizes[threads]--
			draw(c, threads)
		}
	}
	// What is left over comes from cores that are already split.
	p.putFirst(func(c freeCore) bool { return !c.whole() })
	for i := range p.cores {
		draw(&p.cores[i], maxThreads)
	}
	return cpus
}

func (p pool) putFirst(first func(freeCore) bool) {
	slices.SortStableFunc(p.cores, func(a, b freeCore) int { return rank(first(b)) - rank(first(a)) })
}

func rank(b bool) int {
	if b {
		return 1
	}
	return 0
}

// attempt is one way to try for a pod's CPUs.
type attempt struct {
	scope  zones
	rigour rigour
}

// takeCPUs takes the first attempt that works, trying them all apart from pods of the same
// exclusive policy before any beside them. The last attempt must be one that the stock offers.
func (n *Node) takeCPUs(count int, t *terms, attempts []attempt) []int {
	for _, avoid := range slices.Compact([]extension.CPUExclusivePolicy{t.exclusive, extension.ExclusiveNone}) {
		for _, a := range attempts {
			if p := n.poolOf(a.scope, avoid); p.stock.offers(count, binding{t.bind, a.rigour}, n.Topology.widest) {
				return p.take(count, t.bind)
			}
		}
	}
	return nil
}

// attemptsAnywhere orders the places for a pod under no NUMA policy: one NUMA node, one socket,
// the machine. near is where its devices are, and comes first.
func (n *Node) attemptsAnywhere(t *terms, near zones) (attempts []attempt) {
	var single []zones
	for z := range n.zones {
		single = append(single, 1<<z)
	}
	single = n.byStrategy(single, t.strategy, near)
	wider := append(n.byStrategy(slices.Clone(n.Topology.sockets), t.strategy, near), n.Topology.allZones())
	try := func(scopes []zones, rigour rigour) {
		for _, scope := range scopes {
			attempts = append(attempts, attempt{scope, rigour})
		}
	}
	switch {
	case t.required:
		try(slices.Concat(single, wider), exactly)
	case t.bind == extension.BindSpreadByPCPUs:
		// Memory next to its CPUs is worth more to a pod than cores to itself.
		try(single, nearly)
		try(slices.Concat(single, wider), loosely)
	default:
		try(slices.Concat(single, wider), nearly)
		try(slices.Concat(single, wider), loosely)
	}
	return attempts
}

// byStrategy sorts scopes by their free CPUs, then by those of their sockets.
func (n *Node) byStrategy(scopes []zones, strategy extension.AllocateStrategy, near zones) []zones {
	free := func(scope zones) (cpus int) {
		for z := range scope.each {
			cpus += int(n.zones[z].stock.cpus)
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
		return cmp.Or(rank(b&near != 0)-rank(a&near != 0), free(a)-free(b), socket(a)-socket(b))
	})
	return scopes
}
