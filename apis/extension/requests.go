package extension

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// PodRequests returns what a pod takes of its node, overhead included, as the scheduler counts it. While a resize
// is pending that is the larger of the two sizes, and for one that is infeasible it is the size that the pod has.
func PodRequests(pod *corev1.Pod) corev1.ResourceList {
	if Tier(pod) != PriorityNone {
		pod = withoutUnrequestedStatus(pod)
	}
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{
		UseStatusResources: true,
		// Otherwise the pod's own status only repeats its containers', less exactly.
		InPlacePodLevelResourcesVerticalScalingEnabled: resourcehelper.IsPodLevelRequestsSet(pod),
	})
}

// PodRequest is one kind (Native, Batch, Mid or Lent) of PodRequests.
func PodRequest(pod *corev1.Pod, kind func(corev1.ResourceList) Amount) Amount {
	return kind(PodRequests(pod))
}

// DesiredRequests returns what a pod's spec asks for, overhead included, whether or not the kubelet grants it.
func DesiredRequests(pod *corev1.Pod) corev1.ResourceList {
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
}

// withoutUnrequestedStatus drops what a container's status reports and its spec does not request.
// The kubelet works that out from the runtime's CPU shares, and a hook server may have raised those for lent CPU.
func withoutUnrequestedStatus(pod *corev1.Pod) *corev1.Pod {
	clean := func(containers []corev1.Container, statuses []corev1.ContainerStatus) []corev1.ContainerStatus {
		statuses = slices.Clone(statuses)
		for i := range statuses {
			status := &statuses[i]
			j := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == status.Name })
			if j < 0 || status.Resources == nil {
				continue
			}
			requests := maps.Clone(status.Resources.Requests)
			maps.DeleteFunc(requests, func(name corev1.ResourceName, _ resource.Quantity) bool {
				requested := containers[j].Resources.Requests[name]
				return requested.IsZero()
			})
			status.Resources = &corev1.ResourceRequirements{Requests: requests}
		}
		return statuses
	}
	copied := *pod
	copied.Status.InitContainerStatuses = clean(pod.Spec.InitContainers, pod.Status.InitContainerStatuses)
	copied.Status.ContainerStatuses = clean(pod.Spec.Containers, pod.Status.ContainerStatuses)
	return &copied
}
