package lending

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

// pod is what has been counted of one batch or mid pod. It is saved, so that the next koordlet goes on from there.
type pod struct {
	Workload inspect.WorkloadName `json:"workload"`
	// CountedTo is the time up to which the pod is counted, and CPU its cgroup's CPU time then.
	CountedTo time.Time     `json:"countedTo"`
	CPU       time.Duration `json:"cpuNanoseconds"`
	// AtStake is what it has used, less what an eviction has lost already.
	AtStake inspect.ResourceTime `json:"atStake"`
	// Evicted means that it is being terminated, so that what it still uses is lost too.
	Evicted bool `json:"evicted,omitempty"`
	// Unseen means that it was running when a koordlet stopped, and that what became of it is not known yet.
	Unseen bool `json:"unseen,omitempty"`

	// The rest is worked out again when the pod's object changes.
	object *corev1.Pod
	// request is its batch and mid resources. It is 0 once the pod has ended.
	request extension.Amount
}

// advance counts a pod up to now, and returns what that adds and over how long. The pod must have a CPU reading.
func (p *pod) advance(measured *sample.Pod, now time.Time, ratio float64) (added inspect.Lending, elapsed time.Duration) {
	elapsed = max(now.Sub(p.CountedTo), 0)
	cpu := measured.CPU.Total - p.CPU
	if cpu < 0 {
		// The cgroup is a new one, as after a reboot, so the pod did not run all the while.
		cpu, elapsed = measured.CPU.Total, min(elapsed, sample.Period)
	}
	p.CountedTo, p.CPU = now, measured.CPU.Total
	p.Unseen = false
	added.Lent = perSecond(p.request, ratio).Times(elapsed.Seconds())
	added.Used.CoreSeconds = cpu.Seconds()
	if measured.Memory != nil {
		added.Used.ByteSeconds = float64(measured.Memory.WithoutCache) * elapsed.Seconds()
	}
	if p.Evicted {
		added.Evicted = added.Used
	} else {
		p.AtStake.Add(added.Used)
	}
	return added, elapsed
}

// evict returns what an eviction loses. A pod that is being terminated cannot be evicted again.
func (p *pod) evict(restarts bool) (lost inspect.Lending) {
	if !p.Evicted {
		lost = inspect.Lending{Evicted: p.AtStake, Evictions: 1}
		p.AtStake, p.Evicted = inspect.ResourceTime{}, !restarts
	}
	return lost
}

// perSecond turns lent resources into the node's own cores. They are multiplied by its CPU normalization ratio, and CPU
// time is not.
func perSecond(amount extension.Amount, ratio float64) inspect.ResourceTime {
	return inspect.ResourceTime{CoreSeconds: float64(amount.MilliCPU) / 1000 / ratio, ByteSeconds: float64(amount.Memory)}
}

// disrupted reports whether Kubernetes is terminating a pod for a preemption, an eviction or a taint.
func disrupted(pod *corev1.Pod) bool {
	terminating := pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed
	return terminating && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue
	})
}
