package interference

import (
	"cmp"
	"fmt"
	"iter"
	"time"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/unschedulable"
)

// Settings are the arguments of InterferenceAware.
//
// In this file a service is a latency-sensitive pod, and not a Kubernetes Service. A victim is a service that a node
// has reported as slowed down, and an antagonist is a pod of the workload that was blamed. Batch pods
// (extension.IsBatch) run on resources that other pods have requested and leave idle.
type Settings struct {
	// ServicePressureThresholds are the percentages of time that a service may wait for each resource (the kernel's
	// pressure stall information) before batch pods keep off its node. Zero turns one off.
	ServicePressureThresholds struct {
		CPU    int64 `json:"cpu"`
		Memory int64 `json:"memory"`
		IO     int64 `json:"io"`
	} `json:"servicePressureThresholds"`
	// VictimCooldownSeconds is how long batch pods keep off a node after one of its services was slowed.
	VictimCooldownSeconds int64 `json:"victimCooldownSeconds"`
	// HistorySeconds is how long a workload stays known as a victim or an antagonist.
	HistorySeconds int64 `json:"memorySeconds"`
	// NodeMetricExpirationSeconds is the age from which a node's report is ignored. Zero would ignore every one.
	NodeMetricExpirationSeconds int64 `json:"nodeMetricExpirationSeconds"`
}

// NewSettings returns the defaults.
func NewSettings() Settings {
	s := Settings{VictimCooldownSeconds: 300, HistorySeconds: 6 * 60 * 60, NodeMetricExpirationSeconds: 180}
	s.ServicePressureThresholds.CPU = 25
	s.ServicePressureThresholds.Memory = 10
	s.ServicePressureThresholds.IO = 40
	return s
}

// Check reports a wrong value by its field.
func (s *Settings) Check() error {
	seconds := func(field string, value, least int64) error {
		if limit := int64(maxAge.Seconds()); value < least || value > limit {
			return fmt.Errorf("%s: %d is not from %d to %d", field, value, least, limit)
		}
		return nil
	}
	const section = "servicePressureThresholds."
	t := s.ServicePressureThresholds
	return cmp.Or(extension.CheckPercent(section+"cpu", t.CPU), extension.CheckPercent(section+"memory", t.Memory),
		extension.CheckPercent(section+"io", t.IO),
		seconds("victimCooldownSeconds", s.VictimCooldownSeconds, 0), seconds("memorySeconds", s.HistorySeconds, 0),
		seconds("nodeMetricExpirationSeconds", s.NodeMetricExpirationSeconds, 1))
}

func within(seconds int64, then, now time.Time) bool {
	return seconds > 0 && now.Sub(then) < time.Duration(seconds)*time.Second
}

// UnderPressure says why no more batch pods should be placed on a node, or returns nil.
func (s *Settings) UnderPressure(report *Report, now time.Time) *unschedulable.Reason {
	const reason = "node(s) had services under pressure"
	if report == nil || !within(s.NodeMetricExpirationSeconds, report.updated, now) {
		return nil
	}
	t := &s.ServicePressureThresholds
	for _, check := range [...]struct {
		resource  string
		worst     *highestPressure
		threshold int64
	}{{"CPU", &report.cpu, t.CPU}, {"memory", &report.memory, t.Memory}, {"I/O", &report.io, t.IO}} {
		if check.threshold > 0 && check.worst.percent > float64(check.threshold) {
			return unschedulable.Unresolvable(reason, "%s/%s waits for %s %.0f percent of the time and the threshold is %d",
				check.worst.namespace, check.worst.name, check.resource, check.worst.percent, check.threshold)
		}
	}
	for i := range report.incidents {
		if incident := &report.incidents[i]; within(s.VictimCooldownSeconds, incident.LastSeen.Time, now) {
			return unschedulable.Unresolvable(reason,
				"%s/%s was slowed by its neighbours at %s and batch stays off for %d seconds",
				incident.Victim.Namespace, incident.Victim.Name, incident.LastSeen.UTC().Format(time.RFC3339),
				s.VictimCooldownSeconds)
		}
	}
	return nil
}

// PressureEnded reports whether a node was under pressure in one report and is not in the next.
func (s *Settings) PressureEnded(before, after *Report, now time.Time) bool {
	return before != nil && s.UnderPressure(before, before.updated) != nil && s.UnderPressure(after, now) == nil
}

// Avoidance says which nodes and pods one pod should avoid.
type Avoidance struct {
	// Batch pods keep off nodes that are under pressure.
	Batch bool
	// Antagonist and Sensitive pods keep apart from each other. Sensitive is set only while some antagonist is known:
	// see isSensitive.
	Antagonist, Sensitive bool

	workload Workload
	prod     bool // the pod is extension.PriorityProd, the class of ordinary services
	history  History
	since    time.Time // history from before this time is ignored
}

// AvoidanceFor classifies a pod.
func (s *Settings) AvoidanceFor(pod *corev1.Pod, history History, now time.Time) *Avoidance {
	class := extension.Priority(pod)
	r := &Avoidance{
		Batch:    extension.IsBatch(pod),
		workload: workloadOf(pod), prod: class == extension.PriorityProd, history: history,
		since: now.Add(-time.Duration(s.HistorySeconds) * time.Second),
	}
	r.Antagonist = r.isAntagonist(pod)
	if !r.Antagonist && r.isSensitive(pod) {
		for _, seen := range history.antagonists {
			r.Sensitive = seen.After(r.since)
			if r.Sensitive {
				break
			}
		}
	}
	return r
}

func workloadOf(pod *corev1.Pod) Workload { return Workload{pod.Namespace, extension.WorkloadOf(pod)} }

func (r *Avoidance) isAntagonist(pod *corev1.Pod) bool {
	return r.history.antagonists[workloadOf(pod)].After(r.since)
}

// isSensitive is true for a pod that asked for CPUs of its own (QoS class LSE or LSR), and for one whose workload has
// been a victim.
func (r *Avoidance) isSensitive(pod *corev1.Pod) bool {
	class := extension.ExplicitQoS(pod)
	return class == extension.QoSLSE || class == extension.QoSLSR || r.history.slowed[workloadOf(pod)].After(r.since)
}

// MustAvoidSensitive reports whether a sensitive service rules a node out. An antagonist of the prod priority class
// must run somewhere, so for it a sensitive service only lowers the node's score.
func (r *Avoidance) MustAvoidSensitive() bool { return r.Antagonist && !r.prod }

// Conflict says why an antagonist cannot join these pods, or returns nil.
func (r *Avoidance) Conflict(pods iter.Seq[*corev1.Pod]) *unschedulable.Reason {
	for pod := range pods {
		if r.isSensitive(pod) && workloadOf(pod) != r.workload {
			return unschedulable.Unresolvable("node(s) had a sensitive service and the pod is a known antagonist",
				"it runs %s/%s and %v slowed a service at %s",
				pod.Namespace, pod.Name, r.workload, r.history.antagonists[r.workload].UTC().Format(time.RFC3339))
		}
	}
	return nil
}

// Score ranks a node from 0 to 100 by how few pods it has that this one should keep apart from.
func (r *Avoidance) Score(pods iter.Seq[*corev1.Pod]) int64 {
	const (
		sensitivePenalty    = 8 // for each pairing of an antagonist with a sensitive pod
		otherServicePenalty = 1 // the same with any other pod that is marked as latency-sensitive (LS)
		halfScorePenalty    = 4 // the total at which a node scores 50
	)
	penalty := int64(0)
	for pod := range pods {
		switch {
		case workloadOf(pod) == r.workload:
		case r.Antagonist && r.isSensitive(pod), r.Sensitive && r.isAntagonist(pod):
			penalty += sensitivePenalty
		case r.Antagonist && extension.ExplicitQoS(pod) == extension.QoSLS:
			penalty += otherServicePenalty
		}
	}
	return 100 * halfScorePenalty / (halfScorePenalty + penalty)
}
