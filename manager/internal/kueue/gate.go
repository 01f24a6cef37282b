package kueue

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"headroom.dev/headroom/apis/extension"
)

// gateUntranslated is never removed. Kueue deletes the pod when its workload leaves the lent flavor.
const gateUntranslated = "headroom.dev/untranslated"

// GateUntranslated keeps a new pod from running on ordinary capacity while Kueue charges it to a lent flavor.
// A refusal would do that too, but the controller would then have no pod by which to requeue the workload.
func GateUntranslated(pod *corev1.Pod) (warnings []string) {
	if !AdmittedAsLent(pod) || !requestsOrdinary(pod) {
		return nil
	}
	if gate := (corev1.PodSchedulingGate{Name: gateUntranslated}); !slices.Contains(pod.Spec.SchedulingGates, gate) {
		pod.Spec.SchedulingGates = append(pod.Spec.SchedulingGates, gate)
	}
	// The API server allows no gate beside it.
	pod.Spec.NodeName = ""
	return []string{"Kueue admitted the pod to a lent flavor and no ClusterColocationProfile translated it, so it will not run"}
}

// requestsOrdinary reports whether a pod requests cpu or memory.
func requestsOrdinary(pod *corev1.Pod) bool {
	return extension.Native(ownRequests(pod)) != extension.Amount{}
}

// ownRequests leaves out the overhead, which is never translated.
func ownRequests(pod *corev1.Pod) corev1.ResourceList {
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{ExcludeOverhead: true})
}
