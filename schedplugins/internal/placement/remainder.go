package placement

import (
	"slices"

	"headroom.dev/headroom/apis/extension"
)

// Subtract returns what is left of a Reservation's allocation after others, the allocations of the pods that use the
// Reservation. What those pods were given elsewhere on the node is subtracted too, so that the result is no more than
// left: the amounts that the Reservation still has.
func (a *Allocation) Subtract(others []*Allocation, left Amounts) Allocation {
	rest := *a
	rest.CPUs, rest.NUMA, rest.Devices = slices.Clone(a.CPUs), slices.Clone(a.NUMA), slices.Clone(a.Devices)
	var elsewhere []DeviceShare
	for _, other := range others {
		rest.CPUs = slices.DeleteFunc(rest.CPUs, func(cpu int) bool { return slices.Contains(other.CPUs, cpu) })
		for _, share := range other.NUMA {
			if i := slices.IndexFunc(rest.NUMA, func(s NUMAShare) bool { return s.NodeID == share.NodeID }); i >= 0 {
				for r, amount := range share.Amounts {
					rest.NUMA[i].Amounts[r] = max(rest.NUMA[i].Amounts[r]-amount, 0)
				}
			}
		}
		for _, share := range other.Devices {
			if i := slices.IndexFunc(rest.Devices,
				func(s DeviceShare) bool { return s.Type == share.Type && s.Minor == share.Minor }); i >= 0 {
				rest.Devices[i].cancelOut(&share)
			}
			elsewhere = append(elsewhere, share)
		}
	}
	for _, share := range elsewhere {
		for i := range slices.Backward(rest.Devices) {
			if rest.Devices[i].Type == share.Type {
				rest.Devices[i].cancelOut(&share)
			}
		}
	}
	rest.CPUs = rest.CPUs[:min(int64(len(rest.CPUs)), left[CPU]/1000)]
	for i := range rest.NUMA {
		for r, amount := range rest.NUMA[i].Amounts {
			rest.NUMA[i].Amounts[r] = min(amount, left[r])
			left[r] -= rest.NUMA[i].Amounts[r]
		}
	}
	rest.NUMA = slices.DeleteFunc(rest.NUMA, func(s NUMAShare) bool { return s.Amounts == Amounts{} })
	rest.Devices = slices.DeleteFunc(rest.Devices, func(s DeviceShare) bool { return s.Share == Share{} })
	return rest
}

// cancelOut subtracts from both shares what they have in common.
func (s *DeviceShare) cancelOut(to *DeviceShare) {
	common := Share{min(s.Share.Percent, to.Share.Percent), min(s.Share.Core, to.Share.Core),
		min(s.Share.Bytes, to.Share.Bytes)}
	s.Share, to.Share = s.Share.minus(common), to.Share.minus(common)
	s.Functions = slices.DeleteFunc(slices.Clone(s.Functions),
		func(f extension.VirtualFunction) bool { return slices.Contains(to.Functions, f) })
}

// WithReserved returns the node with what Reservations set aside counted as used.
func (n *Node) WithReserved(amounts *Amounts, allocations []*Allocation) *Node {
	if len(allocations) == 0 && n.Policy.cpuRatio <= 1 {
		return n // amounts matter here only on a node that advertises more CPU than it has
	}
	machine := n.Machine
	machine.Requested.Add(amounts)
	return NewNode(machine, slices.Concat(n.allocations, allocations))
}
