package reservation

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/schedplugins/internal/placement"
	"headroom.dev/headroom/schedplugins/internal/resources"
)

// Info is a Reservation (resources set aside for future pods) that has a node and is not finished. It is immutable.
type Info struct {
	ID   extension.ReservationAllocated
	Node string
	*Spec
	reserved   resources.Amounts
	allocation placement.Allocation // its exclusive CPUs, NUMA nodes and devices
	// yieldsToServices means that it is for lent work, and keeps nothing from other pods.
	yieldsToServices bool
}

// NewInfo joins a Reservation's spec to its placement. With a nil spec, no pod can use it. If there is an error, the
// Info is still valid, but lacks the CPUs or devices that could not be read.
func NewInfo(id extension.ReservationAllocated, spec *Spec, placed *scheduling.ReservationPlacement) (info *Info, err error) {
	if spec == nil {
		spec = &Spec{ReservePod: &corev1.Pod{}, constraints: constraints{pod: &corev1.Pod{}}}
	}
	info = &Info{ID: id, Node: placed.NodeName, Spec: spec, reserved: amountsOf(placed.Allocatable)}
	info.yieldsToServices = YieldsToServices(spec.ReservePod, placed.Allocatable)
	info.allocation, err = placement.ReadAllocation(overlay(spec.ReservePod.Annotations, map[string]string{
		extension.AnnotationResourceStatus: placed.ResourceStatus, extension.AnnotationDeviceAllocated: placed.DeviceAllocated,
	}))
	return info, err
}

// YieldsToServices reports whether a Reservation with that template and size is for lent work.
func YieldsToServices(template *corev1.Pod, allocatable corev1.ResourceList) bool {
	return extension.YieldsToServices(template) || extension.Lent(allocatable) != (extension.Amount{})
}

// Unused returns what some pods leave of a Reservation of that size.
func Unused(allocatable corev1.ResourceList, pods []*corev1.Pod) corev1.ResourceList {
	left, list := amountsOf(allocatable), corev1.ResourceList{}
	for _, pod := range pods {
		left.Sub(amountsOf(extension.PodRequests(pod)))
	}
	for name, amount := range left {
		list[name] = *quantity(name, amount)
	}
	return list
}

// List is the Reservations of one node, sorted by name. A nil one is empty.
type List struct{ list []*Info }

// All returns the Reservations.
func (l *List) All() []*Info {
	if l == nil {
		return nil
	}
	return l.list
}

// Replace returns a list without old and with fresh. Either may be nil.
func (l *List) Replace(old, fresh *Info) *List {
	list := slices.DeleteFunc(append(slices.Clone(l.All()), fresh), func(info *Info) bool { return info == old || info == nil })
	if len(list) == 0 {
		return nil
	}
	slices.SortFunc(list, func(a, b *Info) int { return cmp.Compare(a.ID.Name, b.ID.Name) })
	return &List{list}
}

// Remainder is what is left of a Reservation after the pods allocated from it.
type Remainder struct {
	*Info
	left resources.Amounts
	// spare is the CPUs and devices that those pods do not use.
	spare         placement.Allocation
	allocatedPods []*placement.Allocation
}

// acceptsPods reports whether one more pod may use the Reservation.
func (r *Remainder) acceptsPods() bool {
	return !r.unschedulable && (!r.allocateOnce || len(r.allocatedPods) == 0)
}

// remainders subtracts from each Reservation the requests of the pods allocated from it.
func (l *List) remainders(pods []fwk.PodInfo) []Remainder {
	remainders := make([]Remainder, len(l.All()))
	for i, info := range l.All() {
		remainders[i] = Remainder{Info: info, left: maps.Clone(info.reserved)}
	}
	for _, podInfo := range pods {
		pod := podInfo.GetPod()
		if remainder := remainderOf(pod, remainders); remainder != nil {
			var allocation placement.Allocation
			if pod.Spec.NodeName != "" {
				allocation, _ = placement.ReadAllocation(pod.Annotations) // package allocate reports an invalid annotation
			}
			remainder.left.Sub(amountsOf(extension.PodRequests(pod)))
			remainder.allocatedPods = append(remainder.allocatedPods, &allocation)
		}
	}
	for i := range remainders {
		remainders[i].spare = remainders[i].allocation.Subtract(remainders[i].allocatedPods, toPlacementAmounts(remainders[i].left))
	}
	return remainders
}

// remainderOf finds the Reservation that a pod is allocated from. A pod that is only nominated to the node is taken to
// use the first whose spec.owners selects it.
func remainderOf(pod *corev1.Pod, remainders []Remainder) *Remainder {
	given, _ := extension.ReadReservationAllocated(pod)
	nominated := pod.Spec.NodeName == "" && !extension.ReservationIgnored(pod.Labels)
	for i := range remainders {
		if remainder := &remainders[i]; given == remainder.ID ||
			nominated && remainder.acceptsPods() && remainder.ownedBy(pod) {
			return remainder
		}
	}
	return nil
}

// Unallocated sums what is left of the Reservations.
func (l *List) Unallocated(pods []fwk.PodInfo) placement.Amounts {
	return sumRemainders(l.remainders(pods), nil).Amounts
}

// Reserved is what a node's Reservations mean for one pod.
type Reserved struct {
	// Amounts is what is reserved for other pods, and Others is the CPUs and devices within that.
	Amounts placement.Amounts
	Others  []*placement.Allocation
	// Left is the amounts, and Own the CPUs and devices, that remain of the Reservation that the pod would use. Covered
	// means that the pod requests no more than Left.
	Left    placement.Amounts
	Own     *placement.Allocation
	Covered bool
}

func sumRemainders(remainders []Remainder, own *Remainder) (result Reserved) {
	for i := range remainders {
		remainder := &remainders[i]
		if remainder == own {
			continue
		}
		result.Amounts.Add(new(toPlacementAmounts(remainder.left)))
		if !remainder.spare.Empty() {
			result.Others = append(result.Others, &remainder.spare)
		}
	}
	return result
}
