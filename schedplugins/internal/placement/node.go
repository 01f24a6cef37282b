package placement

import (
	"math/bits"
	"slices"

	"headroom.dev/headroom/apis/extension"
)

// Machine is a node apart from its pods' allocations.
type Machine struct {
	Rules Rules
	// Topology and Devices are nil where the node reports none.
	Topology *Topology
	Devices  *Devices
	// Allocatable and Requested are the whole node's, as Kubernetes counts them.
	Allocatable, Requested Amounts
}

// Node is a Machine and what is held on it.
type Node struct {
	// What every pod's fit reads comes first, so that it shares few cache lines.

	// stock sums the zones' stocks, bound counts the CPUs that pods own, and shared the rest of the shared pool.
	stock         stock
	bound, shared int
	kubelet       kubeletPolicy
	zones         []zone
	Machine

	held []*Allocation
	// free holds each core's threads that can be handed out, and apart marks the cores of PCPULevel pods.
	free  []uint8
	apart []bool
	// open are the zones that may be used.
	open    zones
	devices []deviceUse // as Devices.list
}

type zone struct {
	stock stock
	// requested leaves out the bound CPUs, which are amplified as a sum.
	requested Amounts
	bound     int
	// apart marks the zone of a NUMANodeLevel pod.
	apart bool
	// tenants is indexed by whether a pod spans several zones.
	tenants [2]struct{ present, insist bool }
}

type deviceUse struct {
	used      Share
	functions []extension.VirtualFunction
}

// NewNode counts what is held on a machine. It keeps held, which must not change afterwards.
func NewNode(machine Machine, held []*Allocation) *Node {
	n := &Node{Machine: machine, held: held}
	if t := n.Topology; t != nil && t.Problem == nil {
		n.free, n.apart, n.zones = make([]uint8, len(t.cores)), make([]bool, len(t.cores)), make([]zone, len(t.nodeIDs))
		n.open, n.shared, n.kubelet = t.allZones(), t.shared, t.kubelet
		for i := range t.cores {
			n.free[i] = t.cores[i].all() &^ t.closed[i]
		}
		for _, allocation := range held {
			n.holdCPUs(allocation)
		}
		n.takeStock()
	}
	if n.Devices != nil {
		n.devices = make([]deviceUse, len(n.Devices.list))
		for _, allocation := range held {
			n.holdDevices(allocation)
		}
	}
	return n
}

// With returns the node with more held on it.
func (n *Node) With(more ...*Allocation) *Node {
	return NewNode(n.Machine, slices.Concat(n.held, more))
}

// Within returns the node narrowed to the CPUs, NUMA nodes and devices of an allocation that is
// not among those held. Where the allocation has none of a kind, that kind is not narrowed.
func (n *Node) Within(limit *Allocation) *Node {
	narrow := n.With()
	if n.hasTopology() && len(limit.CPUs) > 0 {
		allowed := make([]uint8, len(n.free))
		for _, cpu := range limit.CPUs {
			thread := n.Topology.thread(cpu)
			allowed[thread.core] |= thread.bit
		}
		for i := range allowed {
			narrow.free[i] &= allowed[i]
		}
		narrow.takeStock()
	}
	if n.hasTopology() && len(limit.NUMA) > 0 {
		narrow.open = 0
		for _, share := range limit.NUMA {
			if z := n.Topology.zoneOf(share.NodeID); z >= 0 {
				narrow.open |= 1 << z
			}
		}
	}
	for i := range narrow.devices {
		one, limited, room := &n.Devices.list[i], false, Share{}
		for _, share := range limit.Devices {
			limited = limited || share.Type == one.kind
			if n.Devices.index(share.Type, share.Minor, share.ID) == i {
				room = room.plus(share.Share)
			}
		}
		if rest, used := one.capacity.minus(room), &narrow.devices[i].used; limited {
			*used = Share{max(used.Percent, rest.Percent), max(used.Core, rest.Core), max(used.Bytes, rest.Bytes)}
		}
	}
	return narrow
}

func (n *Node) hasTopology() bool { return n.zones != nil }

func (n *Node) holdCPUs(a *Allocation) {
	for _, cpu := range a.CPUs {
		thread := n.Topology.thread(cpu)
		if thread.bit == 0 {
			continue
		}
		z := &n.zones[n.Topology.cores[thread.core].zone]
		if n.free[thread.core]&thread.bit != 0 {
			n.free[thread.core] &^= thread.bit
			z.bound++
			n.bound++
			n.shared--
		}
		n.apart[thread.core] = n.apart[thread.core] || a.Exclusive == extension.ExclusivePCPU
		z.apart = z.apart || a.Exclusive == extension.ExclusiveNUMANode
	}
	for _, share := range a.NUMA {
		index := n.Topology.zoneOf(share.NodeID)
		if index < 0 {
			continue
		}
		if len(a.CPUs) > 0 {
			share.Amounts[CPU] = 0
		}
		z := &n.zones[index]
		z.requested.Add(&share.Amounts)
		tenant := &z.tenants[min(len(a.NUMA)-1, 1)]
		tenant.present, tenant.insist = true, tenant.insist || a.NUMAExclusive == extension.Required
	}
}

func (n *Node) holdDevices(a *Allocation) {
	for _, share := range a.Devices {
		if i := n.Devices.index(share.Type, share.Minor, share.ID); i >= 0 {
			use := &n.devices[i]
			use.used, use.functions = use.used.plus(share.Share), append(use.functions, share.Functions...)
		}
	}
}

func (n *Node) takeStock() {
	n.stock = stock{}
	for z := range n.zones {
		n.zones[z].stock = stock{}
	}
	for i, free := range n.free {
		c := &n.Topology.cores[i]
		n.zones[c.zone].stock.count(bits.OnesCount8(free), len(c.cpus))
		n.stock.count(bits.OnesCount8(free), len(c.cpus))
	}
}

// capacity and used return a zone's amounts in the node's amplified units.
func (n *Node) capacity(z int) Amounts {
	amounts := n.Topology.allocatable[z]
	amounts[CPU], amounts[Memory] = n.Rules.cpuRatio.of(amounts[CPU]), n.Rules.memoryRatio.of(amounts[Memory])
	return amounts
}

func (n *Node) used(z int) Amounts {
	amounts := n.zones[z].requested
	amounts[CPU] += n.Rules.cpuRatio.ofCPUs(n.zones[z].bound)
	return amounts
}

// room returns what a zone has left.
func (n *Node) room(z int) Amounts {
	room, used := n.capacity(z), n.used(z)
	for r := range room {
		room[r] = max(room[r]-used[r], 0)
	}
	return room
}

// surcharge is what that many owned CPUs cost beyond the face value that Kubernetes counts.
func (n *Node) surcharge(cpus int) int64 {
	return max(n.Rules.cpuRatio.ofCPUs(cpus)-int64(cpus)*1000, 0)
}
