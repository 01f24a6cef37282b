package extension

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/internal/annotation"
)

// More ways to ask for devices.
const (
	// GPU asks for the same percentage of a card's compute and memory.
	GPU corev1.ResourceName = "koordinator.sh/gpu"
	// GPUShared is the number of cards over which a request is split.
	GPUShared corev1.ResourceName = "koordinator.sh/gpu.shared"
	FPGA      corev1.ResourceName = "koordinator.sh/fpga"
)

// Whole cards, under the names of their device plugins.
const (
	nvidiaGPU corev1.ResourceName = "nvidia.com/gpu"
	amdGPU    corev1.ResourceName = "amd.com/gpu"
	dcuGPU    corev1.ResourceName = "dcu.com/gpu"
)

// How a pod's devices are to be chosen.
const (
	AnnotationDeviceAllocateHint  = "scheduling.koordinator.sh/device-allocate-hint"
	AnnotationDeviceJointAllocate = "scheduling.koordinator.sh/device-joint-allocate"
)

// DeviceRequest is what a pod's containers ask for together, all aliases added up.
type DeviceRequest struct {
	// VendorGPUs counts the whole cards asked for under a device plugin's name, such as nvidia.com/gpu.
	VendorGPUs                                                     int64
	GPU, GPUCore, GPUMemory, GPUMemoryRatio, GPUShared, RDMA, FPGA int64
}

// LegacyDeviceResource returns the older name of a device resource, under kubernetes.io.
func LegacyDeviceResource(name corev1.ResourceName) corev1.ResourceName {
	return corev1.ResourceName("kubernetes.io/" + strings.TrimPrefix(string(name), "koordinator.sh/"))
}

// DeviceResources lists the device resources under koordinator.sh.
func DeviceResources() []corev1.ResourceName {
	return []corev1.ResourceName{GPU, GPUCore, GPUMemory, GPUMemoryRatio, GPUShared, "koordinator.sh/gpu-shared", RDMA, FPGA}
}

func (r *DeviceRequest) field(name corev1.ResourceName) *int64 {
	switch name {
	case nvidiaGPU, amdGPU, dcuGPU:
		return &r.VendorGPUs
	case GPU, "kubernetes.io/gpu":
		return &r.GPU
	case GPUCore, "kubernetes.io/gpu-core":
		return &r.GPUCore
	case GPUMemory, "kubernetes.io/gpu-memory":
		return &r.GPUMemory
	case GPUMemoryRatio, "kubernetes.io/gpu-memory-ratio":
		return &r.GPUMemoryRatio
	case GPUShared, "koordinator.sh/gpu-shared":
		return &r.GPUShared
	case RDMA, "kubernetes.io/rdma":
		return &r.RDMA
	case FPGA, "kubernetes.io/fpga":
		return &r.FPGA
	default:
		return nil
	}
}

// ReadDeviceRequest adds up a pod's requests for devices.
func ReadDeviceRequest(pod *corev1.Pod) (request DeviceRequest) {
	counted := map[corev1.ResourceName]bool{}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			for name := range containers[i].Resources.Requests {
				if field := request.field(name); field != nil && !counted[name] {
					counted[name] = true
					*field = saturatingAdd(*field, PodQuantity(pod, name))
				}
			}
		}
	}
	return request
}

// DeviceScope is a part of a machine within which devices must lie.
type DeviceScope string

const (
	ScopeNode     DeviceScope = ""
	ScopeNUMANode DeviceScope = "NUMANode"
	ScopePCIe     DeviceScope = "PCIe"
	ScopeDevice   DeviceScope = "Device"
)

// DeviceStrategy changes how the amount of a request is read.
type DeviceStrategy string

const (
	// ApplyForAll gives the amount on every matching device.
	ApplyForAll DeviceStrategy = "ApplyForAll"
	// RequestsAsCount reads the amount as a number of devices.
	RequestsAsCount DeviceStrategy = "RequestsAsCount"
)

// DeviceExclusivePolicy says what a pod does not share.
type DeviceExclusivePolicy string

// DeviceLevel takes the whole of each device.
const DeviceLevel DeviceExclusivePolicy = "DeviceLevel"

// DeviceHints is the value of AnnotationDeviceAllocateHint.
type DeviceHints struct {
	GPU  DeviceHint `json:"gpu"`
	RDMA DeviceHint `json:"rdma"`
	FPGA DeviceHint `json:"fpga"`
}

// DeviceHint narrows the choice of one type of device.
type DeviceHint struct {
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// VFSelector, even an empty one, asks for one virtual function of each device.
	VFSelector            *metav1.LabelSelector `json:"vfSelector,omitempty"`
	AllocateStrategy      DeviceStrategy        `json:"allocateStrategy,omitempty"`
	RequiredTopologyScope DeviceScope           `json:"requiredTopologyScope,omitempty"`
	ExclusivePolicy       DeviceExclusivePolicy `json:"exclusivePolicy,omitempty"`
}

// ReadDeviceHints reads AnnotationDeviceAllocateHint.
func ReadDeviceHints(annotations map[string]string) (hints DeviceHints, err error) {
	const where = "annotation " + AnnotationDeviceAllocateHint + ": "
	if err := annotation.DecodeStrictInto(annotations, AnnotationDeviceAllocateHint, `{"rdma":{"vfSelector":{}}}`, &hints); err != nil {
		return DeviceHints{}, err
	}
	for _, hint := range []*DeviceHint{&hints.GPU, &hints.RDMA, &hints.FPGA} {
		for _, err := range []error{
			canonical(where+"allocateStrategy", &hint.AllocateStrategy, as(ApplyForAll), as(RequestsAsCount)),
			canonical(where+"exclusivePolicy", &hint.ExclusivePolicy, as(DeviceLevel)),
			canonical(where+"requiredTopologyScope", &hint.RequiredTopologyScope,
				as(ScopeDevice), as(ScopePCIe), as(ScopeNUMANode), enumName[DeviceScope]{"Node", ScopeNode}),
		} {
			if err != nil {
				return DeviceHints{}, err
			}
		}
	}
	return hints, nil
}

// JointScope says how close jointly allocated devices must be.
type JointScope string

// SamePCIe demands that every type is found under the same PCIe switches.
const SamePCIe JointScope = "SamePCIe"

// DeviceJointAllocate is the value of AnnotationDeviceJointAllocate.
type DeviceJointAllocate struct {
	// DeviceTypes holds gpu, rdma or fpga. The others follow the first.
	DeviceTypes   []string   `json:"deviceTypes,omitempty"`
	RequiredScope JointScope `json:"requiredScope,omitempty"`
}

// ReadDeviceJointAllocate reads AnnotationDeviceJointAllocate.
func ReadDeviceJointAllocate(annotations map[string]string) (joint DeviceJointAllocate, err error) {
	const where = "annotation " + AnnotationDeviceJointAllocate + ": "
	const example = `{"deviceTypes":["gpu","rdma"],"requiredScope":"SamePCIe"}`
	if err := annotation.DecodeStrictInto(annotations, AnnotationDeviceJointAllocate, example, &joint); err != nil {
		return DeviceJointAllocate{}, err
	}
	for i := range joint.DeviceTypes {
		at := fmt.Sprintf("%sdeviceTypes[%d]", where, i)
		if err := canonical(at, &joint.DeviceTypes[i], as("gpu"), as("rdma"), as("fpga")); err != nil {
			return DeviceJointAllocate{}, err
		}
	}
	err = canonical(where+"requiredScope", &joint.RequiredScope, as(SamePCIe))
	return joint, err
}
