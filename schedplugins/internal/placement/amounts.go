// Package placement chooses a pod's CPUs, NUMA nodes and devices on one node, all together. It does no I/O: a Node is
// built from a Machine and its pods' allocations, and is immutable.
//
// A zone is a NUMA node, as in a NodeResourceTopology. A thread is a logical CPU of a physical core.
package placement

import (
	"fmt"
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"headroom.dev/headroom/apis/extension"
)

// Resource is one of the resources that are counted for each NUMA node.
type Resource int

// CPU is in millicores and memory in bytes. The batch and mid resources (see extension.BatchCPU) stand for CPU and
// memory that other pods have requested and leave idle.
const (
	CPU Resource = iota
	Memory
	BatchCPU
	BatchMemory
	MidCPU
	MidMemory
	HugePages2Mi
	HugePages1Gi
	resourceCount
)

// Name returns the resource's name in the API.
func (r Resource) Name() corev1.ResourceName {
	return [...]corev1.ResourceName{
		corev1.ResourceCPU, corev1.ResourceMemory, extension.BatchCPU, extension.BatchMemory,
		extension.MidCPU, extension.MidMemory, "hugepages-2Mi", "hugepages-1Gi",
	}[r]
}

// ResourceNamed finds a resource by its name in the API.
func ResourceNamed(name corev1.ResourceName) (Resource, bool) {
	for r := range resourceCount {
		if r.Name() == name {
			return r, true
		}
	}
	return 0, false
}

// Quantity is the inverse of Amount.
func (r Resource) Quantity(amount int64) resource.Quantity {
	switch r {
	case CPU:
		return *resource.NewMilliQuantity(amount, resource.DecimalSI)
	case BatchCPU, MidCPU:
		return *resource.NewQuantity(amount, resource.DecimalSI)
	default:
		return *resource.NewQuantity(amount, resource.BinarySI)
	}
}

// maxAmount keeps sums and percentages of absurd requests from overflowing.
const maxAmount = 1 << 52

// Amounts has an amount of each Resource. It is an array, not a resources.Amounts, because Filter and Score add and
// compare these for every node in every cycle, where a map would allocate and hash.
type Amounts [resourceCount]int64

// AmountsOf reads a list, and leaves out what is not a Resource.
func AmountsOf(list corev1.ResourceList) (amounts Amounts) {
	for name, quantity := range list {
		if r, ok := ResourceNamed(name); ok {
			amounts[r] += r.Amount(quantity)
		}
	}
	return amounts
}

// Amount converts a quantity of this resource.
func (r Resource) Amount(quantity resource.Quantity) int64 {
	if r == CPU {
		return min(extension.Native(corev1.ResourceList{corev1.ResourceCPU: quantity}).MilliCPU, maxAmount)
	}
	return WholeNumber(quantity)
}

// WholeNumber converts a quantity that is counted in units, and bounds it.
func WholeNumber(quantity resource.Quantity) int64 {
	if quantity.AsApproximateFloat64() > maxAmount {
		return maxAmount
	}
	return max(quantity.Value(), 0)
}

// List is the inverse of AmountsOf.
func (a Amounts) List() corev1.ResourceList {
	list := corev1.ResourceList{}
	for r := range resourceCount {
		if a[r] > 0 {
			list[r.Name()] = r.Quantity(a[r])
		}
	}
	return list
}

// Add adds b to a.
func (a *Amounts) Add(b *Amounts) {
	for r := range a {
		a[r] += b[r]
	}
}

func (a Amounts) String() string {
	var parts []string
	for r := range resourceCount {
		quantity := r.Quantity(a[r])
		if a[r] > 0 {
			parts = append(parts, fmt.Sprintf("%s %s", r.Name(), &quantity))
		}
	}
	return strings.Join(parts, " and ")
}

// amplification is the factor by which a node advertises more allocatable than it has: see
// extension.AnnotationAmplificationRatio. Zero means none.
type amplification float64

// of returns an amount in the node's advertised units.
func (r amplification) of(amount int64) int64 {
	if r == 0 {
		return amount
	}
	// 1.1 × 1000 is a little over 1100 in floating point.
	return int64(math.Ceil(float64(amount)*float64(r) - 1e-6))
}

// ofCPUs returns that many exclusive CPUs in the node's advertised millicores.
func (r amplification) ofCPUs(count int) int64 { return r.of(int64(count) * 1000) }
