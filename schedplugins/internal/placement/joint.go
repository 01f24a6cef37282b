package placement

import (
	"slices"

	"headroom.dev/headroom/apis/extension"
)

func switchOf(d *device) int   { return d.pcie }
func numaNodeOf(d *device) int { return d.numaID }

// domainsOf lists the domains of some devices, that of the best device first. A domain is a PCIe switch or a NUMA node,
// as by says.
func domainsOf(fits []candidate, by func(*device) int) (domains []int) {
	for _, c := range fits {
		if domain := by(c.device); domain != unknown && !slices.Contains(domains, domain) {
			domains = append(domains, domain)
		}
	}
	return domains
}

// at narrows a need, which is a request for one type of device with the devices that fit it, to one domain.
func (n need) at(by func(*device) int, domain int) need {
	n.fits = keep(n.fits, func(c candidate) bool { return by(c.device) == domain })
	return n
}

// bestDomain runs pick in each switch or NUMA node. Of equal outcomes it takes the one with the fewest free devices,
// which leaves the untouched ones for larger pods.
func bestDomain(needs []need, by func(*device) int, pick func([]need) (choice, bool)) (best choice, found bool) {
	var bestCost cost
	for _, domain := range domainsOf(needs[0].fits, by) {
		local := make([]need, len(needs))
		for i := range needs {
			local[i] = needs[i].at(by, domain)
		}
		if c, ok := pick(local); ok {
			m := cost{distance: c.distance}
			for _, picked := range c.picks {
				m.negatedScore -= int(picked.score) * maxDevices
			}
			// The scores were multiplied by maxDevices so that this count only breaks ties.
			m.negatedScore += len(local[0].fits)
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
func closestDevices(n need) (choice, bool) {
	top := func(needs []need) (choice, bool) {
		if len(needs[0].fits) < n.count {
			return choice{}, false
		}
		return choice{picks: needs[0].fits[:n.count:n.count]}, true
	}
	needs := []need{n}
	return firstOf(1,
		func() (choice, bool) { return bestDomain(needs, switchOf, top) },
		func() (choice, bool) {
			c, found := bestDomain(needs, numaNodeOf, top)
			return c, found && n.inScope(c.picks)
		},
		func() (choice, bool) {
			c, found := top(needs)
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

func separately(needs []need) (all choice, found bool) {
	for _, n := range needs {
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
func (d *DeviceDemand) together(needs []need) (choice, bool) {
	unpaired := func(needs []need) (choice, bool) {
		if d.samePCIe {
			return choice{}, false
		}
		return separately(needs)
	}
	const step = 16 // more than the sum of the types' own distances, which are 0 to 2 each
	return firstOf(step,
		func() (choice, bool) { return bestDomain(needs, switchOf, separately) },
		func() (choice, bool) { return bestDomain(needs, numaNodeOf, d.pairedBySwitch) },
		func() (choice, bool) { return bestDomain(needs, numaNodeOf, unpaired) },
		func() (choice, bool) { return d.pairedBySwitch(needs) },
		func() (choice, bool) { return unpaired(needs) })
}

// pairedBySwitch finds the smallest set of two or more switches from which all the devices can be taken, with at
// least one of every type under each.
func (d *DeviceDemand) pairedBySwitch(needs []need) (choice, bool) {
	switches := slices.DeleteFunc(domainsOf(needs[0].fits, switchOf), func(domain int) bool {
		return slices.ContainsFunc(needs, func(n need) bool { return len(n.at(switchOf, domain).fits) == 0 })
	})
	// The sets of switches are bit sets, of the type that also serves for NUMA zones.
	switches = switches[:min(len(switches), maxZones)]
	for size := 2; size <= min(len(switches), needs[0].count); size++ {
		for set := range subsets(len(switches), size) {
			var chosen []int
			for i := range zones(set).each {
				chosen = append(chosen, switches[i])
			}
			if c, found := d.pickUnderEachSwitch(needs, chosen); found {
				return c, true
			}
		}
	}
	return choice{}, false
}

// pickUnderEachSwitch takes one device of each type under every switch, and the rest from the same switches.
func (d *DeviceDemand) pickUnderEachSwitch(needs []need, switches []int) (all choice, found bool) {
	for _, n := range needs {
		var picks, spare []candidate
		for _, c := range n.fits {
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
