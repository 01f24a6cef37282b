package reservation

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/schedplugins/internal/resources"
	"headroom.dev/headroom/schedplugins/internal/unschedulable"
)

// Node is the Reservations of one node, and the resources that they leave free.
type Node struct {
	remainders []Remainder
	labels     map[string]string
	// reserved sums the remainders, which are what pods have left of each Reservation. free is what neither pods nor
	// Reservations take, and can be negative.
	reserved, free resources.Amounts
	// ReservedPercent is the mean percentage of the node's CPU and memory that is reserved.
	ReservedPercent int64
	forNonOwners    Reserved // the result of ReservedFor for a pod that may use none of them
	// forServices leaves out the Reservations that yield to services. It is nil if there are none.
	forServices *Node
}

// NewNode counts what is reserved on a node.
func NewNode(list *List, nodeInfo fwk.NodeInfo) Node {
	if list == nil {
		return Node{}
	}
	n := newNode(list.remainders(nodeInfo.GetPods()), nodeInfo)
	yields := func(remainder Remainder) bool { return remainder.yieldsToServices }
	if slices.ContainsFunc(n.remainders, yields) {
		n.forServices = new(newNode(slices.DeleteFunc(slices.Clone(n.remainders), yields), nodeInfo))
	}
	return n
}

func newNode(remainders []Remainder, nodeInfo fwk.NodeInfo) Node {
	n := Node{remainders: remainders}
	n.labels = nodeInfo.Node().Labels
	n.reserved = resources.Amounts{}
	n.free = resources.Amounts{}
	n.forNonOwners = sumRemainders(n.remainders, nil)
	for i := range n.remainders {
		n.reserved.Add(n.remainders[i].left)
	}
	for name, amount := range n.reserved {
		allocatable, requested := AllocatableAndRequested(nodeInfo, name)
		if allocatable == 0 {
			delete(n.reserved, name) // nodes do not advertise shares of devices, which are reserved by ID
			continue
		}
		n.free[name] = allocatable - requested - amount
		if name == corev1.ResourceCPU || name == corev1.ResourceMemory {
			n.ReservedPercent += min(50*amount/allocatable, 50) // each of the two is half of the mean
		}
	}
	return n
}

// seenBy returns the node as it is for a pod. A service is placed as if lent work had reserved nothing, unless it owns
// such a Reservation itself.
func (n *Node) seenBy(p *PodRequest) *Node {
	if n.forServices == nil || p.yieldsToServices {
		return n
	}
	for i := range n.remainders {
		if remainder := &n.remainders[i]; remainder.yieldsToServices && p.matches(remainder, n.labels) {
			return n
		}
	}
	return n.forServices
}

// Shortage says what a node's pods leave too little of for one of its Reservations, or is nil.
func (n *Node) Shortage(info *Info) error {
	if n.forServices != nil && !info.yieldsToServices {
		n = n.forServices
	}
	i := slices.IndexFunc(n.remainders, func(remainder Remainder) bool { return remainder.ID == info.ID })
	if i < 0 {
		return nil
	}
	for _, name := range n.remainders[i].left.Names() {
		if free := n.free[name]; free < 0 {
			return fmt.Errorf("%s has %v of %s too little for its pods and Reservations", info.Node, quantity(name, -free), name)
		}
	}
	return nil
}

const (
	reasonReserved   = "node(s) had their free room reserved"
	reasonRestricted = "node(s) had too little left of a Restricted Reservation"
	reasonConflict   = "node(s) were reserved for a pod that this one may not run beside"
)

// Fit returns the Reservation that a pod would use, or nil if it fits without one. It leaves it to NodeResourcesFit to
// reject a pod that would not fit even if nothing were reserved.
func (n *Node) Fit(p *PodRequest) (best *Remainder, rejection *unschedulable.Reason) {
	n = n.seenBy(p)
	if len(n.remainders) == 0 && p.affinity == nil {
		return nil, nil
	}
	for i := range n.remainders {
		remainder := &n.remainders[i]
		if !p.matches(remainder, n.labels) {
			continue
		}
		if why := n.check(p, remainder); why != nil {
			rejection = why
		} else if best == nil || p.Rank(remainder).Compare(p.Rank(best)) < 0 {
			best = remainder
		}
	}
	switch {
	case best != nil:
		return best, nil
	case p.affinity != nil:
		return nil, cmp.Or(rejection,
			unschedulable.Unresolvable("node(s) had no Reservation for the pod's reservation affinity",
				"of its %d none is open, owned by the pod, tolerated and selected", len(n.remainders)))
	}
	if why := n.check(p, &Remainder{}); why != nil {
		return nil, cmp.Or(rejection, why)
	}
	return nil, nil
}

// check says why a pod does not fit in own, the Reservation that it would use, plus what is free on the node. own is
// empty for a pod that uses none. A pod that fits within own needs nothing free, so it fits even if another scheduler
// has overcommitted the node.
func (n *Node) check(p *PodRequest, own *Remainder) *unschedulable.Reason {
	for _, name := range p.names {
		need, left := p.request[name], own.left[name]
		switch {
		case need <= left:
		case own.restricts(name):
			return unschedulable.New(reasonRestricted, "the pod needs %v of %s and %s has %v left",
				quantity(name, need), name, own.ID.Name, quantity(name, left))
		case n.reserved[name] > left && need-left > n.free[name]:
			return unschedulable.New(reasonReserved, "the pod needs %v of %s and can have %v while %v is reserved for others",
				quantity(name, need), name, quantity(name, max(n.free[name], 0)+left), quantity(name, n.reserved[name]-left))
		}
	}
	for i := range n.remainders {
		// Once a pod is allocated from it, the in-tree plugins check that pod's ports and anti-affinity.
		if remainder := &n.remainders[i]; remainder != own && len(remainder.allocatedPods) == 0 {
			if port := remainder.constraints.sharedPort(&p.constraints); port != 0 {
				return unschedulable.Unresolvable(reasonConflict, "Reservation %s keeps host port %d", remainder.ID.Name, port)
			}
			if remainder.constraints.avoids(&p.constraints, n.labels, p.namespaces) ||
				p.constraints.avoids(&remainder.constraints, n.labels, p.namespaces) {
				return unschedulable.Unresolvable(reasonConflict,
					"there is anti-affinity between the pod and Reservation %s", remainder.ID.Name)
			}
		}
	}
	return nil
}

// restricts reports whether a pod must fit its whole request for a resource within the Reservation.
func (r *Remainder) restricts(name corev1.ResourceName) bool {
	return r.Info != nil && r.restricted && name != podCount && r.reserved[name] > 0 &&
		(len(r.restrictedTo) == 0 || slices.Contains(r.restrictedTo, name))
}

// ReservedFor returns what is reserved for a pod, and for others.
func (n *Node) ReservedFor(p *PodRequest) Reserved {
	n = n.seenBy(p)
	if !p.owner {
		return n.forNonOwners
	}
	own, _ := n.Fit(p)
	if own == nil {
		return n.forNonOwners
	}
	result := sumRemainders(n.remainders, own)
	result.Left, result.Covered = toPlacementAmounts(own.left), true
	for r, need := range toPlacementAmounts(p.request) {
		result.Covered = result.Covered && need <= result.Left[r]
	}
	if !own.spare.Empty() {
		result.Own = &own.spare
	}
	return result
}

// AllocatableAndRequested returns how much of a resource is allocatable, and how much of it the node's pods request.
func AllocatableAndRequested(nodeInfo fwk.NodeInfo, name corev1.ResourceName) (int64, int64) {
	allocatable, requested := nodeInfo.GetAllocatable(), nodeInfo.GetRequested()
	switch name {
	case corev1.ResourceCPU:
		return allocatable.GetMilliCPU(), requested.GetMilliCPU()
	case corev1.ResourceMemory:
		return allocatable.GetMemory(), requested.GetMemory()
	case corev1.ResourceEphemeralStorage:
		return allocatable.GetEphemeralStorage(), requested.GetEphemeralStorage()
	case podCount:
		return int64(allocatable.GetAllowedPodNumber()), int64(len(nodeInfo.GetPods()))
	default:
		return allocatable.GetScalarResources()[name], requested.GetScalarResources()[name]
	}
}
