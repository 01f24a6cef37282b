package profile

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/limitrange"
	"headroom.dev/headroom/internal/podspec"
)

// lentResource is cpu or memory, and its name in one tier.
type lentResource struct{ native, lent corev1.ResourceName }

func lentResourcesOf(tier extension.PriorityClass) []lentResource {
	switch tier {
	case extension.PriorityBatch:
		return []lentResource{{corev1.ResourceCPU, extension.BatchCPU}, {corev1.ResourceMemory, extension.BatchMemory}}
	case extension.PriorityMid:
		return []lentResource{{corev1.ResourceCPU, extension.MidCPU}, {corev1.ResourceMemory, extension.MidMemory}}
	default:
		return nil
	}
}

// lentResources returns those of a pod's priority class, if that has any.
func lentResources(pod *corev1.Pod) []lentResource { return lentResourcesOf(extension.Priority(pod)) }

// toLent converts units: lent CPU is a plain number of millicores.
func (r lentResource) toLent(native resource.Quantity) resource.Quantity {
	if r.native == corev1.ResourceMemory {
		return native.DeepCopy()
	}
	return *resource.NewQuantity(extension.Native(corev1.ResourceList{r.native: native}).MilliCPU, resource.DecimalSI)
}

func (r lentResource) toNative(lent resource.Quantity) resource.Quantity {
	if r.native == corev1.ResourceMemory {
		return lent.DeepCopy()
	}
	return *resource.NewMilliQuantity(extension.Lent(corev1.ResourceList{r.lent: lent}).MilliCPU, resource.DecimalSI)
}

// Convert brings a new pod's resources into the one form that the scheduler and the node count.
// Converting the result changes nothing, so it can run again after other webhooks add containers.
//
// spec.overhead stays in cpu and memory: the API server refuses any that differs from the RuntimeClass's.
func Convert(pod *corev1.Pod, ranges LimitRanges) (warnings []string) {
	renameLegacyResources(pod)
	if markedForConversion(pod) && !hasPodLevelHugePages(pod) {
		convertAll(pod, ranges)
	} else if extension.Tier(pod) != extension.PriorityNone {
		warnings = convertDefaults(pod, ranges)
	}
	annotateLentResources(pod)
	return warnings
}

func markedForConversion(pod *corev1.Pod) bool {
	return pod.Annotations[extension.AnnotationConvertResources] == "true" && len(lentResources(pod)) > 0
}

// convertAll converts every container's cpu and memory, and the pod's own.
func convertAll(pod *corev1.Pod, ranges LimitRanges) {
	resources := lentResources(pod)
	limitrange.ApplyDefaults(ranges, pod)
	podRequests := removePodLevelResources(pod)
	for container := range podspec.Containers(pod) {
		for _, r := range resources {
			r.move(&container.Resources, ranges)
		}
	}
	inheritPodLimits(pod, resources)
	keepSizes(pod)
	spreadPodRequests(pod, resources, podRequests)
}

// convertDefaults converts only what a LimitRange gave to a pod that asks for lent resources itself.
func convertDefaults(pod *corev1.Pod, ranges LimitRanges) (warnings []string) {
	limitrange.ApplyDefaults(ranges, pod)
	for _, r := range lentResourcesOf(extension.Tier(pod)) {
		requiredBy := ranges.forbidsZero(r.native)
		if requiredBy != "" {
			warnings = append(warnings, "LimitRange "+requiredBy+" sets a min or maxLimitRequestRatio for "+string(r.native)+
				", so this pod takes ordinary "+string(r.native)+" as well as lent")
		}
		for container := range podspec.Containers(pod) {
			if requiredBy == "" && !ranges.written(&container.Resources, r.native) {
				r.move(&container.Resources, ranges)
			} else {
				r.replaceDefaultLimit(&container.Resources, ranges)
			}
		}
	}
	keepSizes(pod)
	return warnings
}

// move renames a container's cpu or memory, and leaves explicit zeros in its place. A ResourceQuota requires
// the names and a LimitRange would fill them in again, whereas zeros are charged nothing and keep the pod BestEffort.
func (r lentResource) move(resources *corev1.ResourceRequirements, ranges LimitRanges) {
	podspec.MakeLists(resources)
	request, requested := resources.Requests[r.native]
	limit := resources.Limits[r.native]
	if !requested {
		request = limit
	}
	_, hasLentRequest := resources.Requests[r.lent]
	_, hasLentLimit := resources.Limits[r.lent]
	// Of the two names, the one that the author wrote beats a default, and otherwise the lent one wins.
	lentWins := (hasLentRequest || hasLentLimit) && (ranges.written(resources, r.lent) || !ranges.written(resources, r.native))
	if !lentWins && limit.Sign() > 0 {
		resources.Limits[r.lent] = r.toLent(limit)
	}
	if !lentWins && (request.Sign() > 0 || limit.Sign() > 0) {
		resources.Requests[r.lent] = r.toLent(request)
	}
	podspec.DefaultRequests(resources)
	resources.Requests[r.native] = resource.Quantity{}
	resources.Limits[r.native] = resource.Quantity{}
}

// replaceDefaultLimit is for a container that must keep its cpu or memory. The kubelet enforces that limit,
// so a default gives way to the lent one.
func (r lentResource) replaceDefaultLimit(resources *corev1.ResourceRequirements, ranges LimitRanges) {
	lentLimit := resources.Limits[r.lent]
	if lentLimit.Sign() <= 0 || !ranges.isDefaultLimit(r.native, resources.Limits[r.native]) {
		return
	}
	limit, request := r.toNative(lentLimit), resources.Requests[r.native]
	resources.Limits[r.native] = limit
	if request.Cmp(limit) > 0 || ranges.limitsRatio(r.native) {
		resources.Requests[r.native] = limit
	}
}

// annotateLentResources repeats the lent resources in an annotation, which is all that a runtime hook
// is shown of them. It replaces whatever the author wrote there.
func annotateLentResources(pod *corev1.Pod) {
	lentIn := func(list corev1.ResourceList) corev1.ResourceList {
		lent := corev1.ResourceList{}
		for _, name := range []corev1.ResourceName{extension.BatchCPU, extension.BatchMemory, extension.MidCPU, extension.MidMemory} {
			if quantity, ok := list[name]; ok {
				lent[name] = quantity
			}
		}
		return lent
	}
	spec := extension.ExtendedResourceSpec{Containers: map[string]extension.ExtendedResources{}}
	for container := range podspec.Containers(pod) {
		lent := extension.ExtendedResources{Requests: lentIn(container.Resources.Requests), Limits: lentIn(container.Resources.Limits)}
		if len(lent.Requests)+len(lent.Limits) > 0 {
			spec.Containers[container.Name] = lent
		}
	}
	delete(pod.Annotations, extension.AnnotationExtendedResourceSpec)
	if len(spec.Containers) > 0 {
		text, _ := json.Marshal(spec) // plain structs, which cannot fail
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, extension.AnnotationExtendedResourceSpec, string(text))
	}
}
