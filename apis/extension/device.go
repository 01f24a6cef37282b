package extension

import corev1 "k8s.io/api/core/v1"

// The resources of one device. But for GPUMemory, which is in bytes, 100 is all of it.
const (
	GPUCore        corev1.ResourceName = "koordinator.sh/gpu-core"
	GPUMemory      corev1.ResourceName = "koordinator.sh/gpu-memory"
	GPUMemoryRatio corev1.ResourceName = "koordinator.sh/gpu-memory-ratio"
	RDMA           corev1.ResourceName = "koordinator.sh/rdma"
)
