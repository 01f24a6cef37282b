package reservation

import (
	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

// Ceiling is at least what any one node keeps. Most pods clear it on most nodes, and are then
// spared the fetching of a Node, which is a cache miss and most of what a Filter costs.
type Ceiling struct {
	milliCPU, memory, slots int64
	shuns                   bool
}

// Raised returns a ceiling that also covers the holds of one node.
func (c Ceiling) Raised(holds *Holds) Ceiling {
	var sum Ceiling
	for _, hold := range holds.All() {
		sum.milliCPU += hold.reserved[corev1.ResourceCPU]
		sum.memory += hold.reserved[corev1.ResourceMemory]
		sum.slots++
		sum.shuns = sum.shuns || len(hold.manners.shuns) > 0
	}
	return Ceiling{max(c.milliCPU, sum.milliCPU), max(c.memory, sum.memory), max(c.slots, sum.slots), c.shuns || sum.shuns}
}

// Clears reports whether a pod fits on a node whatever is kept there.
func (c *Ceiling) Clears(claim *Claim, info fwk.NodeInfo) bool {
	free := func(name corev1.ResourceName) int64 {
		allocatable, requested := Count(info, name)
		return allocatable - requested
	}
	return claim.plain && !c.shuns && c.slots < free(slot) &&
		claim.milliCPU+c.milliCPU <= free(corev1.ResourceCPU) && claim.memory+c.memory <= free(corev1.ResourceMemory)
}
