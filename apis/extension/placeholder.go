package extension

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/internal/annotation"
)

// A placeholder is a pod that shows other schedulers the room that koord-scheduler holds on a node. It has a scheduling
// gate, so it never runs, and its status.nominatedNodeName names the node.
const (
	// PlaceholderNamespace has all the placeholders, and no other pod.
	PlaceholderNamespace = "headroom-placeholders"
	// SchedulingGatePlaceholder is never removed.
	SchedulingGatePlaceholder = "headroom.dev/placeholder"
	// LabelPlaceholderFor is the UID of the Reservation or pod that the room is held for.
	LabelPlaceholderFor = "headroom.dev/placeholder-for"
	// AnnotationPlaceholder has a Placeholder.
	AnnotationPlaceholder = "headroom.dev/placeholder"
)

// The PriorityClasses of placeholders that do not take a pod's. Room is held against pods of at most that priority.
const (
	// PlaceholderClassReservation ranks just below the system classes.
	PlaceholderClassReservation = "headroom-placeholder"
	// PlaceholderClassLent ranks above lent work and below a pod with no class.
	PlaceholderClassLent = "headroom-placeholder-lent"
)

// Placeholder is the value of AnnotationPlaceholder.
type Placeholder struct {
	// For names the Reservation or pod, such as "Reservation web" or "pod ml/worker-0".
	For string `json:"for"`
	// SchedulerNames are the profiles of the scheduler that holds the room. They know of it without the placeholder.
	SchedulerNames []string `json:"schedulerNames"`
	// Reserved is a Reservation's whole size. The placeholder requests only what its owners leave.
	Reserved corev1.ResourceList `json:"reserved,omitempty"`
	// Expires is when a Reservation does.
	Expires *metav1.Time `json:"expires,omitempty"`
	// Renewal changes whenever kube-scheduler may have restarted, so that it sees an update of the placeholder.
	Renewal string `json:"renewal,omitempty"`
}

// ReadPlaceholder reads AnnotationPlaceholder.
func ReadPlaceholder(annotations map[string]string) (*Placeholder, error) {
	return annotation.Decode[Placeholder](annotations, AnnotationPlaceholder,
		`{"for":"Reservation web","schedulerNames":["koord-scheduler"]}`)
}

// YieldsToServices reports whether room that is held for a pod must not be held against ordinary pods.
func YieldsToServices(pod *corev1.Pod) bool { return Borrows(pod) || ExplicitPriority(pod).Lent() }
