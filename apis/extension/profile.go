package extension

const (
	// AnnotationProfiles lists the ClusterColocationProfiles that changed a pod, with commas between.
	AnnotationProfiles = "headroom.dev/profiles"
	// AnnotationConvertResources, set to "true" on a batch or mid pod, has its cpu and memory turned into
	// lent resources when it is created. A profile sets it, so that sidecars injected later are converted too.
	AnnotationConvertResources = "headroom.dev/convert-resources"

	// AnnotationReservePod marks the reserve pod of a Reservation inside the scheduler. No real pod may carry it.
	AnnotationReservePod = "scheduling.koordinator.sh/reserve-pod"
)

// ProtectedAnnotations lists the pod annotations that only the scheduler and administrators may write.
// The admission policy in the chart has the same list.
func ProtectedAnnotations() []string {
	return []string{AnnotationResourceStatus, AnnotationDeviceAllocated, AnnotationReservationAllocated, AnnotationUnmanaged}
}
