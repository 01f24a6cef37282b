package quotascope

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Usage is what a pod counts for in a ResourceQuota, under each name that the quota may give it. It is nil outside the quota's scopes.
func Usage(quota *corev1.ResourceQuota, pod *corev1.Pod) corev1.ResourceList {
	if !Of(pod).Matches(Selectors(quota)) {
		return nil
	}
	one := *resource.NewQuantity(1, resource.DecimalSI)
	usage := corev1.ResourceList{corev1.ResourcePods: one, "count/pods": one}
	for name, quantity := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		usage[name] = quantity
		usage["requests."+name] = quantity
	}
	for name, quantity := range resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{}) {
		usage["limits."+name] = quantity
	}
	return usage
}
