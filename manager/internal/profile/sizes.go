package profile

import (
	"cmp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/podspec"
)

// downwardAPIPrefix begins the annotations that hold the content of downward API files.
const downwardAPIPrefix = "downward-api.headroom.dev/"

// keepSizes writes out what the kubelet derives from a pod's cpu and memory. Where those are zero it would
// use the node's size, and a heap, a thread pool or a tmpfs would be sized to that.
func keepSizes(pod *corev1.Pod) {
	for container := range podspec.Containers(pod) {
		resolveVariables(pod, container)
	}
	for _, volume := range pod.Spec.Volumes {
		switch {
		case volume.DownwardAPI != nil:
			resolveFiles(pod, volume.DownwardAPI.Items)
		case volume.Projected != nil:
			for _, source := range volume.Projected.Sources {
				if source.DownwardAPI != nil {
					resolveFiles(pod, source.DownwardAPI.Items)
				}
			}
		case volume.EmptyDir != nil && volume.EmptyDir.Medium == corev1.StorageMediumMemory:
			limitTmpfs(volume.EmptyDir, podMemoryLimit(pod))
		}
	}
}

func resolveVariables(pod *corev1.Pod, container *corev1.Container) {
	for i := range container.Env {
		variable := &container.Env[i]
		if variable.ValueFrom == nil || variable.ValueFrom.ResourceFieldRef == nil {
			continue
		}
		ref := variable.ValueFrom.ResourceFieldRef
		if value, lent := lentValue(pod, cmp.Or(ref.ContainerName, container.Name), ref); lent {
			variable.Value, variable.ValueFrom = value, nil
		}
	}
}

// resolveFiles goes through annotations, since a downward API file cannot hold a literal.
func resolveFiles(pod *corev1.Pod, files []corev1.DownwardAPIVolumeFile) {
	for i := range files {
		ref := files[i].ResourceFieldRef
		if ref == nil {
			continue
		}
		if value, lent := lentValue(pod, ref.ContainerName, ref); lent {
			key := downwardAPIPrefix + ref.Resource + "-" + value
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value)
			files[i].ResourceFieldRef = nil
			files[i].FieldRef = &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.annotations['" + key + "']"}
		}
	}
}

// lentValue returns what the kubelet would answer if a container's lent resources were cpu and memory.
// lent is false if the kubelet's own answer is right.
func lentValue(pod *corev1.Pod, containerName string, ref *corev1.ResourceFieldSelector) (value string, lent bool) {
	kind, name, _ := strings.Cut(ref.Resource, ".")
	if kind != "limits" && kind != "requests" {
		return "", false
	}
	var list corev1.ResourceList
	for container := range podspec.Containers(pod) {
		if container.Name == containerName && kind == "limits" {
			list = container.Resources.Limits
		} else if container.Name == containerName {
			list = container.Resources.Requests
		}
	}
	divisor := ref.Divisor
	if divisor.Sign() <= 0 {
		divisor = *resource.NewQuantity(1, resource.DecimalSI)
	}
	var native, amount, unit int64
	switch corev1.ResourceName(name) {
	case corev1.ResourceCPU:
		native, amount, unit = extension.Native(list).MilliCPU, extension.Lent(list).MilliCPU, divisor.MilliValue()
	case corev1.ResourceMemory:
		native, amount, unit = extension.Native(list).Memory, extension.Lent(list).Memory, divisor.Value()
	}
	switch {
	case list == nil || native > 0 || unit <= 0:
		return "", false
	case amount == 0:
		// A request is written out now, before it can get a share of the pod's.
		return "0", kind == "requests"
	default:
		return strconv.FormatInt((amount-1)/unit+1, 10), true
	}
}

// podMemoryLimit is that of the pod's cgroup, or 0 if it has none.
func podMemoryLimit(pod *corev1.Pod) int64 {
	limitOf := func(container *corev1.Container) extension.Amount {
		limits := container.Resources.Limits
		return extension.Amount{Memory: cmp.Or(extension.Native(limits).Memory, extension.Lent(limits).Memory)}
	}
	sum := extension.PodTotal(pod, limitOf).Memory
	for container := range podspec.Containers(pod) {
		if limitOf(container).Memory == 0 {
			sum = 0
		}
	}
	// The koordlet reports an annotation that cannot be read.
	annotated, _ := extension.ReadResourceLimit(pod.Annotations)
	podLevel, _ := extension.ReadPodLimits(pod.Annotations)
	limit := extension.Amount{Memory: cmp.Or(annotated.Memory, extension.Native(podLevel).Memory, sum)}
	if limit.Memory == 0 {
		return 0
	}
	return limit.Add(extension.Native(pod.Spec.Overhead)).Memory
}

func limitTmpfs(volume *corev1.EmptyDirVolumeSource, podLimit int64) {
	own := volume.SizeLimit
	if podLimit > 0 && (own == nil || own.IsZero() || own.CmpInt64(podLimit) > 0) {
		volume.SizeLimit = resource.NewQuantity(podLimit, resource.BinarySI)
	}
}
