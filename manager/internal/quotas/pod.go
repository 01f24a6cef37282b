package quotas

import (
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/quotascope"
)

// limitsPrefix starts a ResourceQuota's name for the sum of a resource's limits.
const limitsPrefix = "limits."

// Pod is what decides a pod's quotas, and what it is charged to them.
type Pod struct {
	Namespace string
	// quotaLabel is the value of extension.LabelQuotaName.
	quotaLabel     string
	nonPreemptible bool
	scope          quotascope.Pod

	// charges is a slice because a map would triple the memory for each of a cluster's pods.
	charges []charge
}

type charge struct {
	resource corev1.ResourceName
	units    int64
	// unlimited is for a sum of limits, if a container that requests the resource has no limit.
	unlimited bool
}

// ReadPod reads a pod that is charged these requests.
func ReadPod(pod *corev1.Pod, requests corev1.ResourceList) Pod {
	preemptible, _ := extension.Preemptible(pod.Labels)
	p := Pod{
		Namespace:      intern(pod.Namespace),
		quotaLabel:     intern(pod.Labels[extension.LabelQuotaName]),
		nonPreemptible: !preemptible,
		scope:          quotascope.Of(pod),
	}
	for r, units := range extension.QuotaCharge(requests) {
		p.charges = append(p.charges, charge{resource: intern(r), units: units})
	}
	for _, r := range lentResources() {
		if _, requested := requests[r]; requested {
			p.charges = append(p.charges, lentLimit(pod, r))
		}
	}
	for i := range p.charges {
		// So that sums do not overflow.
		p.charges[i].units = min(p.charges[i].units, extension.QuotaNoLimit)
	}
	return p
}

func lentResources() []corev1.ResourceName {
	return []corev1.ResourceName{extension.BatchCPU, extension.BatchMemory, extension.MidCPU, extension.MidMemory}
}

func lentLimit(pod *corev1.Pod, r corev1.ResourceName) charge {
	sum := extension.QuotaUnits(r, resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{})[r])
	// The annotation takes the place of the containers' limits.
	annotated, _ := extension.ReadResourceLimit(pod.Annotations)
	if r == extension.BatchCPU || r == extension.MidCPU {
		sum = max(sum, annotated.MilliCPU)
	} else {
		sum = max(sum, annotated.Memory)
	}
	unlimited := slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c corev1.Container) bool {
		_, requested := c.Resources.Requests[r]
		limit := c.Resources.Limits[r]
		return requested && limit.IsZero()
	})
	return charge{resource: intern(limitsPrefix + r), units: sum, unlimited: unlimited}
}

func (p *Pod) chargeOf(r corev1.ResourceName) charge {
	for _, c := range p.charges {
		if c.resource == r {
			return c
		}
	}
	return charge{}
}

func intern[T ~string](text T) T { return unique.Make(text).Value() }
