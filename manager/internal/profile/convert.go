package profile

import (
	"encoding/json"
	"iter"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
)

// names is what cpu and memory are called in one tier.
type names struct{ cpu, memory corev1.ResourceName }

func lentNames(pod *corev1.Pod) (n names, borrows bool) {
	switch extension.Priority(pod) {
	case extension.PriorityBatch:
		return names{extension.BatchCPU, extension.BatchMemory}, true
	case extension.PriorityMid:
		return names{extension.MidCPU, extension.MidMemory}, true
	default:
		return names{}, false
	}
}

// Convert brings a new pod's resources into the one form that the scheduler and the node count.
// Converting the result changes nothing, so it can run again after other webhooks add containers.
//
// spec.overhead stays in cpu and memory: the API server refuses any that differs from the RuntimeClass's.
func Convert(pod *corev1.Pod) (warnings []string) {
	renameLegacyResources(pod)
	if tier, borrows := lentNames(pod); borrows && pod.Annotations[extension.AnnotationConvertResources] == "true" {
		podLevel := pod.Spec.Resources
		if podLevel != nil && extension.Native(podLevel.Requests).Add(extension.Native(podLevel.Limits)) != (extension.Amount{}) {
			warnings = append(warnings,
				"spec.resources cannot hold lent resources, so this pod keeps its cpu and memory; set them on its containers instead")
		} else {
			for container := range containersOf(pod) {
				translate(container, tier, pod)
			}
		}
	}
	annotateLentResources(pod)
	return warnings
}

func containersOf(pod *corev1.Pod) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
			for i := range containers {
				if !yield(&containers[i]) {
					return
				}
			}
		}
	}
}

func translate(container *corev1.Container, tier names, pod *corev1.Pod) {
	resources := &container.Resources
	move := func(from, to corev1.ResourceName, convert func(corev1.ResourceList) *resource.Quantity) {
		// Beside a lent resource, cpu or memory is a LimitRange's default, not the author's wish.
		_, requested := resources.Requests[to]
		_, limited := resources.Limits[to]
		for _, list := range []corev1.ResourceList{resources.Requests, resources.Limits} {
			if _, ok := list[from]; ok && !requested && !limited {
				list[to] = *convert(list)
			}
			delete(list, from)
		}
		limit, limited := resources.Limits[to]
		if _, requested := resources.Requests[to]; limited && !requested {
			if resources.Requests == nil {
				resources.Requests = corev1.ResourceList{}
			}
			resources.Requests[to] = limit
		}
	}
	resolveResourceEnv(container, pod)
	move(corev1.ResourceCPU, tier.cpu, func(list corev1.ResourceList) *resource.Quantity {
		return resource.NewQuantity(extension.Native(list).MilliCPU, resource.DecimalSI)
	})
	move(corev1.ResourceMemory, tier.memory, func(list corev1.ResourceList) *resource.Quantity { return list.Memory() })
}

// resolveResourceEnv writes out the variables that read a container's cpu or memory before those are renamed.
// Otherwise the kubelet would answer with the node's size, and a heap or thread pool would be sized to it.
func resolveResourceEnv(source *corev1.Container, pod *corev1.Pod) {
	for container := range containersOf(pod) {
		for i := range container.Env {
			variable := &container.Env[i]
			if variable.ValueFrom == nil || variable.ValueFrom.ResourceFieldRef == nil {
				continue
			}
			ref := variable.ValueFrom.ResourceFieldRef
			if ref.ContainerName != source.Name && (ref.ContainerName != "" || container != source) {
				continue
			}
			if value, ok := resourceValue(ref, &source.Resources); ok {
				variable.Value, variable.ValueFrom = strconv.FormatInt(value, 10), nil
			}
		}
	}
}

func resourceValue(ref *corev1.ResourceFieldSelector, resources *corev1.ResourceRequirements) (int64, bool) {
	kind, name, _ := strings.Cut(ref.Resource, ".")
	list, divisor := resources.Requests, ref.Divisor
	if kind == "limits" {
		list = resources.Limits
	}
	if divisor.Sign() <= 0 {
		divisor = *resource.NewQuantity(1, resource.DecimalSI)
	}
	var value, unit int64
	switch corev1.ResourceName(name) {
	case corev1.ResourceCPU:
		value, unit = extension.Native(list).MilliCPU, divisor.MilliValue()
	case corev1.ResourceMemory:
		value, unit = extension.Native(list).Memory, divisor.Value()
	}
	if value <= 0 || unit <= 0 {
		return 0, false
	}
	return (value-1)/unit + 1, true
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
	for container := range containersOf(pod) {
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
