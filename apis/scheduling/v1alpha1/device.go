package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Device lists the GPUs and RDMA NICs of the node of the same name. The koordlet writes it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:printcolumn:name="GPU-Model",type=string,JSONPath=`.metadata.labels.node\.koordinator\.sh/gpu-model`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Device struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   DeviceSpec   `json:"spec,omitempty"`
	Status DeviceStatus `json:"status,omitempty"`
}

// DeviceList is a list of Devices.
//
// +kubebuilder:object:root=true
type DeviceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Device `json:"items"`
}

// DeviceSpec is a node's hardware.
type DeviceSpec struct {
	// Sorted by type, then minor.
	Devices []DeviceInfo `json:"devices,omitempty"`
}

// DeviceType is a kind of device.
type DeviceType string

// The kinds of device.
const (
	GPU  DeviceType = "gpu"
	RDMA DeviceType = "rdma"
	FPGA DeviceType = "fpga"
)

// DeviceInfo is one device.
type DeviceInfo struct {
	Type   DeviceType        `json:"type,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	// A GPU's UUID, or a NIC's PCI address.
	ID       string `json:"id,omitempty"`
	Minor    *int32 `json:"minor,omitempty"`
	ModuleID *int32 `json:"moduleID,omitempty"`
	// +kubebuilder:default=false
	Health bool `json:"health"`
	// Capacity in a Device, use in a NodeMetric.
	Resources  corev1.ResourceList    `json:"resources,omitempty"`
	Topology   *DeviceTopology        `json:"topology,omitempty"`
	VFGroups   []VirtualFunctionGroup `json:"vfGroups,omitempty"`
	Conditions []metav1.Condition     `json:"conditions,omitempty"`
}

// DeviceTopology is where a device is attached.
type DeviceTopology struct {
	// -1 when unknown.
	SocketID int32 `json:"socketID"`
	// The NUMA node; -1 when unknown.
	NodeID int32 `json:"nodeID"`
	// The same for devices behind one PCIe switch.
	PCIEID string `json:"pcieID"`
	// The PCI address.
	BusID string `json:"busID,omitempty"`
}

// VirtualFunctionGroup is a set of interchangeable SR-IOV functions.
type VirtualFunctionGroup struct {
	Labels map[string]string `json:"labels,omitempty"`
	VFs    []VirtualFunction `json:"vfs,omitempty"`
}

// VirtualFunction is one SR-IOV function.
type VirtualFunction struct {
	Minor int32  `json:"minor"`
	BusID string `json:"busID,omitempty"`
}

// DeviceStatus records which pods hold devices.
type DeviceStatus struct {
	Allocations []DeviceAllocation `json:"allocations,omitempty"`
}

// DeviceAllocation lists the holders of one kind of device.
type DeviceAllocation struct {
	Type    DeviceType             `json:"type,omitempty"`
	Entries []DeviceAllocationItem `json:"entries,omitempty"`
}

// DeviceAllocationItem is one pod's devices.
type DeviceAllocationItem struct {
	Name      string  `json:"name,omitempty"`
	Namespace string  `json:"namespace,omitempty"`
	UUID      string  `json:"uuid,omitempty"`
	Minors    []int32 `json:"minors,omitempty"`
}
