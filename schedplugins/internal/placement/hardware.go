package placement

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
)

// Share is part of one device.
type Share struct {
	// Percent is of a GPU's memory, or of the whole of another device.
	Percent int64
	// Core is the percentage of a GPU's compute, and Bytes is its memory.
	Core, Bytes int64
}

func (s Share) plus(o Share) Share {
	return Share{s.Percent + o.Percent, s.Core + o.Core, s.Bytes + o.Bytes}
}
func (s Share) minus(o Share) Share {
	return Share{s.Percent - o.Percent, s.Core - o.Core, s.Bytes - o.Bytes}
}
func (s Share) within(o Share) bool {
	return s.Percent <= o.Percent && s.Core <= o.Core && s.Bytes <= o.Bytes
}

func percentResource(kind scheduling.DeviceType) corev1.ResourceName {
	switch kind {
	case scheduling.GPU:
		return extension.GPUMemoryRatio
	case scheduling.RDMA:
		return extension.RDMA
	default:
		return extension.FPGA
	}
}

func shareOf(kind scheduling.DeviceType, list corev1.ResourceList) Share {
	return Share{WholeNumber(list[percentResource(kind)]), WholeNumber(list[extension.GPUCore]),
		WholeNumber(list[extension.GPUMemory])}
}

func (s Share) list(kind scheduling.DeviceType) corev1.ResourceList {
	list := corev1.ResourceList{percentResource(kind): *resource.NewQuantity(s.Percent, resource.DecimalSI)}
	if kind == scheduling.GPU {
		list[extension.GPUCore] = *resource.NewQuantity(s.Core, resource.DecimalSI)
		list[extension.GPUMemory] = *resource.NewQuantity(s.Bytes, resource.BinarySI)
	}
	return list
}

// unknown is the NUMA node or PCIe switch of a device that reports none.
const unknown = -1

type device struct {
	kind     scheduling.DeviceType
	minor    int32 // the device's number among those of its type
	id       string
	healthy  bool
	capacity Share
	labels   labels.Set
	numaID   int
	// pcie is the index of the device's PCIe switch among the machine's.
	pcie      int
	functions []virtualFunction // sorted by PCI address
}

// virtualFunction is an SR-IOV virtual function of a device.
type virtualFunction struct {
	extension.VirtualFunction
	labels labels.Set
}

// Devices is what a Device object says.
type Devices struct{ list []device }

// ReadDevices reads a Device object. It leaves out an entry without a minor, or with one already listed.
func ReadDevices(object *scheduling.Device) *Devices {
	d := &Devices{}
	switches := map[string]int{}
	for _, info := range object.Spec.Devices {
		if info.Minor == nil || d.index(info.Type, *info.Minor, "") >= 0 {
			continue
		}
		one := device{
			kind:     info.Type,
			minor:    *info.Minor,
			id:       info.ID,
			healthy:  info.Health,
			labels:   info.Labels,
			capacity: shareOf(info.Type, info.Resources),
			numaID:   unknown,
			pcie:     unknown,
		}
		if _, stated := info.Resources[percentResource(info.Type)]; !stated {
			one.capacity.Percent = 100
		}
		if _, stated := info.Resources[extension.GPUCore]; !stated && info.Type == scheduling.GPU {
			one.capacity.Core = 100
		}
		if at := info.Topology; at != nil {
			one.numaID = max(int(at.NodeID), unknown)
			key := fmt.Sprint(at.NodeID, "/", at.PCIEID)
			if at.PCIEID != "" {
				if _, seen := switches[key]; !seen {
					switches[key] = len(switches)
				}
				one.pcie = switches[key]
			}
		}
		for _, group := range info.VFGroups {
			for _, vf := range group.VFs {
				one.functions = append(one.functions, virtualFunction{extension.VirtualFunction(vf), group.Labels})
			}
		}
		slices.SortFunc(one.functions, func(a, b virtualFunction) int { return cmp.Compare(a.BusID, b.BusID) })
		d.list = append(d.list, one)
	}
	slices.SortFunc(d.list, func(a, b device) int { return cmp.Compare(a.minor, b.minor) })
	return d
}

// index finds a device by its ID, which stays the same if the devices are renumbered, or else by its minor.
func (d *Devices) index(kind scheduling.DeviceType, minor int32, id string) int {
	if i := slices.IndexFunc(d.list, func(one device) bool { return id != "" && one.kind == kind && one.id == id }); i >= 0 {
		return i
	}
	return slices.IndexFunc(d.list, func(one device) bool { return one.kind == kind && one.minor == minor })
}
