package profile

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	config "headroom.dev/headroom/apis/config/v1alpha1"
	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/podspec"
)

// FallbackAfter returns how long a pod waits for lent resources: the last of its profiles to say so decides.
func FallbackAfter(pod *corev1.Pod, profiles []*config.ClusterColocationProfile) (wait time.Duration, limited bool) {
	for _, name := range extension.ProfilesOf(pod) {
		i := slices.IndexFunc(profiles, func(p *config.ClusterColocationProfile) bool { return p.Name == name })
		if i >= 0 && profiles[i].Spec.FallbackAfterSeconds != nil {
			wait, limited = time.Duration(*profiles[i].Spec.FallbackAfterSeconds)*time.Second, true
		}
	}
	return wait, limited
}

// Revert returns a new pod like a converted one, but with cpu and memory and without the profile's classes.
// It works from the stored pod and no saved copy, so that the pod's annotations cannot make it run anything else.
func Revert(converted *corev1.Pod) *corev1.Pod {
	converted = converted.DeepCopy()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: converted.Namespace, Name: converted.Name,
			Labels: converted.Labels, Annotations: converted.Annotations, OwnerReferences: converted.OwnerReferences,
		},
		Spec: converted.Spec,
	}
	for container := range podspec.Containers(pod) {
		for _, list := range []corev1.ResourceList{container.Resources.Requests, container.Resources.Limits} {
			maps.DeleteFunc(list, func(name corev1.ResourceName, quantity resource.Quantity) bool {
				return (name == corev1.ResourceCPU || name == corev1.ResourceMemory) && quantity.IsZero()
			})
			for _, r := range slices.Concat(lentResourcesOf(extension.PriorityBatch), lentResourcesOf(extension.PriorityMid)) {
				if lent, set := list[r.lent]; set {
					list[r.native] = r.toNative(lent)
					delete(list, r.lent)
				}
			}
		}
	}
	if limits, _ := extension.ReadPodLimits(pod.Annotations); len(limits) > 0 {
		pod.Spec.Resources = &corev1.ResourceRequirements{Limits: limits}
	}

	pod.Spec.PriorityClassName, pod.Spec.Priority, pod.Spec.PreemptionPolicy = "", nil, nil
	// No profile selects a pod of a system class, so none can be the original.
	if class := pod.Annotations[extension.AnnotationOriginalPriorityClass]; !strings.HasPrefix(class, "system-") {
		pod.Spec.PriorityClassName = class
	}
	for _, key := range []string{extension.LabelQoSClass, extension.LabelPriorityClass, extension.LabelSubPriority} {
		delete(pod.Labels, key)
	}
	for _, key := range []string{
		extension.LabelQoSClass, extension.AnnotationProfiles, extension.AnnotationConvertResources, extension.AnnotationExtendedResourceSpec,
		extension.AnnotationPodLimits, extension.AnnotationResourceLimit, extension.AnnotationOriginalPriorityClass,
	} {
		delete(pod.Annotations, key)
	}
	return pod
}
