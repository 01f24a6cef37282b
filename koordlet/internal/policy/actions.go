package policy

import (
	"time"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
)

// Actions are what a policy wants done once. A setting, in contrast, applies for as long as it is listed.
type Actions struct {
	Evictions []Eviction
	Reclaims  []Reclaim
	// Interference is newly confirmed cases of a batch pod slowing another pod. They are reported as events, in the audit
	// log and on the NodeMetric.
	Interference []slo.Interference
	// RequestPodStats asks for each pod's memory in the next sample, and SampleNow for that sample at once.
	RequestPodStats, SampleNow bool
}

// VictimID identifies a pod by its UID, or a task (batch work outside pods, such as YARN containers) by its plugin and
// ID.
type VictimID struct{ Plugin, ID string }

// Eviction asks for a pod or a task to be evicted.
type Eviction struct {
	VictimID
	// Pod is nil for a task.
	Pod    *inventory.Pod
	Policy extension.EvictionPolicy
	Reason string
	// Urgent means that the resource is about to run out, so there is no time for a grace period.
	Urgent bool
	// StopContainers has the pod's containers killed as soon as its eviction is accepted. It is for a pod with an emptyDir
	// in memory, which the OOM killer cannot free, and the kubelet unmounts only once they have exited.
	StopContainers bool
}

// EvictionStatus is what became of the evictions of earlier decisions.
type EvictionStatus struct {
	// Accepted has the time at which each recent eviction succeeded.
	Accepted map[VictimID]time.Time
	// BackedOff has the victims whose eviction was refused or failed, and must not be tried again yet.
	BackedOff map[VictimID]bool
	// InFlight says that an eviction has had no response yet, and UrgentInFlight that an urgent one is among those.
	InFlight, UrgentInFlight bool
}

// Reclaim asks for a write to a cgroup's memory.reclaim.
type Reclaim struct {
	Cgroup cgroup.Path
	Bytes  int64
}

// Suppression is the state of the limit on batch's CPU, for metrics and the audit log. It is zero while that is off.
type Suppression struct {
	// Cores is what batch may use, and Cause what determines that.
	Cores float64
	Cause SuppressionCause
	// Pressure is the worst stall time that batch adds to a service (a pod that is not batch), where 1 is the
	// configured target.
	Pressure float64
}

// SuppressionCause says what determines the limit on batch's CPU. It is a metric label.
type SuppressionCause string

const (
	// CauseRanking means that batch has no limit: the kernel runs it last, and Cores is what the others leave.
	CauseRanking SuppressionCause = "ranking"
	// CauseThreshold is cpuSuppressThresholdPercent.
	CauseThreshold SuppressionCause = "threshold"
	// CausePressure is the services' PSI.
	CausePressure SuppressionCause = "pressure"
	// CauseUnmeasured means that the sample is missing or stale, so batch gets its minimum.
	CauseUnmeasured SuppressionCause = "unmeasured"
)
