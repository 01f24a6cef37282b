package reservation

import (
	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

// UpperBound is at least what is reserved on any one node. Most pods fit on most nodes even with that much reserved.
// Filter then need not fetch the node's Node, which is a cache miss and most of what it costs.
type UpperBound struct {
	milliCPU, memory, podSlots int64
	antiAffinity               bool
}

// Raised returns a bound that also covers the Reservations of one node.
func (b UpperBound) Raised(list *List) UpperBound {
	var sum UpperBound
	for _, info := range list.All() {
		sum.milliCPU += info.reserved[corev1.ResourceCPU]
		sum.memory += info.reserved[corev1.ResourceMemory]
		sum.podSlots++
		sum.antiAffinity = sum.antiAffinity || len(info.constraints.antiAffinity) > 0
	}
	return UpperBound{max(b.milliCPU, sum.milliCPU), max(b.memory, sum.memory), max(b.podSlots, sum.podSlots),
		b.antiAffinity || sum.antiAffinity}
}

// SurelyFits reports whether a pod fits on a node whatever is reserved there.
func (b *UpperBound) SurelyFits(request *PodRequest, nodeInfo fwk.NodeInfo) bool {
	free := func(name corev1.ResourceName) int64 {
		allocatable, requested := Count(nodeInfo, name)
		return allocatable - requested
	}
	return request.simple && !b.antiAffinity && b.podSlots < free(podSlot) &&
		request.milliCPU+b.milliCPU <= free(corev1.ResourceCPU) && request.memory+b.memory <= free(corev1.ResourceMemory)
}
