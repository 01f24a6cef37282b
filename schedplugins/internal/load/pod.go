package load

import (
	"math"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
)

// Pod is what this package needs to know of a pod.
type Pod struct {
	key      uint64           // see podKey
	estimate extension.Amount // its expected usage
	// scheduled is when the pod was bound, and trustedAfter when its measured usage replaces its estimate. Both are
	// Unix times.
	scheduled, trustedAfter int64
	// prod is for extension.PriorityProd, the class of ordinary services. batchOrMid means that the pod runs on
	// resources that others have requested and leave idle, such as extension.BatchCPU or MidCPU. It is throttled or
	// evicted for a prod pod, and so does not count as load against one.
	prod, batchOrMid bool
}

// ReadPod estimates a pod's usage. An error means that the pod's annotations are invalid, and is worded for its author.
// The scheduler's own scaling factors are used then.
func (s *Settings) ReadPod(pod *corev1.Pod) (p Pod, err error) {
	estimation := s.Estimation
	if s.AllowCustomizeEstimation {
		estimation, err = extension.ReadEstimation(pod.Annotations, estimation)
	}
	class := extension.Priority(pod)
	p = Pod{
		key:        podKey(pod.Namespace, pod.Name),
		estimate:   estimate(pod, class, estimation.Factors),
		batchOrMid: extension.Borrows(pod),
	}
	p.prod = class == extension.PriorityProd && !p.batchOrMid

	// A pod that is only assumed has no conditions yet.
	p.scheduled, p.trustedAfter = math.MaxInt64, 0
	if pod.Status.StartTime != nil {
		p.scheduled = pod.Status.StartTime.Unix()
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Status != corev1.ConditionTrue {
			continue
		}
		switch at := condition.LastTransitionTime.Unix(); condition.Type {
		case corev1.PodScheduled:
			p.scheduled, p.trustedAfter = at, max(p.trustedAfter, at+estimation.SecondsAfterScheduled)
		case corev1.PodInitialized:
			if estimation.SecondsAfterInitialized > 0 {
				p.trustedAfter = max(p.trustedAfter, at+estimation.SecondsAfterInitialized)
			}
		}
	}
	return p, err
}

// estimate is a percentage, given by factors, of the larger of request and limit. It adds up cpu and memory, and their
// batch and mid counterparts.
func estimate(pod *corev1.Pod, class extension.PriorityClass, factors extension.ScalingFactors) extension.Amount {
	both := func(list corev1.ResourceList) extension.Amount {
		return extension.Native(list).Add(extension.Lent(list))
	}
	asked := extension.PodTotal(pod, func(c *corev1.Container) extension.Amount {
		return both(c.Resources.Requests).Max(both(c.Resources.Limits))
	})
	if whole := pod.Spec.Resources; whole != nil {
		asked = asked.Max(both(whole.Requests)).Max(both(whole.Limits))
	}
	asked = bounded(asked)
	scale := func(amount, factor, unstated int64) int64 {
		if amount == 0 && class != extension.PriorityMid {
			return unstated
		}
		return (amount*factor + 50) / 100
	}
	// A pod that states no amount is taken to use 250m and 200Mi, unless it is extension.PriorityMid.
	return extension.Amount{
		MilliCPU: scale(asked.MilliCPU, factors.CPU, 250),
		Memory:   scale(asked.Memory, factors.Memory, 200<<20),
	}
}
