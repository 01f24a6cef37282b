package placement

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
)

// Demand is what a pod asks of a node's CPUs, NUMA nodes and devices.
type Demand struct {
	CPUDemand
	DeviceDemand
}

// CPUDemand is the part of a Demand that is not about devices.
type CPUDemand struct {
	Request Amounts
	Spec    extension.ResourceSpec // how its exclusive CPUs are to lie on physical cores
	NUMA    extension.NUMATopologySpec
	// WantsExclusiveCPUs is whether the pod asks for exclusive CPUs, and so must get them on any node.
	WantsExclusiveCPUs bool
	// CPUs is how many exclusive CPUs the pod gets if it asks for them, or if a node's policy gives them. It is 0 for a
	// pod that cannot have any.
	CPUs int
	// kubeletWouldPin is whether the kubelet's static CPU manager would give every container exclusive CPUs.
	kubeletWouldPin bool
}

// NeedsAllocation reports whether the pod needs an allocation even on a node that has no policy.
func (d *CPUDemand) NeedsAllocation() bool {
	return d.WantsExclusiveCPUs || d.NUMA.NUMATopologyPolicy != extension.NUMANone
}

// ReadCPUDemand reads a pod. Its error is worded for the pod's author.
func ReadCPUDemand(pod *corev1.Pod) (d CPUDemand, err error) {
	if d.Spec, err = extension.ReadResourceSpec(pod.Annotations); err != nil {
		return CPUDemand{}, err
	}
	if d.NUMA, err = extension.ReadNUMATopologySpec(pod.Annotations); err != nil {
		return CPUDemand{}, err
	}
	requests := extension.PodRequests(pod)
	native, batch, mid := extension.Native(requests), extension.Batch(requests), extension.Mid(requests)
	d.Request = Amounts{native.MilliCPU, native.Memory, batch.MilliCPU, batch.Memory, mid.MilliCPU, mid.Memory,
		extension.PodQuantity(pod, HugePages2Mi.Name()), extension.PodQuantity(pod, HugePages1Gi.Name())}
	for r := range d.Request {
		d.Request[r] = min(d.Request[r], maxAmount)
	}

	// extension.QoSLSE and QoSLSR are the QoS classes whose pods have exclusive CPUs.
	isExclusiveClass := func(class extension.QoSClass) bool {
		return class == extension.QoSLSE || class == extension.QoSLSR
	}
	policy := cmp.Or(d.Spec.RequiredCPUBindPolicy, d.Spec.PreferredCPUBindPolicy)
	if policy == extension.BindConstrainedBurst { // this policy asks for no exclusive CPUs
		return d, nil
	}
	milli := d.Request[CPU] - extension.Native(pod.Spec.Overhead).MilliCPU
	// Only prod pods, the priority class of ordinary services, can have them.
	eligible := isExclusiveClass(extension.QoS(pod)) && extension.Priority(pod) == extension.PriorityProd
	d.WantsExclusiveCPUs = eligible && isExclusiveClass(extension.ExplicitQoS(pod))
	switch {
	case d.WantsExclusiveCPUs && (milli <= 0 || milli%1000 != 0):
		return CPUDemand{}, fmt.Errorf("an %s pod gets CPUs of its own, and %dm is not a whole number of them; "+
			"request whole CPUs or use class LS", extension.QoS(pod), milli)
	case !d.WantsExclusiveCPUs && d.Spec.RequiredCPUBindPolicy != extension.BindDefault:
		return CPUDemand{}, fmt.Errorf("requiredCPUBindPolicy is for koord-prod pods whose label %s is LSE or LSR; "+
			"set that label or drop the policy", extension.LabelQoSClass)
	case eligible && milli > 0 && milli%1000 == 0:
		d.CPUs = int(min(milli/1000, extension.MaxCPUID+2)) // capped at one more than any machine has
		d.kubeletWouldPin = kubeletWouldPin(pod)
	}
	return d, nil
}

func kubeletWouldPin(pod *corev1.Pod) bool {
	for i := range pod.Spec.Containers {
		if milli := extension.Native(pod.Spec.Containers[i].Resources.Requests).MilliCPU; milli == 0 || milli%1000 != 0 {
			return false
		}
	}
	return extension.KubernetesQoS(pod) == corev1.PodQOSGuaranteed
}
