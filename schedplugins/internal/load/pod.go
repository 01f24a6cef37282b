package load

import (
	"math"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
)

// Pod is what this package needs to know of a pod.
type Pod struct {
	key      uint64
	estimate extension.Amount
	// scheduled is when the pod was bound, and trustedAfter when its measured usage replaces its estimate. Both are
	// Unix times.
	scheduled, trustedAfter int64
	// prod is for the production priority class. batchOrMid means that the pod runs on resources that others have
	// requested and leave idle; it yields to a prod pod, and so is no load to one.
	prod, batchOrMid bool
}

// ReadPod estimates a pod. Beside an error, which is for its author, it uses the scheduler's own factors.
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

// estimate is a share of the larger of request and limit, in whichever resources the pod runs on.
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
	// A pod that states no amount is taken to use 250m and 200Mi, unless it is of the mid priority class.
	return extension.Amount{
		MilliCPU: scale(asked.MilliCPU, factors.CPU, 250),
		Memory:   scale(asked.Memory, factors.Memory, 200<<20),
	}
}
