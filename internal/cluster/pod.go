package cluster

import (
	"math"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
)

// Key names an object.
type Key = types.NamespacedName

// Pod is what the manager remembers of a pod that has not ended. It never changes once stored.
type Pod struct {
	Key
	// Node is empty until the pod is bound.
	Node string
	Resources
	Identity    unique.Handle[Identity]
	OOMKills    []OOMKill
	Constraints PackedConstraints
	// Converted is extension.Converted.
	Converted bool
	// RequestsVendorGPUs is true if it requests whole cards under a device plugin's name, such as nvidia.com/gpu.
	RequestsVendorGPUs bool
}

// Resources is a pod's requests and class: all that decides how it counts against its node.
type Resources struct {
	Priority extension.PriorityClass
	// Request is its cpu and memory.
	Request extension.Amount
	// Batch and Mid are its requests of lent resources.
	Batch, Mid extension.Amount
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
		Key:      Key{Namespace: intern(pod.Namespace), Name: pod.Name},
		Node:     intern(pod.Spec.NodeName),
		Identity: newIdentity(pod),
		OOMKills: OOMKills(pod),

		Constraints:        packConstraints(pod, requests),
		Converted:          extension.Converted(pod),
		RequestsVendorGPUs: extension.ReadDeviceRequest(pod).VendorGPUs > 0,
		Resources: Resources{
			Priority:  extension.Priority(pod),
			IsBatch:   extension.IsBatch(pod),
			Request:   extension.Native(requests),
			Batch:     withoutOverflow(extension.Batch(requests)),
			Mid:       withoutOverflow(extension.Mid(requests)),
			Exclusive: extension.ExplicitQoS(pod) == extension.QoSLSE,
			Admitted:  pod.Status.StartTime != nil || pod.Status.Phase == corev1.PodRunning,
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

// withoutOverflow counts an amount that overflows as none, as the scheduler and the kubelet do.
// Otherwise one such pod, older than the rule against it, would fill its node.
func withoutOverflow(amount extension.Amount) extension.Amount {
	if amount.MilliCPU == math.MaxInt64 {
		amount.MilliCPU = 0
	}
	if amount.Memory == math.MaxInt64 {
		amount.Memory = 0
	}
	return amount
}

// intern shares one copy of a string between many records.
func intern(text string) string { return unique.Make(text).Value() }
