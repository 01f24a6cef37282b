package extension

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/internal/annotation"
)

const (
	// AnnotationProfiles lists the ClusterColocationProfiles that changed a pod, with commas between.
	AnnotationProfiles = "headroom.dev/profiles"
	// AnnotationConvertResources, set to "true" on a batch or mid pod, has its cpu and memory turned into
	// lent resources when it is created. A profile sets it, so that sidecars injected later are converted too.
	AnnotationConvertResources = "headroom.dev/convert-resources"
	// AnnotationPodLimits holds the limits of a converted pod's spec.resources, which cannot name lent resources.
	AnnotationPodLimits = "headroom.dev/pod-limits"
	// AnnotationIgnoresDisruptions marks a Job whose pod failure policy the manager has changed.
	AnnotationIgnoresDisruptions = "headroom.dev/ignores-disruptions"

	// AnnotationReservePod marks the reserve pod of a Reservation inside the scheduler. No real pod may carry it.
	AnnotationReservePod = "scheduling.koordinator.sh/reserve-pod"
)

// ProfilesOf names the profiles that changed a pod, in the order in which they applied.
func ProfilesOf(pod *corev1.Pod) []string {
	return strings.FieldsFunc(pod.Annotations[AnnotationProfiles], func(r rune) bool { return r == ',' })
}

// Converted reports whether a profile turned a pod's cpu or memory into lent resources.
func Converted(pod *corev1.Pod) bool {
	return pod.Annotations[AnnotationConvertResources] == "true" && pod.Annotations[AnnotationProfiles] != "" && Tier(pod) != PriorityNone
}

// ReadPodLimits reads AnnotationPodLimits, which has the units of cpu and memory.
func ReadPodLimits(annotations map[string]string) (corev1.ResourceList, error) {
	limits, err := annotation.Decode[corev1.ResourceList](annotations, AnnotationPodLimits, `{"cpu":"2","memory":"1Gi"}`)
	if limits == nil {
		return nil, err
	}
	return *limits, nil
}

// ProtectedAnnotations lists the pod annotations that only the scheduler and administrators may write.
// The admission policy in the chart has the same list.
func ProtectedAnnotations() []string {
	return []string{AnnotationResourceStatus, AnnotationDeviceAllocated, AnnotationReservationAllocated, AnnotationUnmanaged}
}
