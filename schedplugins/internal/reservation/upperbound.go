package reservation

import (
	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

// UpperBound is at least what Reservations set aside on any one node. Most pods fit on most nodes even with that much
// reserved. Filter then need not look up the node's own Reservations, which is a CPU cache miss and most of what Filter
// costs.
type UpperBound struct {
	milliCPU, memory, podCount int64
	antiAffinity               bool // some Reservation has required pod anti-affinity
}

// Raised returns a bound that also covers the Reservations of one node.
func (b UpperBound) Raised(list *List) UpperBound {
	var sum UpperBound
	for _, info := range list.All() {
		sum.milliCPU += info.reserved[corev1.ResourceCPU]
		sum.memory += info.reserved[corev1.ResourceMemory]
		sum.podCount++
		sum.antiAffinity = sum.antiAffinity || len(info.constraints.antiAffinity) > 0
	}
	return UpperBound{max(b.milliCPU, sum.milliCPU), max(b.memory, sum.memory), max(b.podCount, sum.podCount),
		b.antiAffinity || sum.antiAffinity}
}

// SurelyFits reports whether a pod fits on a node whatever is reserved there.
func (b *UpperBound) SurelyFits(request *PodRequest, nodeInfo fwk.NodeInfo) bool {
	free := func(name corev1.ResourceName) int64 {
		allocatable, requested := AllocatableAndRequested(nodeInfo, name)
		return allocatable - requested
	}
	return request.onlyCPUAndMemory && !b.antiAffinity && b.podCount < free(podCount) &&
		request.milliCPU+b.milliCPU <= free(corev1.ResourceCPU) && request.memory+b.memory <= free(corev1.ResourceMemory)
}
