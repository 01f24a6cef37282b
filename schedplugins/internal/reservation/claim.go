package reservation

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"headroom.dev/headroom/apis/extension"
)

// Claim is what a pod asks of a node that has Reservations.
type Claim struct {
	// plain is a pod that takes no Reservation, and that only its milliCPU and memory can keep off a node.
	plain            bool
	milliCPU, memory int64

	owner    bool
	request  resources
	names    []corev1.ResourceName
	manners  manners
	affinity *extension.ReservationAffinity
	terms    *nodeaffinity.NodeSelector
}

// StrangersClaim is for a pod that is to take no Reservation.
func StrangersClaim(pod *corev1.Pod) *Claim {
	c := &Claim{request: resourcesOf(Requests(pod))}
	c.manners, _ = mannersOf(pod) // the stock plugin refuses a wrong term
	c.names, c.milliCPU, c.memory = c.request.names(), c.request[corev1.ResourceCPU], c.request[corev1.ResourceMemory]
	c.plain = len(c.manners.ports)+len(c.manners.shuns) == 0 && !slices.ContainsFunc(c.names, func(name corev1.ResourceName) bool {
		return name != corev1.ResourceCPU && name != corev1.ResourceMemory && name != slot
	})
	return c
}

// OwnersClaim is for a pod that may take a Reservation, or with an affinity must. Its error is for the pod's author.
func OwnersClaim(pod *corev1.Pod, affinity *extension.ReservationAffinity) (c *Claim, err error) {
	c = StrangersClaim(pod)
	c.plain, c.owner, c.affinity = false, true, affinity
	if affinity != nil && affinity.Required != nil {
		if c.terms, err = nodeaffinity.NewNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: affinity.Required.Terms}); err != nil {
			return nil, fmt.Errorf("annotation %s: %w", extension.AnnotationReservationAffinity, err)
		}
	}
	return c, nil
}

// wants reports whether a room is one for this pod, be it large enough or not.
func (c *Claim) wants(room *Room, nodeLabels map[string]string) bool {
	if !c.owner || !room.open() || !room.ownedBy(c.manners.pod) {
		return false
	}
	if c.affinity == nil {
		// One that is used up is no reason to come to its node.
		return room.left.meets(c.request, room.reserved) && tolerated(room.taints, nil)
	}
	seen := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: room.ID.Name, Labels: overlay(nodeLabels, room.labels)}}
	return room.reserved.meets(c.request, room.reserved) && tolerated(room.taints, c.affinity.Tolerations) && agrees(c.affinity.Name, room.ID.Name) &&
		labels.SelectorFromValidatedSet(c.affinity.Selector).Matches(labels.Set(seen.Labels)) && (c.terms == nil || c.terms.Match(seen))
}

func tolerated(taints []corev1.Taint, tolerations []corev1.Toleration) bool {
	binding := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	_, found := corehelpers.FindMatchingUntoleratedTaint(klog.Background(), taints, tolerations, binding, false)
	return !found
}

// Rank orders the rooms that a pod could take.
type Rank struct {
	order int64
	// fill is how full the room would be, from 0 to 100. A resource that the pod overflows counts as 0.
	fill int64
}

// Rank ranks a room for this pod.
func (c *Claim) Rank(room *Room) Rank {
	var sum int64
	for name, reserved := range room.reserved {
		if after := room.left[name] - c.request[name]; name != slot && after >= 0 {
			sum += 100 * (reserved - after) / reserved
		}
	}
	return Rank{room.order, sum / int64(max(len(room.reserved)-1, 1))}
}

// Compare is negative if r goes before other: the lower order, then the fuller.
func (r Rank) Compare(other Rank) int {
	return slices.Compare([]int64{r.order, other.fill}, []int64{other.order, r.fill})
}
