package cluster

import (
	"math"
	"unique"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
)

// Key names a pod.
type Key struct{ Namespace, Name string }

// Pod is what the manager remembers of a pod that has not ended. It never changes once stored.
type Pod struct {
	Key
	// Node is empty until the pod is bound.
	Node string
	Demand
	Identity unique.Handle[Identity]
	OOMKills []OOMKill
}

// Demand is what a pod asks of its node.
type Demand struct {
	Priority extension.PriorityClass
	// Request is its cpu and memory.
	Request extension.Amount
	// Batch, LegacyBatch and Mid are its requests of lent resources, by spelling.
	Batch, LegacyBatch, Mid extension.Amount
	// Zones has a bit for each NUMA node that it was given resources on.
	Zones uint64
	// IsBatch is extension.IsBatch.
	IsBatch bool
	// Exclusive is true for LSE, whose idle CPUs nobody else may use.
	Exclusive bool
	// Admitted is true once the kubelet has accepted the pod.
	Admitted bool
}

// NewPod keeps what the manager needs of a pod.
func NewPod(pod *corev1.Pod) *Pod {
	requests := extension.PodRequests(pod)
	record := &Pod{
		Key:      Key{intern(pod.Namespace), pod.Name},
		Node:     intern(pod.Spec.NodeName),
		Identity: newIdentity(pod),
		OOMKills: OOMKills(pod),
		Demand: Demand{
			Priority:    extension.Priority(pod),
			IsBatch:     extension.IsBatch(pod),
			Request:     extension.Native(requests),
			Batch:       lent(requests, extension.BatchCPU, extension.BatchMemory),
			LegacyBatch: lent(requests, extension.LegacyBatchCPU, extension.LegacyBatchMemory),
			Mid:         lent(requests, extension.MidCPU, extension.MidMemory),
			Exclusive:   extension.ExplicitQoS(pod) == extension.QoSLSE,
			Admitted:    pod.Status.StartTime != nil || pod.Status.Phase == corev1.PodRunning,
		},
	}
	// The koordlet reports an allocation that cannot be read; here it only means all zones.
	if status, _ := extension.ReadResourceStatus(pod.Annotations); status != nil {
		for _, zone := range status.NUMANodeResources {
			if zone.Node >= 0 && zone.Node < 64 {
				record.Zones |= 1 << zone.Node
			}
		}
	}
	return record
}

// lent reads lent resources of one spelling only. An amount that overflows counts as none, as it does for the
// scheduler and the kubelet. Otherwise one such pod, older than the rule against it, would fill its node.
func lent(requests corev1.ResourceList, cpu, memory corev1.ResourceName) extension.Amount {
	amount := extension.Lent(corev1.ResourceList{cpu: requests[cpu], memory: requests[memory]})
	if amount.MilliCPU == math.MaxInt64 {
		amount.MilliCPU = 0
	}
	if amount.Memory == math.MaxInt64 {
		amount.Memory = 0
	}
	return amount
}

// awaitsLegacyBatch reports whether the pod can be scheduled only where the older spelling is on offer.
func (p *Pod) awaitsLegacyBatch() bool {
	return p != nil && p.Node == "" && p.LegacyBatch != extension.Amount{}
}

// intern shares one copy of a string that many records hold.
func intern(text string) string { return unique.Make(text).Value() }
