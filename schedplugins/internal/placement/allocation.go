package placement

import (
	"encoding/json"
	"errors"

	"k8s.io/utils/cpuset"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
)

// Allocation is the exclusive CPUs, NUMA nodes and devices that one pod has on a node.
type Allocation struct {
	CPUs    []int // ascending
	NUMA    []NUMAShare
	Devices []DeviceShare
	// Exclusive and NUMAExclusive are the pod's own policies. They keep later pods of certain kinds off its cores or
	// NUMA nodes.
	Exclusive     extension.CPUExclusivePolicy
	NUMAExclusive extension.NUMAExclusivePolicy
}

// NUMAShare is what a pod has on one NUMA node. An exclusive CPU counts as 1000 millicores, even on a node that
// advertises more CPU than it has.
type NUMAShare struct {
	NodeID  int
	Amounts Amounts
}

// DeviceShare is what a pod has of one device.
type DeviceShare struct {
	Type      scheduling.DeviceType
	Minor     int32
	ID        string
	Share     Share
	Functions []extension.VirtualFunction // SR-IOV virtual functions
}

// Empty reports whether nothing is allocated.
func (a *Allocation) Empty() bool { return len(a.CPUs)+len(a.NUMA)+len(a.Devices) == 0 }

type typedAllocations struct {
	kind scheduling.DeviceType
	list *[]extension.DeviceAllocation
}

func byType(all *extension.DeviceAllocations) [3]typedAllocations {
	return [...]typedAllocations{{scheduling.GPU, &all.GPU}, {scheduling.RDMA, &all.RDMA}, {scheduling.FPGA, &all.FPGA}}
}

// ReadAllocation reads a bound pod's annotations. With an error it still returns the part that could be read.
func ReadAllocation(annotations map[string]string) (a Allocation, err error) {
	status, statusErr := extension.ReadResourceStatus(annotations)
	if status != nil {
		a.CPUs = status.CPUSet.List()
		for _, zone := range status.NUMANodeResources {
			a.NUMA = append(a.NUMA, NUMAShare{int(zone.Node), AmountsOf(zone.Resources)})
		}
		// Errors are ignored: these two annotations were checked before the pod was placed, and matter less than its
		// CPUs.
		spec, _ := extension.ReadResourceSpec(annotations)
		numa, _ := extension.ReadNUMATopologySpec(annotations)
		a.Exclusive, a.NUMAExclusive = spec.PreferredCPUExclusivePolicy, numa.SingleNUMANodeExclusive
	}
	devices, devicesErr := extension.ReadDeviceAllocations(annotations)
	if devices != nil {
		for _, typed := range byType(devices) {
			for _, one := range *typed.list {
				share := DeviceShare{Type: typed.kind, Minor: one.Minor, ID: one.ID, Share: shareOf(typed.kind, one.Resources)}
				if len(one.Resources) == 0 {
					share.Share.Percent = 100
				}
				if one.Extension != nil {
					share.Functions = one.Extension.VirtualFunctions
				}
				a.Devices = append(a.Devices, share)
			}
		}
	}
	return a, errors.Join(statusErr, devicesErr)
}

// ResourceStatus returns the value of extension.AnnotationResourceStatus, or "" for none.
func (a *Allocation) ResourceStatus() string {
	if len(a.CPUs)+len(a.NUMA) == 0 {
		return ""
	}
	status := extension.ResourceStatus{CPUSet: extension.CPUSet{CPUSet: cpuset.New(a.CPUs...)}}
	for _, zone := range a.NUMA {
		status.NUMANodeResources = append(status.NUMANodeResources,
			extension.NUMANodeResource{Node: int32(zone.NodeID), Resources: zone.Amounts.List()})
	}
	return encode(status)
}

// DeviceAllocated returns the value of extension.AnnotationDeviceAllocated, or "" for none.
func (a *Allocation) DeviceAllocated() string {
	if len(a.Devices) == 0 {
		return ""
	}
	var all extension.DeviceAllocations
	for _, typed := range byType(&all) {
		for _, share := range a.Devices {
			if share.Type != typed.kind {
				continue
			}
			one := extension.DeviceAllocation{Minor: share.Minor, ID: share.ID, Resources: share.Share.list(share.Type)}
			if len(share.Functions) > 0 {
				one.Extension = &extension.DeviceAllocationExtension{VirtualFunctions: share.Functions}
			}
			*typed.list = append(*typed.list, one)
		}
	}
	return encode(all)
}

func encode[T any](value T) string {
	text, _ := json.Marshal(value) // plain structs, which cannot fail
	return string(text)
}
