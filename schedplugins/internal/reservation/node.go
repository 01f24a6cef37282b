package reservation

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/schedplugins/internal/refusal"
)

// Node is what is kept on one, and what that leaves.
type Node struct {
	rooms  []Room
	labels map[string]string
	// kept sums the rooms. free is what neither pods nor rooms have, and can be negative.
	kept, free resources
	// Fullness is the mean percentage of the node's CPU and memory that is kept.
	Fullness  int64
	strangers Kept
}

// NewNode counts what is kept on a node.
func NewNode(holds *Holds, info fwk.NodeInfo) Node {
	var n Node
	if holds == nil {
		return n
	}
	n.rooms, n.labels, n.kept, n.free = holds.rooms(info.GetPods()), info.Node().Labels, resources{}, resources{}
	n.strangers = keptBy(n.rooms, nil)
	for i := range n.rooms {
		for name, left := range n.rooms[i].left {
			n.kept[name] += left
		}
	}
	for name, kept := range n.kept {
		allocatable, requested := Count(info, name)
		if allocatable == 0 {
			delete(n.kept, name) // nodes do not advertise shares of devices, which are kept by name
			continue
		}
		n.free[name] = allocatable - requested - kept
		if name == corev1.ResourceCPU || name == corev1.ResourceMemory {
			n.Fullness += min(50*kept/allocatable, 50)
		}
	}
	return n
}

const (
	reasonKept       = "node(s) had their free room reserved"
	reasonRestricted = "node(s) had too little left of a Restricted Reservation"
	reasonClash      = "node(s) were reserved for a pod that this one may not run beside"
)

// Fit returns the room that a pod would take, or nil if it fits without one. It leaves it to
// NodeResourcesFit to refuse a pod that would not fit even if nothing were reserved.
func (n *Node) Fit(c *Claim) (best *Room, refused *refusal.Refusal) {
	if len(n.rooms) == 0 && c.affinity == nil {
		return nil, nil
	}
	for i := range n.rooms {
		room := &n.rooms[i]
		if !c.wants(room, n.labels) {
			continue
		}
		if why := n.check(c, room); why != nil {
			refused = why
		} else if best == nil || c.Rank(room).Compare(c.Rank(best)) < 0 {
			best = room
		}
	}
	switch {
	case best != nil:
		return best, nil
	case c.affinity != nil:
		return nil, cmp.Or(refused, refusal.Final("node(s) had no Reservation for the pod's reservation affinity",
			"of its %d none is open, owned by the pod, tolerated and selected", len(n.rooms)))
	}
	if why := n.check(c, &Room{}); why != nil {
		return nil, cmp.Or(refused, why)
	}
	return nil, nil
}

// check says why a pod cannot have own, which is empty for a stranger, and free room for the rest.
// A pod within own needs no free room, so it gets in even if another scheduler has overfilled the node.
func (n *Node) check(c *Claim, own *Room) *refusal.Refusal {
	for _, name := range c.names {
		need, left := c.request[name], own.left[name]
		switch {
		case need <= left:
		case own.restricts(name):
			return refusal.ForNow(reasonRestricted, "the pod needs %v of %s and %s has %v left", quantity(name, need), name, own.ID.Name, quantity(name, left))
		case n.kept[name] > left && need-left > n.free[name]:
			return refusal.ForNow(reasonKept, "the pod needs %v of %s and can have %v while %v is reserved for others",
				quantity(name, need), name, quantity(name, max(n.free[name], 0)+left), quantity(name, n.kept[name]-left))
		}
	}
	for i := range n.rooms {
		// Once a room has a tenant, the stock plugins look after that pod's ports and anti-affinity.
		if room := &n.rooms[i]; room != own && len(room.tenants) == 0 {
			if port := room.manners.sharedPort(&c.manners); port != 0 {
				return refusal.Final(reasonClash, "Reservation %s keeps host port %d", room.ID.Name, port)
			}
			if room.manners.shun(&c.manners, n.labels) || c.manners.shun(&room.manners, n.labels) {
				return refusal.Final(reasonClash, "there is anti-affinity between the pod and Reservation %s", room.ID.Name)
			}
		}
	}
	return nil
}

func (r *Room) restricts(name corev1.ResourceName) bool {
	return r.Hold != nil && r.restricted && name != slot && r.reserved[name] > 0 && (len(r.restrictedTo) == 0 || slices.Contains(r.restrictedTo, name))
}

// Kept returns what is kept from a pod and for it.
func (n *Node) Kept(c *Claim) Kept {
	if !c.owner {
		return n.strangers
	}
	own, _ := n.Fit(c)
	if own == nil {
		return n.strangers
	}
	kept := keptBy(n.rooms, own)
	kept.Left, kept.Covered = own.left.amounts(), true
	for r, need := range c.request.amounts() {
		kept.Covered = kept.Covered && need <= kept.Left[r]
	}
	if !own.spare.Empty() {
		kept.Own = &own.spare
	}
	return kept
}

// Count returns how much of a resource is allocatable, and how much of it the node's pods request.
func Count(info fwk.NodeInfo, name corev1.ResourceName) (int64, int64) {
	allocatable, requested := info.GetAllocatable(), info.GetRequested()
	switch name {
	case corev1.ResourceCPU:
		return allocatable.GetMilliCPU(), requested.GetMilliCPU()
	case corev1.ResourceMemory:
		return allocatable.GetMemory(), requested.GetMemory()
	case corev1.ResourceEphemeralStorage:
		return allocatable.GetEphemeralStorage(), requested.GetEphemeralStorage()
	case slot:
		return int64(allocatable.GetAllowedPodNumber()), int64(len(info.GetPods()))
	default:
		return allocatable.GetScalarResources()[name], requested.GetScalarResources()[name]
	}
}
