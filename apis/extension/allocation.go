package extension

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/cpuset"

	"headroom.dev/headroom/apis/internal/annotation"
)

// What the scheduler allocated to a pod. A pod's author may not write these.
const (
	AnnotationResourceStatus  = "scheduling.koordinator.sh/resource-status"
	AnnotationDeviceAllocated = "scheduling.koordinator.sh/device-allocated"
)

// MaxCPUID is the highest CPU number that Linux supports.
const MaxCPUID = 8191

// CPUSet is a set of CPUs whose JSON form is the kernel's list, such as "0-3,8".
type CPUSet struct{ cpuset.CPUSet }

// ParseCPUSet reads the kernel's list form. It refuses numbers over MaxCPUID
// first, because expanding a range such as 0-9999999999 would exhaust memory.
func ParseCPUSet(text string) (cpuset.CPUSet, error) {
	text = strings.ReplaceAll(strings.TrimSpace(text), ", ", ",")
	listed := 0
	for span := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		from, to, _ := strings.Cut(span, "-")
		first, firstErr := strconv.Atoi(from)
		last, lastErr := strconv.Atoi(cmp.Or(to, from))
		if firstErr != nil || lastErr != nil || first > last || last > MaxCPUID {
			return cpuset.New(), fmt.Errorf("%.20q is not a CPU number, or a range of them, from 0 to %d", span, MaxCPUID)
		}
		listed += last - first + 1
		if listed > MaxCPUID+1 {
			return cpuset.New(), fmt.Errorf("the list names more than %d CPUs", MaxCPUID+1)
		}
	}
	return cpuset.Parse(text)
}

// MarshalJSON writes the list form.
func (s CPUSet) MarshalJSON() ([]byte, error) { return json.Marshal(s.String()) }

// UnmarshalJSON reads the list form.
func (s *CPUSet) UnmarshalJSON(data []byte) (err error) {
	var text string
	if err = json.Unmarshal(data, &text); err == nil {
		s.CPUSet, err = ParseCPUSet(text)
	}
	return err
}

// IsZero lets encoding/json leave out an empty set.
func (s CPUSet) IsZero() bool { return s.IsEmpty() }

// ResourceStatus is the value of AnnotationResourceStatus.
type ResourceStatus struct {
	// CPUSet is empty for a pod that runs in a shared pool.
	CPUSet            CPUSet             `json:"cpuset,omitzero"`
	NUMANodeResources []NUMANodeResource `json:"numaNodeResources,omitempty"`
}

// NUMANodeResource is what a pod was given on one NUMA node.
type NUMANodeResource struct {
	Node      int32               `json:"node"`
	Resources corev1.ResourceList `json:"resources,omitempty"`
}

// ReadResourceStatus reads AnnotationResourceStatus.
func ReadResourceStatus(annotations map[string]string) (*ResourceStatus, error) {
	return annotation.Decode[ResourceStatus](annotations, AnnotationResourceStatus,
		`{"cpuset":"0-3","numaNodeResources":[{"node":0}]}`)
}

// DeviceAllocations is the value of AnnotationDeviceAllocated.
type DeviceAllocations struct {
	GPU  []DeviceAllocation `json:"gpu,omitempty"`
	RDMA []DeviceAllocation `json:"rdma,omitempty"`
	FPGA []DeviceAllocation `json:"fpga,omitempty"`
}

// DeviceAllocation is a pod's share of one device.
type DeviceAllocation struct {
	Minor     int32                      `json:"minor"`
	ID        string                     `json:"id,omitempty"`
	Resources corev1.ResourceList        `json:"resources,omitempty"`
	Extension *DeviceAllocationExtension `json:"extension,omitempty"`
}

// DeviceAllocationExtension lists the virtual functions given to a pod.
type DeviceAllocationExtension struct {
	VirtualFunctions []VirtualFunction `json:"vfs,omitempty"`
}

// VirtualFunction is one SR-IOV function of a NIC.
type VirtualFunction struct {
	Minor int32  `json:"minor,omitempty"`
	BusID string `json:"busID,omitempty"`
}

// ReadDeviceAllocations reads AnnotationDeviceAllocated.
func ReadDeviceAllocations(annotations map[string]string) (*DeviceAllocations, error) {
	return annotation.Decode[DeviceAllocations](annotations, AnnotationDeviceAllocated, `{"gpu":[{"minor":0}]}`)
}
