package main

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/apis/podqos"
	"headroom.dev/headroom/e2e/internal/lab"
)

const (
	namespace = corev1.NamespaceDefault

	labelKind = "soak/kind"

	// Every pod has one container, with these limits.
	limitMilliCPU = 400
	limitBytes    = 64 << 20
)

type kind string

const (
	service kind = "service"
	// plain is a service that has opted into nothing.
	plain      kind = "plain"
	exclusive  kind = "exclusive"
	gpuService kind = "gpu-service"
	malformed  kind = "malformed"
	batch      kind = "batch"
	gpuBatch   kind = "gpu-batch"
)

// kinds has more claims to CPUs and GPUs than a small node can meet.
func kinds() []kind {
	return []kind{service, plain, exclusive, exclusive, gpuService, gpuService, malformed, batch, batch, gpuBatch}
}

func kindOf(pod *corev1.Pod) kind { return kind(pod.Labels[labelKind]) }

func (k kind) isBatch() bool { return k == batch || k == gpuBatch }

func (k kind) pod(name string) *lab.Pod {
	pod := lab.NewPod(name).Label(labelKind, string(k))
	pod.Spec.SchedulerName = string(lab.KoordScheduler)
	limit, memory := fmt.Sprint(limitMilliCPU), fmt.Sprint(limitBytes)
	switch {
	case k.isBatch():
		pod.Batch("125", limit, memory).Annotation(extension.AnnotationEvict, "true")
	case k == plain:
		pod.CPU("0", limit+"m").Memory("16Mi", memory).Spec.SchedulerName = ""
	case k == exclusive:
		pod.Class(extension.QoSLSE, extension.PriorityProd).CPU("1", "1").Memory(memory, memory)
	default:
		// With no CPU requested here, two exclusive pods fit two CPUs by count, and only the allocator keeps them apart.
		pod.Class(extension.QoSLS, extension.PriorityProd).CPU("0", limit+"m").Memory("16Mi", memory)
	}
	switch k {
	case gpuService:
		pod.Resource(extension.GPU, "60", "60")
	case gpuBatch:
		pod.Resource(extension.GPU, "40", "40")
	case malformed:
		for _, key := range []string{
			podqos.AnnotationCPUBurst, podqos.AnnotationCPU, podqos.AnnotationMemory, podqos.AnnotationDisk, podqos.AnnotationNetwork,
			extension.AnnotationEvictionPolicy, extension.AnnotationEvictionPriority, extension.AnnotationExtendedResourceSpec,
		} {
			pod.Annotation(key, `{"policy": [`)
		}
	}
	return pod
}
