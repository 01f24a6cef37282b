package placement

import (
	"cmp"
	"fmt"
	"iter"
	"math/bits"
	"slices"
	"strings"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/unschedulable"
)

// maxForAllSubsets is the most NUMA nodes of which every subset is tried.
const maxForAllSubsets = 12

// subsets yields the sets of size things out of total, as bits. Beyond maxForAllSubsets things it yields only sets of
// consecutive ones, so that one node cannot stall the scheduler.
func subsets(total, size int) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		set := uint64(1)<<size - 1
		if total > maxForAllSubsets {
			for shift := 0; shift+size <= total && yield(set<<shift); shift++ {
			}
			return
		}
		for set < 1<<total && yield(set) {
			// The next larger number with as many bits.
			carried := set + set&-set
			set = carried | (set^carried)>>(bits.TrailingZeros64(set)+2)
		}
	}
}

// reportedPart leaves out the resources that the node does not report for its zones (NUMA nodes).
func (n *Node) reportedPart(request Amounts) Amounts {
	for r := range request {
		if !n.Topology.reported[r] {
			request[r] = 0
		}
	}
	return request
}

// cost ranks the sets of zones of one size. Its fields are in order of importance, and less is better. They are: how
// far apart the devices lie, how far a preferred CPU bind policy was relaxed, how many zones have a pod that this one
// would rather avoid, and the score.
type cost struct{ distance, relaxedSteps, exclusivityConflicts, negatedScore int }

func (m cost) less(o cost) bool {
	return cmp.Or(m.distance-o.distance, m.relaxedSteps-o.relaxedSteps, m.exclusivityConflicts-o.exclusivityConflicts,
		m.negatedScore-o.negatedScore) < 0
}

// align finds the best of the smallest sets of NUMA nodes that fit the whole pod.
func (n *Node) align(t *resolvedDemand, search *deviceSearch) (best plan, found bool) {
	var bestCost cost
	for width, limit := 1, n.maxZonesSpanned(t, search); width <= limit && !found; width++ {
		for set := range subsets(len(n.zones), width) {
			if p, m, ok := n.try(t, search, zones(set)); ok && (!found || m.less(bestCost)) {
				best, bestCost, found = p, m, true
			}
		}
	}
	return best, found
}

// maxZonesSpanned is how many NUMA nodes the pod's NUMA policy lets it span. Restricted allows no more than the pod's
// devices would need on an empty machine, as in the kubelet. So freeing something never makes a pod stop fitting.
func (n *Node) maxZonesSpanned(t *resolvedDemand, search *deviceSearch) int {
	if t.numa == extension.NUMASingleNode {
		return 1
	}
	if t.numa == extension.NUMARestricted && search != nil && !t.options.DevicesAnywhere && search.hasNUMAAffinity() {
		empty, _ := NewNode(n.Machine, nil).searchDevices(t)
		for width := 1; width < len(n.zones); width++ {
			for set := range subsets(len(n.zones), width) {
				if _, found := empty.choose(zones(set)); found {
					return width
				}
			}
		}
	}
	return len(n.zones)
}

// try reports whether the whole pod fits on a set of zones, and how well.
func (n *Node) try(t *resolvedDemand, search *deviceSearch, set zones) (p plan, m cost, ok bool) {
	if set&^n.allowed != 0 {
		return p, m, false
	}
	var capacity, used, room Amounts
	for z := range set.each {
		others := n.zones[z].occupants[boolToInt(set.size() == 1)]
		if others.required || others.present && t.NUMA.SingleNUMANodeExclusive == extension.Required {
			return p, m, false
		}
		if others.present && t.NUMA.SingleNUMANodeExclusive == extension.Preferred ||
			n.zones[z].exclusive && t.exclusive == extension.ExclusiveNUMANode {
			m.exclusivityConflicts++
		}
		zoneCapacity, zoneUsed := n.capacity(z), n.used(z)
		for r := range room {
			capacity[r] += zoneCapacity[r]
			used[r] += zoneUsed[r]
			room[r] += max(zoneCapacity[r]-zoneUsed[r], 0)
		}
	}
	request := n.reportedPart(t.Request)
	if t.cpus > 0 {
		request[CPU] = 0
	}
	for r := range request {
		if request[r] > room[r] {
			return p, m, false
		}
	}
	p.zones = set
	if t.cpus > 0 {
		request[CPU] = n.Policy.cpuRatio.ofCPUs(t.cpus)
		p.counts, m.relaxedSteps = n.spreadCPUs(t, set)
		if p.counts == nil {
			return p, m, false
		}
	}
	if t.options.DevicesAnywhere {
		set = everywhere
	}
	if p.devices, ok = search.choose(set); ok {
		m.distance = p.devices.distance
		m.negatedScore = -int(Scoring{t.strategy, t.options.NUMAScoring.Weights}.score(&capacity, &used, &request))
	}
	return p, m, ok
}

// spreadCPUs returns how many of the pod's exclusive CPUs go in each zone of a set, or nil if they do not fit. relaxed
// counts the levels of strictness by which a preferred bind policy was relaxed.
func (n *Node) spreadCPUs(t *resolvedDemand, set zones) (counts []int, relaxed int) {
	counts = make([]int, len(n.zones))
	for strictness := strict; strictness >= anyCPUs && (strictness == strict || !t.required); strictness-- {
		division := division{node: n, bindRule: bindRule{t.bind, strictness}, counts: counts}
		if division.divide(set, t.cpus) {
			return counts, int(strict - strictness)
		}
	}
	return nil, 0
}

// division is a search for the most even split of a pod's exclusive CPUs that every zone can satisfy.
type division struct {
	node     *Node
	bindRule bindRule
	counts   []int           // the result: CPUs by zone
	failed   map[[2]int]bool // the pairs of a zone and a number of CPUs still to place that have no solution
}

// available is the CPUs of a zone that are free, and not needed for the requests of its pods without exclusive CPUs.
func (d *division) available(z int) int {
	n := d.node
	cpus := int(n.zones[z].freeCPUs.cpus)
	room := n.Policy.cpuRatio.of(n.Topology.allocatable[z][CPU]) - n.zones[z].requested[CPU]
	for cpus > 0 && n.Policy.cpuRatio.ofCPUs(n.zones[z].exclusiveCPUs+cpus) > room {
		cpus--
	}
	return cpus
}

func (d *division) divide(set zones, cpus int) bool {
	z, rest := bits.TrailingZeros64(uint64(set)), set&(set-1)
	low, high := cpus, min(cpus, d.available(z))
	for other := range rest.each {
		low -= d.available(other)
	}
	low = max(low, 0)
	if low > high || d.failed[[2]int{z, cpus}] {
		return false
	}
	even := min(max((cpus+set.size()-1)/set.size(), low), high)
	for step := 0; step <= 2*(high-low); step++ {
		count := even + (step+1)/2*(step%2*2-1) // even, one more, one less, two more...
		if count >= low && count <= high && d.node.zones[z].freeCPUs.satisfies(count, d.bindRule,
			d.node.Topology.threadsPerCore) && (rest == 0 || d.divide(rest, cpus-count)) {
			d.counts[z] = count
			return true
		}
	}
	if rest != 0 {
		if d.failed == nil {
			d.failed = map[[2]int]bool{}
		}
		d.failed[[2]int{z, cpus}] = true
	}
	return false
}

// split divides the request over the plan's zones, as evenly as their room allows.
func (n *Node) split(t *resolvedDemand, p plan) []NUMAShare {
	var shares []NUMAShare
	var rooms []Amounts
	var order []int
	for z := range p.zones.each {
		order = append(order, len(shares))
		shares, rooms = append(shares, NUMAShare{NodeID: n.Topology.numaIDs[z]}), append(rooms, n.room(z))
		if t.cpus > 0 {
			shares[len(shares)-1].Amounts[CPU] = int64(p.counts[z]) * 1000
		}
	}
	for r, left := range t.Request {
		if Resource(r) == CPU && t.cpus > 0 {
			continue
		}
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(rooms[a][r], rooms[b][r]) })
		for done, i := range order {
			share := left / int64(len(order)-done)
			if n.Topology.reported[r] {
				share = min(share, rooms[i][r])
			}
			shares[i].Amounts[r] = share
			left -= share
		}
	}
	return shares
}

func (n *Node) alignmentRejection(t *resolvedDemand) *unschedulable.Reason {
	reject := unschedulable.New
	if t.byKubelet {
		reject = unschedulable.Unresolvable
	}
	return reject("node(s) had no NUMA nodes that hold the whole pod", "under %s it needs %v", t.numa, shortfall{n, *t})
}

// shortfall prints what a pod needs, and what each zone has left.
type shortfall struct {
	node           *Node
	resolvedDemand resolvedDemand
}

func (s shortfall) String() string {
	n, t := s.node, &s.resolvedDemand
	request := n.reportedPart(t.Request)
	search, _ := n.searchDevices(t)
	describe := func(amounts Amounts, devices func(*requestOnNode) int) string {
		var parts []string
		for r := range resourceCount {
			quantity := r.Quantity(amounts[r])
			if request[r] > 0 {
				parts = append(parts, fmt.Sprintf("%s=%s", r.Name(), &quantity))
			}
		}
		for i := 0; search != nil && i < len(search.requests); i++ {
			parts = append(parts, fmt.Sprintf("%s=%d", search.requests[i].kind, devices(&search.requests[i])))
		}
		return strings.Join(parts, " ")
	}
	text := describe(request, func(r *requestOnNode) int { return r.count })
	// Four zones are enough to show why, and keep the pod's event short.
	for z := range min(len(n.zones), 4) {
		text += fmt.Sprintf("; NUMA node %d has %s", n.Topology.numaIDs[z],
			describe(n.room(z), func(r *requestOnNode) int { return len(search.inZones(r.candidates, 1<<z)) }))
		if t.required {
			text += fmt.Sprintf(" with %d CPUs in whole cores and %d cores in all",
				n.zones[z].freeCPUs.wholeCPUs(), n.zones[z].freeCPUs.cores)
		}
		for spans, occupant := range n.zones[z].occupants {
			if occupant.required || occupant.present && t.NUMA.SingleNUMANodeExclusive == extension.Required {
				text += [...]string{" and is kept for single-NUMA pods", " and is kept for multi-NUMA pods"}[spans]
			}
		}
	}
	return text
}
