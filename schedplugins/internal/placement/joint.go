package placement

import (
	"slices"

	"headroom.dev/headroom/apis/extension"
)

func switchOf(d *device) int   { return d.pcie }
func numaNodeOf(d *device) int { return d.numaID }

// domainsOf lists the domains of some devices, that of the best device first. A domain is a PCIe switch or a NUMA node,
// as by says.
func domainsOf(candidates []candidate, by func(*device) int) (domains []int) {
	for _, c := range candidates {
		if domain := by(c.device); domain != unknown && !slices.Contains(domains, domain) {
			domains = append(domains, domain)
		}
	}
	return domains
}

// inDomain keeps only the request's candidates that are in one domain.
func (n requestOnNode) inDomain(by func(*device) int, domain int) requestOnNode {
	n.candidates = keep(n.candidates, func(c candidate) bool { return by(c.device) == domain })
	return n
}

// bestDomain runs pick in each PCIe switch or NUMA node, and returns the closest choice, then the one with the highest
// scores. On a tie it takes the domain with the fewest free devices, which leaves the others for larger pods.
func bestDomain(
	requests []requestOnNode, by func(*device) int, pick func([]requestOnNode) (choice, bool),
) (best choice, found bool) {
	var bestCost cost
	for _, domain := range domainsOf(requests[0].candidates, by) {
		local := make([]requestOnNode, len(requests))
		for i := range requests {
			local[i] = requests[i].inDomain(by, domain)
		}
		if c, ok := pick(local); ok {
			m := cost{distance: c.distance}
			for _, picked := range c.picks {
				m.negatedScore -= int(picked.score) * maxDevices
			}
			// The scores were multiplied by maxDevices so that this count only breaks ties.
			m.negatedScore += len(local[0].candidates)
			if !found || m.less(bestCost) {
				best, bestCost, found = c, m, true
			}
		}
	}
	return best, found
}

// firstOf tries the ways to pick in order. It adds step to the result's distance for each that failed, so a
// distance is a rank: the lower, the closer together the devices are.
func firstOf(step int, ways ...func() (choice, bool)) (choice, bool) {
	for i, way := range ways {
		if c, found := way(); found {
			c.distance += i * step
			return c, true
		}
	}
	return choice{}, false
}

// closestDevices picks the devices of one type under one switch, else on one NUMA node, else anywhere.
func closestDevices(n requestOnNode) (choice, bool) {
	top := func(requests []requestOnNode) (choice, bool) {
		if len(requests[0].candidates) < n.count {
			return choice{}, false
		}
		return choice{picks: requests[0].candidates[:n.count:n.count]}, true
	}
	requests := []requestOnNode{n}
	return firstOf(1,
		func() (choice, bool) { return bestDomain(requests, switchOf, top) },
		func() (choice, bool) {
			c, found := bestDomain(requests, numaNodeOf, top)
			return c, found && n.inScope(c.picks)
		},
		func() (choice, bool) {
			c, found := top(requests)
			return c, found && n.inScope(c.picks)
		})
}

// inScope reports whether devices lie as close as the request requires.
func (w *deviceRequest) inScope(picks []candidate) bool {
	shared := func(by func(*device) int) bool {
		domain := by(picks[0].device)
		return domain != unknown && !slices.ContainsFunc(picks, func(c candidate) bool { return by(c.device) != domain })
	}
	return w.scope == extension.ScopeNode || len(picks) == 1 || shared(switchOf) ||
		w.scope == extension.ScopeNUMANode && shared(numaNodeOf)
}

// separately picks the devices of each type without regard to where the other types are.
func separately(requests []requestOnNode) (all choice, found bool) {
	for _, n := range requests {
		c, found := closestDevices(n)
		if !found {
			return choice{}, false
		}
		all = choice{append(all.picks, c.picks...), all.distance + c.distance}
	}
	return all, true
}

// together picks several types of device: under one switch; else on one NUMA node; else anywhere. In the last two cases
// it prefers to pair the types under each switch.
func (d *DeviceDemand) together(requests []requestOnNode) (choice, bool) {
	unpaired := func(requests []requestOnNode) (choice, bool) {
		if d.samePCIe {
			return choice{}, false
		}
		return separately(requests)
	}
	const step = 16 // more than the sum of the types' own distances, which are 0 to 2 each
	return firstOf(step,
		func() (choice, bool) { return bestDomain(requests, switchOf, separately) },
		func() (choice, bool) { return bestDomain(requests, numaNodeOf, d.pairedBySwitch) },
		func() (choice, bool) { return bestDomain(requests, numaNodeOf, unpaired) },
		func() (choice, bool) { return d.pairedBySwitch(requests) },
		func() (choice, bool) { return unpaired(requests) })
}

// pairedBySwitch finds the smallest set of two or more switches from which all the devices can be taken, with at
// least one of every type under each.
func (d *DeviceDemand) pairedBySwitch(requests []requestOnNode) (choice, bool) {
	switches := slices.DeleteFunc(domainsOf(requests[0].candidates, switchOf), func(domain int) bool {
		return slices.ContainsFunc(requests, func(n requestOnNode) bool {
			return len(n.inDomain(switchOf, domain).candidates) == 0
		})
	})
	search := switchSearch{free: make([]deviceCounts, len(switches))}
	var wanted deviceCounts
	for kind, request := range requests {
		wanted[kind] = request.count
		for _, c := range request.candidates {
			if i := slices.Index(switches, c.pcie); i >= 0 {
				search.free[i][kind]++
			}
		}
	}
	for size := 2; size <= min(len(switches), requests[0].count); size++ {
		if chosen, found := search.find(len(switches), size, wanted); found {
			for i, index := range chosen {
				chosen[i] = switches[index]
			}
			// If these are too many or too far apart, no other set helps: together has tried each NUMA node already.
			return d.pickUnderEachSwitch(requests, chosen)
		}
	}
	return choice{}, false
}

// pickUnderEachSwitch takes one device of each type under every switch, and the rest from the same switches.
func (d *DeviceDemand) pickUnderEachSwitch(requests []requestOnNode, switches []int) (all choice, found bool) {
	for _, n := range requests {
		var picks, spare []candidate
		for _, c := range n.candidates {
			switch {
			case !slices.Contains(switches, c.pcie):
			case slices.ContainsFunc(picks, func(p candidate) bool { return p.pcie == c.pcie }):
				spare = append(spare, c)
			default:
				picks = append(picks, c)
			}
		}
		missing := n.count - len(picks)
		if missing > len(spare) || missing < 0 && !d.perSwitch {
			return choice{}, false
		}
		picks = append(picks, spare[:max(missing, 0)]...)
		if !n.inScope(picks) {
			return choice{}, false
		}
		all.picks = append(all.picks, picks...)
	}
	return all, true
}
