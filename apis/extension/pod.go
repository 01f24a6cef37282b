package extension

import corev1 "k8s.io/api/core/v1"

// CriticalPriority is that of system-cluster-critical. The cluster cannot do without pods of it and above.
const CriticalPriority = 2_000_000_000

// Critical reports whether a pod is static or system-critical. The kubelet evicts others to make room for one.
func Critical(pod *corev1.Pod) bool {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return static || (pod.Spec.Priority != nil && *pod.Spec.Priority >= CriticalPriority)
}

// Ended reports whether a pod has stopped for good, and so uses nothing on its node.
func Ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
