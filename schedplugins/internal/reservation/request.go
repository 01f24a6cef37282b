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
	"headroom.dev/headroom/schedplugins/internal/resources"
)

// PodRequest is what a pod needs of a node that has Reservations (resources set aside for certain pods).
type PodRequest struct {
	// onlyCPUAndMemory is for a pod that uses no Reservation, and has only CPU and memory that could conflict with one.
	onlyCPUAndMemory bool
	milliCPU, memory int64

	yieldsToServices bool // see extension.YieldsToServices
	// owner means that some Reservation's spec.owners selects the pod.
	owner       bool
	request     resources.Amounts
	names       []corev1.ResourceName // the keys of request, sorted
	constraints constraints
	namespaces  NamespaceLabels
	// affinity, if set, means that the pod must use a Reservation that it selects. selector is its required terms.
	affinity *extension.ReservationAffinity
	selector *nodeaffinity.NodeSelector
}

// NamespaceLabels returns the labels of a namespace, for the namespaceSelector of an anti-affinity term. It is called
// from many goroutines.
type NamespaceLabels func(namespace string) labels.Set

// NonOwnerRequest is for a pod that will use no Reservation.
func NonOwnerRequest(pod *corev1.Pod, namespaces NamespaceLabels) *PodRequest {
	p := &PodRequest{request: amountsOf(extension.PodRequests(pod)), namespaces: namespaces}
	p.constraints, _ = constraintsOf(pod) // InterPodAffinity rejects a pod with an invalid term
	p.yieldsToServices = extension.YieldsToServices(pod)
	p.names = p.request.Names()
	p.milliCPU = p.request[corev1.ResourceCPU]
	p.memory = p.request[corev1.ResourceMemory]
	p.onlyCPUAndMemory = len(p.constraints.ports)+len(p.constraints.antiAffinity) == 0 &&
		!slices.ContainsFunc(p.names, func(name corev1.ResourceName) bool {
			return name != corev1.ResourceCPU && name != corev1.ResourceMemory && name != podCount
		})
	return p
}

// OwnerRequest is for a pod that may use a Reservation or, with an affinity, must. Its error is worded for the pod's
// author.
func OwnerRequest(
	pod *corev1.Pod, affinity *extension.ReservationAffinity, namespaces NamespaceLabels,
) (p *PodRequest, err error) {
	p = NonOwnerRequest(pod, namespaces)
	p.onlyCPUAndMemory, p.owner, p.affinity = false, true, affinity
	if affinity != nil && affinity.Required != nil {
		if p.selector, err = nodeaffinity.NewNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: affinity.Required.Terms}); err != nil {
			return nil, fmt.Errorf("annotation %s: %w", extension.AnnotationReservationAffinity, err)
		}
	}
	return p, nil
}

// matches reports whether the pod may use a Reservation, whether or not that is large enough.
func (p *PodRequest) matches(remainder *Remainder, nodeLabels map[string]string) bool {
	if !p.owner || !remainder.acceptsPods() || !remainder.ownedBy(p.constraints.pod) {
		return false
	}
	if p.affinity == nil {
		// A Reservation with nothing left that the pod requests should not attract the pod to its node.
		return overlaps(remainder.left, p.request, remainder.reserved) && tolerated(remainder.taints, nil)
	}
	asNode := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: remainder.ID.Name, Labels: overlay(nodeLabels, remainder.labels)}}
	return overlaps(remainder.reserved, p.request, remainder.reserved) &&
		tolerated(remainder.taints, p.affinity.Tolerations) && emptyOrEqual(p.affinity.Name, remainder.ID.Name) &&
		labels.SelectorFromValidatedSet(p.affinity.Selector).Matches(labels.Set(asNode.Labels)) &&
		(p.selector == nil || p.selector.Match(asNode))
}

func tolerated(taints []corev1.Taint, tolerations []corev1.Toleration) bool {
	blocksScheduling := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	_, found := corehelpers.FindMatchingUntoleratedTaint(klog.Background(), taints, tolerations, blocksScheduling, false)
	return !found
}

// Rank orders the Reservations that a pod could use.
type Rank struct {
	order int64 // extension.LabelReservationOrder; lower goes first
	// fill is how full the Reservation would be, from 0 to 100. A resource that the pod overflows counts as 0.
	fill int64
}

// Rank ranks a Reservation for this pod.
func (p *PodRequest) Rank(remainder *Remainder) Rank {
	var sum int64
	for name, reserved := range remainder.reserved {
		if after := remainder.left[name] - p.request[name]; name != podCount && after >= 0 {
			sum += 100 * (reserved - after) / reserved
		}
	}
	return Rank{remainder.order, sum / int64(max(len(remainder.reserved)-1, 1))}
}

// Compare is negative if r goes before other: the lower order, then the fuller.
func (r Rank) Compare(other Rank) int {
	return slices.Compare([]int64{r.order, other.fill}, []int64{other.order, r.fill})
}
