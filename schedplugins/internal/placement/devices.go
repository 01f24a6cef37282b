package placement

import (
	"cmp"
	"fmt"
	"slices"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/schedplugins/internal/unschedulable"
)

// everywhere is the set of all zones (NUMA nodes).
const everywhere = ^zones(0)

// deviceSearch is the devices of one node that could serve one pod. It is nil if no devices have to be chosen for the
// pod.
type deviceSearch struct {
	node     *Node
	demand   *DeviceDemand
	requests []requestOnNode
}

// requestOnNode is a deviceRequest, with the devices of one node that could serve it.
type requestOnNode struct {
	*deviceRequest
	count int
	// candidates is the devices that have enough free, the highest score first.
	candidates []candidate
}

// candidate is a device that has room for a request. index is its place in Devices.list.
type candidate struct {
	*device
	deviceRequest *deviceRequest
	index         int
	score         int64
}

// choice is the devices chosen for a pod.
type choice struct {
	picks []candidate
	// distance is 0 under one PCIe switch, and grows as the devices lie further apart.
	distance int
}

const reasonDevices = "node(s) had too few free devices"

func (n *Node) searchDevices(t *resolvedDemand) (*deviceSearch, *unschedulable.Reason) {
	switch {
	case !t.HasDevices(), n.Devices == nil && t.vendorOnly:
		return nil, nil
	case n.Devices == nil:
		return nil, unschedulable.Unresolvable("node(s) reported no devices", "it has no Device object")
	case t.prefersPlugin && t.numa == extension.NUMANone && !n.hasAllocatedGPUs():
		return nil, nil
	}
	s := &deviceSearch{node: n, demand: &t.DeviceDemand}
	for i := range t.requests {
		w := &t.requests[i]
		request, matching, unhealthy := requestOnNode{deviceRequest: w, count: w.count}, 0, 0
		for index := range n.Devices.list {
			one, use := &n.Devices.list[index], &n.devices[index]
			switch {
			case one.kind != w.kind || w.selector != nil && !w.selector.Matches(one.labels):
			case !one.healthy:
				unhealthy++
			default:
				matching++
				if _, ok := n.freeFunction(w, index); ok && use.used.plus(w.shareOn(one)).within(one.capacity) {
					request.candidates = append(request.candidates,
						candidate{one, w, index, t.options.DeviceScoring.score(w.kind, one.capacity, use.used.plus(w.each))})
				}
			}
		}
		if matching+unhealthy == 0 && t.vendorOnly {
			return nil, nil // GPUs of a vendor that the node agent (koordlet) does not report
		}
		if w.kind == scheduling.GPU && n.UnknownGPUs {
			// Only the device plugin can avoid those cards, and it cannot avoid any that were allocated here.
			if t.vendorOnly && !n.hasAllocatedGPUs() {
				return nil, nil
			}
			return nil, unschedulable.New("node(s) had GPUs in use that the device plugin chose",
				"it is not known which cards are free; request only whole cards, or keep such pods on other nodes")
		}
		if request.count == 0 {
			request.count = max(matching, 1)
		}
		if len(request.candidates) < request.count {
			rejection := unschedulable.New(reasonDevices,
				"the pod needs %d %v and %d of %d have that free (%d unhealthy)",
				request.count, w, len(request.candidates), matching+unhealthy, unhealthy)
			rejection.Unresolvable = matching < request.count
			return nil, rejection
		}
		slices.SortStableFunc(request.candidates, func(a, b candidate) int { return cmp.Compare(b.score, a.score) })
		s.requests = append(s.requests, request)
	}
	return s, nil
}

func (n *Node) hasAllocatedGPUs() bool {
	for i := range n.devices {
		if n.Devices.list[i].kind == scheduling.GPU && n.devices[i].used != (Share{}) {
			return true
		}
	}
	return false
}

func (w *deviceRequest) String() string {
	text := fmt.Sprintf("%s with %d percent", w.kind, w.each.Percent)
	if w.each.Bytes > 0 {
		text = fmt.Sprintf("%s with %d MiB", w.kind, w.each.Bytes>>20)
	}
	if w.kind == scheduling.GPU {
		text += fmt.Sprintf(" of memory and %d percent of compute", w.each.Core)
	}
	if w.vfSelector != nil {
		text += " and a virtual function"
	}
	return text
}

// freeFunction returns the lowest free SR-IOV virtual function that a request accepts, or nothing if it wants none.
func (n *Node) freeFunction(w *deviceRequest, index int) ([]extension.VirtualFunction, bool) {
	if w.vfSelector == nil {
		return nil, true
	}
	for _, f := range n.Devices.list[index].functions {
		if w.vfSelector.Matches(f.labels) && !slices.Contains(n.devices[index].functions, f.VirtualFunction) {
			return []extension.VirtualFunction{f.VirtualFunction}, true
		}
	}
	return nil, false
}

func (n *Node) sharesOf(c choice) (shares []DeviceShare) {
	for _, pick := range c.picks {
		functions, _ := n.freeFunction(pick.deviceRequest, pick.index)
		shares = append(shares, DeviceShare{pick.kind, pick.minor, pick.id, pick.deviceRequest.shareOn(pick.device), functions})
	}
	slices.SortFunc(shares, func(a, b DeviceShare) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Minor, b.Minor))
	})
	return shares
}

// zoneOf returns the index of a device's NUMA node (zone), or a negative number if it is not known.
func (n *Node) zoneOf(d *device) int {
	if !n.hasTopology() {
		return unknown
	}
	return n.Topology.zoneOf(d.numaID)
}

func (n *Node) zonesOf(c choice) (set zones) {
	for _, pick := range c.picks {
		if z := n.zoneOf(pick.device); z >= 0 {
			set |= 1 << z
		}
	}
	return set
}

// hasNUMAAffinity reports whether any device of a wanted type is known to be on a NUMA node.
func (s *deviceSearch) hasNUMAAffinity() bool {
	return slices.ContainsFunc(s.node.Devices.list, func(d device) bool {
		return s.node.zoneOf(&d) >= 0 &&
			slices.ContainsFunc(s.requests, func(n requestOnNode) bool { return n.kind == d.kind })
	})
}

// inZones keeps the devices in a set of zones, and those whose zone is not known.
func (s *deviceSearch) inZones(candidates []candidate, set zones) []candidate {
	return keep(candidates, func(c candidate) bool {
		z := s.node.zoneOf(c.device)
		return z < 0 || set.has(z)
	})
}

func keep(candidates []candidate, wanted func(candidate) bool) (kept []candidate) {
	for _, c := range candidates {
		if wanted(c) {
			kept = append(kept, c)
		}
	}
	return kept
}

// choose picks the pod's devices within a set of zones, as close together as they can be.
func (s *deviceSearch) choose(set zones) (all choice, found bool) {
	if s == nil {
		return choice{}, true
	}
	requests := slices.Clone(s.requests)
	for i := range requests {
		if set != everywhere {
			requests[i].candidates = s.inZones(requests[i].candidates, set)
		}
	}
	if joint := s.demand.joint; joint > 0 {
		if all, found = s.demand.together(requests[:joint]); !found {
			return choice{}, false
		}
	}
	rest, found := separately(requests[s.demand.joint:])
	return choice{append(all.picks, rest.picks...), all.distance + rest.distance}, found
}

// deviceLayout describes where a node's free devices are, when it is printed.
type deviceLayout struct{ *deviceSearch }

func (s deviceLayout) String() (text string) {
	if s.demand.samePCIe && s.demand.joint > 0 {
		text = "SamePCIe is required; "
	}
	for i, request := range s.requests {
		most := func(by func(*device) int) (count int) {
			for _, domain := range domainsOf(request.candidates, by) {
				count = max(count, len(request.inDomain(by, domain).candidates))
			}
			return count
		}
		if i > 0 {
			text += "; "
		}
		text += fmt.Sprintf("the pod needs %d %s within one %s and %d are free with at most %d under one switch and %d on one NUMA node",
			request.count, request.kind, cmp.Or(request.scope, "node"), len(request.candidates),
			most(switchOf), most(numaNodeOf))
	}
	return text
}
