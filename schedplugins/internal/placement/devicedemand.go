package placement

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
)

// maxDevices is more of one type than any machine has.
const maxDevices = 1024

// DeviceDemand is the part of a Demand that is about devices.
type DeviceDemand struct {
	// requests has at most one entry for each type of device. The joint types, whose devices are chosen together so
	// that they lie close to each other, come first, and joint is their number.
	requests []deviceRequest
	joint    int
	// samePCIe demands that the joint types lie under the same PCIe switches.
	samePCIe bool
	// perSwitch gives every joint type a device under each PCIe switch that is used, even if that is more than the pod
	// requests.
	perSwitch bool
	// vendorOnly is true if the pod asks only for whole GPUs by a vendor's resource name, which a device plugin can
	// serve.
	vendorOnly bool
	// prefersPlugin is true for such a pod if it is batch or mid. Cards that are allocated to it would keep other
	// schedulers' services from all of the node's GPUs, and the device plugin's choice does not.
	prefersPlugin bool
}

// HasDevices reports whether the pod asks for any.
func (d *DeviceDemand) HasDevices() bool { return len(d.requests) > 0 }

// deviceRequest asks for the same share of several devices of one type.
type deviceRequest struct {
	kind scheduling.DeviceType
	// count is 0 for all that match the selector.
	count int
	// each is the share of each device. It gives memory either as Percent or as Bytes; the device's size gives the
	// other.
	each                 Share
	selector, vfSelector labels.Selector       // for devices, and for their SR-IOV virtual functions; nil if absent
	scope                extension.DeviceScope // how close together the devices must be
}

// shareOn returns the share that the request takes of one device.
func (w *deviceRequest) shareOn(d *device) Share {
	share := w.each
	if share.Bytes == 0 {
		share.Bytes = d.capacity.Bytes * share.Percent / 100
	} else if d.capacity.Bytes > 0 {
		share.Percent = share.Bytes * 100 / d.capacity.Bytes
	}
	return share
}

// ReadDeviceDemand reads a pod. Its error is worded for the pod's author.
func ReadDeviceDemand(pod *corev1.Pod) (d DeviceDemand, err error) {
	request := extension.ReadDeviceRequest(pod)
	if request == (extension.DeviceRequest{}) {
		return d, nil
	}
	hints, err := extension.ReadDeviceHints(pod.Annotations)
	if err != nil {
		return d, err
	}
	d.vendorOnly = request == extension.DeviceRequest{VendorGPUs: request.VendorGPUs} && hints == extension.DeviceHints{}
	// A Reservation needs its cards allocated, or shares of them would be given to other pods.
	d.prefersPlugin = d.vendorOnly && extension.YieldsToServices(pod) && pod.Annotations[extension.AnnotationReservePod] == ""

	gpu, gpuErr := gpuRequest(request, hints.GPU)
	rdma, rdmaErr := percentRequest(scheduling.RDMA, request.RDMA, hints.RDMA)
	fpga, fpgaErr := percentRequest(scheduling.FPGA, request.FPGA, hints.FPGA)
	for _, read := range []struct {
		deviceRequest *deviceRequest
		err           error
		hint          extension.DeviceHint
	}{{gpu, gpuErr, hints.GPU}, {rdma, rdmaErr, hints.RDMA}, {fpga, fpgaErr, hints.FPGA}} {
		if read.err == nil && read.deviceRequest != nil {
			read.err = read.deviceRequest.applyHint(read.hint)
			d.requests = append(d.requests, *read.deviceRequest)
		}
		if read.err != nil {
			return DeviceDemand{}, read.err
		}
	}
	err = d.readJoint(pod)
	return d, err
}

func gpuRequest(r extension.DeviceRequest, hint extension.DeviceHint) (*deviceRequest, error) {
	// itemized is for a request that states compute, memory or a number of cards separately.
	itemized := r.GPUCore != 0 || r.GPUMemory != 0 || r.GPUMemoryRatio != 0 || r.GPUShared != 0
	switch {
	case r.VendorGPUs == 0 && r.GPU == 0 && !itemized:
		return nil, nil
	case hint.AllocateStrategy != "":
		return nil, fmt.Errorf("annotation %s: allocateStrategy is not for GPUs; drop it",
			extension.AnnotationDeviceAllocateHint)
	case r.VendorGPUs != 0 && (r.GPU != 0 || itemized), r.GPU != 0 && itemized:
		return nil, fmt.Errorf("GPUs are requested in two ways; "+
			"use one of nvidia.com/gpu, %s, or %s with a memory request", extension.GPU, extension.GPUCore)
	case r.VendorGPUs != 0:
		r.GPUCore = min(r.VendorGPUs, maxDevices) * 100
		r.GPUMemoryRatio = r.GPUCore
	case r.GPU != 0:
		r.GPUCore, r.GPUMemoryRatio = r.GPU, r.GPU
	case (r.GPUMemory == 0) == (r.GPUMemoryRatio == 0):
		return nil, fmt.Errorf("a share of a GPU needs either %s or %s; request exactly one",
			extension.GPUMemory, extension.GPUMemoryRatio)
	}
	cards := r.GPUShared
	if cards == 0 {
		largest := max(r.GPUCore, r.GPUMemoryRatio)
		if largest > 100 && largest%100 != 0 {
			return nil, fmt.Errorf("%d percent of a GPU is over 100 and not a multiple of it; "+
				"request whole cards, or name their number in %s", largest, extension.GPUShared)
		}
		cards = max(largest/100, 1)
	}
	each := Share{Percent: r.GPUMemoryRatio / cards, Core: r.GPUCore / cards, Bytes: min((r.GPUMemory-1)/cards+1, maxAmount)}
	if r.GPUMemory == 0 {
		each.Bytes = 0
	}
	if r.GPUCore%cards != 0 || r.GPUMemoryRatio%cards != 0 || each.Core > 100 || each.Percent > 100 {
		return nil, fmt.Errorf("gpu-core %d and gpu-memory-ratio %d do not split evenly over %d cards with at most "+
			"100 on each; request multiples of %d",
			r.GPUCore, r.GPUMemoryRatio, cards, cards)
	}
	return &deviceRequest{kind: scheduling.GPU, count: int(min(cards, maxDevices)), each: each}, nil
}

// percentRequest reads a request in which 100 stands for one whole device.
func percentRequest(kind scheduling.DeviceType, amount int64, hint extension.DeviceHint) (*deviceRequest, error) {
	w := &deviceRequest{kind: kind, count: int(min(max(amount/100, 1), maxDevices)), each: Share{Percent: min(amount, 100)}}
	switch {
	case amount == 0:
		return nil, nil
	case hint.AllocateStrategy == extension.RequestsAsCount:
		w.count, w.each.Percent = int(min(amount, maxDevices)), 1
	case amount > 100 && amount%100 != 0:
		return nil, fmt.Errorf("%s %d is over 100 and not a multiple of it; request whole devices",
			percentResource(kind), amount)
	case hint.AllocateStrategy == extension.ApplyForAll:
		w.count = 0
	}
	return w, nil
}

func (w *deviceRequest) applyHint(hint extension.DeviceHint) (err error) {
	fail := func(field string, err error) error {
		return fmt.Errorf("annotation %s: %s.%s: %w", extension.AnnotationDeviceAllocateHint, w.kind, field, err)
	}
	if hint.Selector != nil {
		if w.selector, err = metav1.LabelSelectorAsSelector(hint.Selector); err != nil {
			return fail("selector", err)
		}
	}
	if hint.VFSelector != nil {
		if w.vfSelector, err = metav1.LabelSelectorAsSelector(hint.VFSelector); err != nil {
			return fail("vfSelector", err)
		}
	}
	if hint.ExclusivePolicy == extension.DeviceLevel {
		w.each = Share{Percent: 100}
		if w.kind == scheduling.GPU {
			w.each.Core = 100
		}
	}
	w.scope = hint.RequiredTopologyScope
	if w.scope == extension.ScopeDevice && w.count != 1 {
		return fail("requiredTopologyScope", errors.New("one device cannot hold this request; write PCIe or NUMANode"))
	}
	return nil
}

// readJoint moves the joint types to the front. GPUs and NICs are joint unless the pod names others.
func (d *DeviceDemand) readJoint(pod *corev1.Pod) error {
	joint, err := extension.ReadDeviceJointAllocate(pod.Annotations)
	if err != nil {
		return err
	}
	d.samePCIe = joint.RequiredScope == extension.SamePCIe
	d.perSwitch = len(joint.DeviceTypes) > 0
	if !d.perSwitch {
		joint.DeviceTypes = []string{string(scheduling.GPU), string(scheduling.RDMA)}
	}
	for _, kind := range joint.DeviceTypes {
		if i := slices.IndexFunc(d.requests, func(w deviceRequest) bool { return string(w.kind) == kind }); i >= d.joint {
			d.requests[d.joint], d.requests[i] = d.requests[i], d.requests[d.joint]
			d.joint++
		}
	}
	if d.joint < 2 {
		d.joint = 0
	}
	return nil
}
