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
)

// Hold is a Reservation that has a node and is not finished. It is never changed.
type Hold struct {
	ID   extension.ReservationAllocated
	Node string
	*Terms
	reserved   resources
	allocation placement.Allocation
}

// NewHold joins a Reservation's terms to its placement. With nil terms it keeps the room for nobody.
// Beside an error, the CPUs or devices that could not be read are not kept.
func NewHold(id extension.ReservationAllocated, terms *Terms, placed *scheduling.ReservationPlacement) (h *Hold, err error) {
	if terms == nil {
		terms = &Terms{StandIn: &corev1.Pod{}, manners: manners{pod: &corev1.Pod{}}}
	}
	h = &Hold{ID: id, Node: placed.NodeName, Terms: terms, reserved: resourcesOf(placed.Allocatable)}
	h.allocation, err = placement.ReadAllocation(overlay(terms.StandIn.Annotations, map[string]string{
		extension.AnnotationResourceStatus: placed.ResourceStatus, extension.AnnotationDeviceAllocated: placed.DeviceAllocated,
	}))
	return h, err
}

// Holds are those of one node, by name. A nil one has none.
type Holds struct{ list []*Hold }

// All lists the holds.
func (h *Holds) All() []*Hold {
	if h == nil {
		return nil
	}
	return h.list
}

// Replace returns the holds without old and with fresh. Either may be nil.
func (h *Holds) Replace(old, fresh *Hold) *Holds {
	list := slices.DeleteFunc(append(slices.Clone(h.All()), fresh), func(hold *Hold) bool { return hold == old || hold == nil })
	if len(list) == 0 {
		return nil
	}
	slices.SortFunc(list, func(a, b *Hold) int { return cmp.Compare(a.ID.Name, b.ID.Name) })
	return &Holds{list}
}

// Room is what is left of a hold.
type Room struct {
	*Hold
	left resources
	// spare is the CPUs and devices that its tenants do not have.
	spare   placement.Allocation
	tenants []*placement.Allocation
}

func (r *Room) open() bool { return !r.closed && (!r.once || len(r.tenants) == 0) }

// rooms takes from each hold what the pods in it request.
func (h *Holds) rooms(pods []fwk.PodInfo) []Room {
	rooms := make([]Room, len(h.All()))
	for i, hold := range h.All() {
		rooms[i] = Room{Hold: hold, left: maps.Clone(hold.reserved)}
	}
	for _, info := range pods {
		pod := info.GetPod()
		if room := roomOf(pod, rooms); room != nil {
			var allocation placement.Allocation
			if pod.Spec.NodeName != "" {
				allocation, _ = placement.ReadAllocation(pod.Annotations) // the plugin that allocates reports a wrong one
			}
			room.left.take(resourcesOf(Requests(pod)))
			room.tenants = append(room.tenants, &allocation)
		}
	}
	for i := range rooms {
		rooms[i].spare = rooms[i].allocation.Less(rooms[i].tenants, rooms[i].left.amounts())
	}
	return rooms
}

// roomOf finds the room that a pod is in. One that is only nominated to the node is taken to be in the first that it owns.
func roomOf(pod *corev1.Pod, rooms []Room) *Room {
	given, _ := extension.ReadReservationAllocated(pod)
	nominated := pod.Spec.NodeName == "" && !extension.ReservationIgnored(pod.Labels)
	for i := range rooms {
		if room := &rooms[i]; given == room.ID || nominated && room.open() && room.ownedBy(pod) {
			return room
		}
	}
	return nil
}

// Unclaimed sums what the holds keep for pods to come.
func (h *Holds) Unclaimed(pods []fwk.PodInfo) placement.Amounts {
	return keptBy(h.rooms(pods), nil).Amounts
}

// Kept is how a node's Reservations bear on one pod.
type Kept struct {
	// Amounts and Others are kept from the pod.
	Amounts placement.Amounts
	Others  []*placement.Allocation
	// Left and Own are kept for it, and it draws on them first. Covered means that it requests no more than Left.
	Left    placement.Amounts
	Own     *placement.Allocation
	Covered bool
}

func keptBy(rooms []Room, own *Room) (kept Kept) {
	for i := range rooms {
		room := &rooms[i]
		if room == own {
			continue
		}
		kept.Amounts.Add(new(room.left.amounts()))
		if !room.spare.Empty() {
			kept.Others = append(kept.Others, &room.spare)
		}
	}
	return kept
}
