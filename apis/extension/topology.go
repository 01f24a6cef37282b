package extension

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"headroom.dev/headroom/apis/internal/annotation"
)

// What the koordlet writes on a node's NodeResourceTopology.
const (
	AnnotationCPUTopology      = "node.koordinator.sh/cpu-topology"
	AnnotationCPUBasicInfo     = "node.koordinator.sh/cpu-basic-info"
	AnnotationCPUSharedPools   = "node.koordinator.sh/cpu-shared-pools"
	AnnotationBECPUSharedPools = "node.koordinator.sh/be-cpu-shared-pools"
	AnnotationPodCPUAllocs     = "node.koordinator.sh/pod-cpu-allocs"
	AnnotationCPUManagerPolicy = "kubelet.koordinator.sh/cpu-manager-policy"
	// AnnotationCPUCaches lists the caches that several cores share.
	AnnotationCPUCaches = "headroom.dev/cpu-caches"
	// AnnotationOfflineCPUs is a CPU list, absent when all are online.
	AnnotationOfflineCPUs = "headroom.dev/offline-cpus"
)

// What the koordlet writes on a node's Device.
const (
	LabelGPUVendor        = "node.koordinator.sh/gpu-vendor"
	LabelGPUModel         = "node.koordinator.sh/gpu-model"
	LabelGPUDriverVersion = "node.koordinator.sh/gpu-driver-version"
)

// CPUTopology is the value of AnnotationCPUTopology: the online CPUs.
type CPUTopology struct {
	Detail []CPUInfo `json:"detail"`
}

// CPUInfo places one CPU. Core numbers are unique across the node.
type CPUInfo struct {
	ID     int `json:"id"`
	Core   int `json:"core"`
	Socket int `json:"socket"`
	Node   int `json:"node"`
}

// CPUBasicInfo is the value of AnnotationCPUBasicInfo.
type CPUBasicInfo struct {
	CPUModel           string `json:"cpuModel,omitempty"`
	HyperThreadEnabled bool   `json:"hyperThreadEnabled,omitempty"`
	TurboEnabled       bool   `json:"turboEnabled,omitempty"`
	CatL3CbmMask       string `json:"catL3CbmMask,omitempty"`
	VendorID           string `json:"vendorID,omitempty"`
}

// CPUSharedPool is one NUMA node's entry in AnnotationCPUSharedPools or AnnotationBECPUSharedPools.
type CPUSharedPool struct {
	Socket int    `json:"socket"`
	Node   int    `json:"node"`
	CPUSet CPUSet `json:"cpuset"`
}

// PodCPUAlloc is an entry in AnnotationPodCPUAllocs: CPUs that the kubelet gave to a pod.
type PodCPUAlloc struct {
	Namespace        string    `json:"namespace,omitempty"`
	Name             string    `json:"name,omitempty"`
	UID              types.UID `json:"uid"`
	CPUSet           CPUSet    `json:"cpuset"`
	ManagedByKubelet bool      `json:"managedByKubelet,omitempty"`
}

// CPUManagerPolicy is the value of AnnotationCPUManagerPolicy.
type CPUManagerPolicy struct {
	Policy       string            `json:"policy"`
	Options      map[string]string `json:"options,omitempty"`
	ReservedCPUs CPUSet            `json:"reservedCPUs,omitzero"`
}

// CPUCache is an entry in AnnotationCPUCaches.
type CPUCache struct {
	Level  int    `json:"level"`
	Bytes  int64  `json:"bytes,omitempty"`
	CPUSet CPUSet `json:"cpuset"`
}

// ReadCPUTopology reads AnnotationCPUTopology.
func ReadCPUTopology(annotations map[string]string) (*CPUTopology, error) {
	return annotation.Decode[CPUTopology](annotations, AnnotationCPUTopology, `{"detail":[{"id":0,"core":0,"socket":0,"node":0}]}`)
}

// ReadCPUBasicInfo reads AnnotationCPUBasicInfo.
func ReadCPUBasicInfo(annotations map[string]string) (*CPUBasicInfo, error) {
	return annotation.Decode[CPUBasicInfo](annotations, AnnotationCPUBasicInfo, `{"cpuModel":"m","hyperThreadEnabled":true}`)
}

// ReadCPUManagerPolicy reads AnnotationCPUManagerPolicy.
func ReadCPUManagerPolicy(annotations map[string]string) (*CPUManagerPolicy, error) {
	return annotation.Decode[CPUManagerPolicy](annotations, AnnotationCPUManagerPolicy, `{"policy":"static","reservedCPUs":"0"}`)
}

// ReadPodCPUAllocs reads AnnotationPodCPUAllocs.
func ReadPodCPUAllocs(annotations map[string]string) ([]PodCPUAlloc, error) {
	allocs, err := annotation.Decode[[]PodCPUAlloc](annotations, AnnotationPodCPUAllocs,
		`[{"uid":"u","cpuset":"2-3","managedByKubelet":true}]`)
	return ptr.Deref(allocs, nil), err
}
