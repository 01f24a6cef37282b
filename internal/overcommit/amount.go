package overcommit

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"headroom.dev/headroom/apis/extension"
)

type amount = extension.Amount

// less takes each of taken from a, and stops at zero.
func less(a amount, taken ...amount) amount {
	for _, t := range taken {
		a = amount{MilliCPU: max(a.MilliCPU-t.MilliCPU, 0), Memory: max(a.Memory-t.Memory, 0)}
	}
	return a
}

func least(a, b amount) amount {
	return amount{MilliCPU: min(a.MilliCPU, b.MilliCPU), Memory: min(a.Memory, b.Memory)}
}

// percent truncates towards zero.
func percent(a amount, cpu, memory int64) amount {
	of := func(value, percent int64) int64 { return value/100*percent + value%100*percent/100 }
	return amount{MilliCPU: of(a.MilliCPU, cpu), Memory: of(a.Memory, memory)}
}

// split returns one of n equal parts, rounded up.
func split(a amount, n int) amount {
	part := func(value int64) int64 { return value/int64(n) + min(value%int64(n), 1) }
	return amount{MilliCPU: part(a.MilliCPU), Memory: part(a.Memory)}
}

// scaleUp multiplies and rounds up. The allowance keeps 30000 × 1.1 from becoming 33001.
func scaleUp(value int64, ratio float64) int64 {
	return int64(math.Ceil(float64(value)*ratio - 1e-6))
}

// pool is the two names under which a node offers one kind of lent resource.
type pool struct{ cpu, memory corev1.ResourceName }

var (
	batchPool = pool{extension.BatchCPU, extension.BatchMemory}
	midPool   = pool{extension.MidCPU, extension.MidMemory}
)

func (p pool) get(list corev1.ResourceList) amount {
	return amount{MilliCPU: list.Name(p.cpu, resource.DecimalSI).Value(), Memory: list.Name(p.memory, resource.BinarySI).Value()}
}

func (p pool) set(list corev1.ResourceList, a amount) corev1.ResourceList {
	list[p.cpu] = *resource.NewQuantity(a.MilliCPU, resource.DecimalSI)
	list[p.memory] = *resource.NewQuantity(a.Memory, resource.BinarySI)
	return list
}
