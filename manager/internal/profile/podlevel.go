package profile

import (
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/podspec"
)

// hasPodLevelHugePages reports whether spec.resources must stay, and with it some cpu or memory.
func hasPodLevelHugePages(pod *corev1.Pod) bool {
	if pod.Spec.Resources == nil {
		return false
	}
	for _, list := range []corev1.ResourceList{pod.Spec.Resources.Requests, pod.Spec.Resources.Limits} {
		for name := range list {
			if strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
				return true
			}
		}
	}
	return false
}

// removePodLevelResources moves the limits of spec.resources, which cannot hold lent resources, to an annotation.
// It returns the pod's requests, defaulted as the API server would: Kubernetes 1.37 does that only after admission.
func removePodLevelResources(pod *corev1.Pod) (requests corev1.ResourceList) {
	podLevel := pod.Spec.Resources
	if podLevel == nil {
		return nil
	}
	pod.Spec.Resources = nil
	podspec.MakeLists(podLevel)
	ofContainers := resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{})
	for name, limit := range podLevel.Limits {
		_, ofPod := podLevel.Requests[name]
		if _, ofAnyContainer := ofContainers[name]; !ofPod && !ofAnyContainer {
			podLevel.Requests[name] = limit
		}
	}
	if len(podLevel.Limits) > 0 {
		text, _ := json.Marshal(podLevel.Limits) // quantities, which cannot fail
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, extension.AnnotationPodLimits, string(text))
	}
	return podLevel.Requests
}

// inheritPodLimits gives the pod's limit to each container that has none, as the kubelet does.
func inheritPodLimits(pod *corev1.Pod, resources []lentResource) {
	limits, _ := extension.ReadPodLimits(pod.Annotations) // the koordlet reports one that cannot be read
	for _, r := range resources {
		limit := limits[r.native]
		if limit.Sign() <= 0 {
			continue
		}
		for container := range podspec.Containers(pod) {
			own := &container.Resources
			if _, limited := own.Limits[r.lent]; limited {
				continue
			}
			own.Limits[r.lent] = r.toLent(limit)
			// Otherwise the API server would default the request to the limit.
			own.Requests[r.lent] = own.Requests[r.lent].DeepCopy()
		}
	}
}

// spreadPodRequests raises the containers' requests, evenly and within their limits, until they add up to the pod's.
func spreadPodRequests(pod *corev1.Pod, resources []lentResource, requests corev1.ResourceList) {
	for _, r := range resources {
		wanted := r.toLent(requests[r.native])
		missing := wanted.Value()
		for _, container := range pod.Spec.InitContainers {
			if isSidecar(&container) {
				missing -= container.Resources.Requests.Name(r.lent, wanted.Format).Value()
			}
		}
		for _, container := range pod.Spec.Containers {
			missing -= container.Resources.Requests.Name(r.lent, wanted.Format).Value()
		}
		raise := func(own *corev1.ResourceRequirements, by int64) {
			request := own.Requests.Name(r.lent, wanted.Format).Value()
			if limit, limited := own.Limits[r.lent]; limited {
				by = min(by, limit.Value()-request)
			}
			if by > 0 {
				own.Requests[r.lent] = *resource.NewQuantity(request+by, wanted.Format)
				missing -= by
			}
		}
		for i := range pod.Spec.Containers {
			raise(&pod.Spec.Containers[i].Resources, missing/int64(len(pod.Spec.Containers)-i))
		}
		// What the last ones had no room for.
		for i := range pod.Spec.Containers {
			raise(&pod.Spec.Containers[i].Resources, missing)
		}
	}
}

func isSidecar(initContainer *corev1.Container) bool {
	return initContainer.RestartPolicy != nil && *initContainer.RestartPolicy == corev1.ContainerRestartPolicyAlways
}
