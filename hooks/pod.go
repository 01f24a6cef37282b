package hooks

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
)

// Pod is what the rules need to know about a pod.
type Pod struct {
	UID           types.UID
	QoS           extension.QoSClass
	KubernetesQoS corev1.PodQOSClass
	// Containers holds init containers and sidecars too, by name.
	Containers map[string]Demand
	// Total is the demand of the pod's own cgroup.
	Total Demand

	// Allocation and Devices are the scheduler's, unchecked. Either may be nil.
	Allocation *extension.ResourceStatus
	Devices    *extension.DeviceAllocations
	// Admitted is when the kubelet accepted the pod, or zero. Of two claims to one CPU the earlier wins.
	Admitted time.Time

	// Resizing means that the spec may not be what the kubelet has put in force.
	Resizing bool
	// Unmanaged means that an operator sets this pod's shares, quota and memory limit by hand.
	Unmanaged bool
	// Problems lists the annotations that were left out because they are malformed.
	Problems []error
}

// Demand is what a container or a pod asks for.
type Demand struct {
	// NativeRequest and NativeLimit are cpu and memory, which the kubelet enforces.
	NativeRequest, NativeLimit extension.Amount
	// Request and Limit fill in, from lent resources, what those leave at zero.
	Request, Limit extension.Amount
}

// Kubernetes returns the values that the kubelet gives to this demand.
func (d Demand) Kubernetes() Values {
	return Values{
		Shares:      sharesOf(d.NativeRequest.MilliCPU),
		Quota:       quotaOf(d.NativeLimit.MilliCPU),
		MemoryLimit: limitOf(d.NativeLimit.Memory),
	}
}

// ReadPod gathers the facts about a pod.
func ReadPod(pod *corev1.Pod) *Pod {
	facts := &Pod{
		UID:           pod.UID,
		QoS:           extension.QoS(pod),
		KubernetesQoS: extension.KubernetesQoS(pod),
		Containers:    map[string]Demand{},
		Resizing:      resizing(pod),
		Unmanaged:     extension.Unmanaged(pod.Annotations),
	}
	if pod.Status.StartTime != nil {
		facts.Admitted = pod.Status.StartTime.Time
	}
	var allocationErr, devicesErr error
	facts.Allocation, allocationErr = extension.ReadResourceStatus(pod.Annotations)
	facts.Devices, devicesErr = extension.ReadDeviceAllocations(pod.Annotations)
	ceiling, ceilingErr := extension.ReadResourceLimit(pod.Annotations)
	for _, err := range []error{allocationErr, devicesErr, ceilingErr} {
		if err != nil {
			facts.Problems = append(facts.Problems, err)
		}
	}
	if extension.Tier(pod) == extension.PriorityNone {
		ceiling = extension.Amount{}
	}

	var whole extension.Amount // spec.resources' limits
	if pod.Spec.Resources != nil {
		whole = extension.Native(pod.Spec.Resources.Limits)
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		facts.Containers[container.Name] = containerDemand(container.Resources, whole, ceiling)
	}
	facts.Total = podDemand(pod, facts.Containers, whole, ceiling)
	return facts
}

func containerDemand(resources corev1.ResourceRequirements, whole, ceiling extension.Amount) Demand {
	own := extension.Native(resources.Limits)
	demand := Demand{
		NativeRequest: firstSet(extension.Native(resources.Requests), own),
		NativeLimit:   firstSet(own, whole),
	}
	lentLimit := extension.Lent(resources.Limits)
	demand.Request = firstSet(demand.NativeRequest, firstSet(extension.Lent(resources.Requests), lentLimit))
	demand.Limit = firstSet(demand.NativeLimit, firstSet(ceiling, lentLimit))
	return demand
}

func podDemand(pod *corev1.Pod, containers map[string]Demand, whole, ceiling extension.Amount) Demand {
	total := func(of func(Demand) extension.Amount) extension.Amount {
		return extension.PodTotal(pod, func(c *corev1.Container) extension.Amount { return of(containers[c.Name]) })
	}
	// A pod has a limit only where every container has one. A cap replaces the
	// sum, but never goes under one container's own limit, which cgroup v1 would refuse.
	limit := func(of func(Demand) extension.Amount, capped, overhead extension.Amount) extension.Amount {
		sum, largest := total(of), extension.Amount{}
		for _, demand := range containers {
			sum, largest = onlyWhereSet(sum, of(demand)), largest.Max(of(demand))
		}
		limit := firstSet(onlyWhereSet(capped.Max(largest), capped), sum)
		return onlyWhereSet(limit.Add(overhead), limit)
	}
	nativeOverhead := extension.Native(pod.Spec.Overhead)
	overhead := nativeOverhead.Add(extension.Lent(pod.Spec.Overhead))
	demand := Demand{
		NativeRequest: extension.Native(extension.DesiredRequests(pod)).Max(total(func(d Demand) extension.Amount { return d.NativeRequest })),
		NativeLimit:   limit(func(d Demand) extension.Amount { return d.NativeLimit }, whole, nativeOverhead),
	}
	if extension.KubernetesQoS(pod) == corev1.PodQOSBestEffort {
		demand.NativeRequest = extension.Amount{} // the kubelet ignores such a pod's overhead
	}
	demand.Request = demand.NativeRequest
	if extension.Tier(pod) != extension.PriorityNone {
		demand.Request = demand.Request.Max(total(func(d Demand) extension.Amount { return d.Request }).Add(overhead))
	}
	demand.Limit = firstSet(demand.NativeLimit, limit(func(d Demand) extension.Amount { return d.Limit }, ceiling, overhead))
	return demand
}

func firstSet(a, b extension.Amount) extension.Amount {
	return extension.Amount{MilliCPU: cmp.Or(a.MilliCPU, b.MilliCPU), Memory: cmp.Or(a.Memory, b.Memory)}
}

func onlyWhereSet(a, mask extension.Amount) extension.Amount {
	if mask.MilliCPU == 0 {
		a.MilliCPU = 0
	}
	if mask.Memory == 0 {
		a.Memory = 0
	}
	return a
}

func resizing(pod *corev1.Pod) bool {
	// Deletion raises the generation too.
	if seen := pod.Status.ObservedGeneration; seen > 0 && seen < pod.Generation && pod.DeletionTimestamp == nil {
		return true
	}
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return (c.Type == corev1.PodResizePending || c.Type == corev1.PodResizeInProgress) && c.Status == corev1.ConditionTrue
	})
}

// ReadSandbox gathers what can be known of a pod whose spec is out of reach. Its lent
// resources come from an annotation that its author could have written, so they count
// only in the besteffort cgroup, where they can take nothing from a service.
func ReadSandbox(sandbox Sandbox) *Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{UID: sandbox.UID, Labels: sandbox.Labels, Annotations: sandbox.Annotations},
		Status:     corev1.PodStatus{QOSClass: corev1.PodQOSGuaranteed},
	}
	spec, err := extension.ReadExtendedResourceSpec(sandbox.Annotations)
	if strings.Contains(sandbox.CgroupParent, "burstable") {
		pod.Status.QOSClass = corev1.PodQOSBurstable
	}
	if strings.Contains(sandbox.CgroupParent, "besteffort") {
		pod.Status.QOSClass = corev1.PodQOSBestEffort
		if spec != nil {
			for name, resources := range spec.Containers {
				pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{
					Name: name, Resources: corev1.ResourceRequirements{Requests: resources.Requests, Limits: resources.Limits},
				})
			}
		}
	}
	facts := ReadPod(pod)
	if err != nil {
		facts.Problems = append(facts.Problems, err)
	}
	return facts
}
