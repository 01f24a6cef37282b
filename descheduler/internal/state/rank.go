package state

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
)

// Rank says how much a pod matters. The lowest moves first.
type Rank [6]int32

// Rank is by priority class, priority, Kubernetes' QoS class, ours, deletion cost and eviction cost.
func (p *Pod) Rank() Rank {
	return Rank{
		indexIn(p.Class, extension.PriorityFree, extension.PriorityBatch, extension.PriorityMid), p.Priority,
		indexIn(p.KubernetesQoS, corev1.PodQOSBestEffort, corev1.PodQOSBurstable),
		indexIn(p.QoS, extension.QoSBE, extension.QoSLS, extension.QoSLSR),
		p.Eviction.DeletionCost, p.Eviction.EvictionCost,
	}
}

// Compare orders ranks from the lowest.
func (r Rank) Compare(other Rank) int { return slices.Compare(r[:], other[:]) }

// CompareNames breaks ties between pods.
func (p *Pod) CompareNames(other *Pod) int {
	return cmp.Or(cmp.Compare(p.Name, other.Name), cmp.Compare(p.Namespace, other.Namespace))
}

// indexIn returns a value's position in order. Any other value comes last.
func indexIn[T comparable](value T, order ...T) int32 {
	if i := slices.Index(order, value); i >= 0 {
		return int32(i)
	}
	return int32(len(order))
}
