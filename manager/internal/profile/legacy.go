package profile

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/podspec"
)

func renameLegacyResources(pod *corev1.Pod) {
	renamed := false
	rename := func(list corev1.ResourceList, from, to corev1.ResourceName) {
		if quantity, ok := list[from]; ok {
			quantity.Add(list[to])
			list[to] = quantity
			delete(list, from)
			renamed = true
		}
	}
	for container := range podspec.Containers(pod) {
		for _, list := range []corev1.ResourceList{container.Resources.Requests, container.Resources.Limits} {
			rename(list, extension.LegacyBatchCPU, extension.BatchCPU)
			rename(list, extension.LegacyBatchMemory, extension.BatchMemory)
		}
	}
	// Manifests with those names are older than the rule that a batch pod names its classes.
	if renamed && extension.ExplicitQoS(pod) == extension.QoSNone {
		metav1.SetMetaDataLabel(&pod.ObjectMeta, extension.LabelQoSClass, string(extension.QoSBE))
	}
	if renamed && extension.ExplicitPriority(pod) == extension.PriorityNone {
		metav1.SetMetaDataLabel(&pod.ObjectMeta, extension.LabelPriorityClass, string(extension.PriorityBatch))
	}
}

// RemoveLegacyResources takes the older names off a node, where an earlier release may have left them.
// That is safe for running pods: a kubelet admits a pod whose extended resource its node lacks altogether.
func RemoveLegacyResources(node *corev1.Node) {
	for _, list := range []corev1.ResourceList{node.Status.Capacity, node.Status.Allocatable} {
		delete(list, extension.LegacyBatchCPU)
		delete(list, extension.LegacyBatchMemory)
	}
}
