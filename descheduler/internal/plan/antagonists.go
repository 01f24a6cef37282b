package plan

import (
	"fmt"
	"slices"
	"time"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/descheduler/internal/config"
	"headroom.dev/headroom/descheduler/internal/state"
)

// isPodIn reports whether a finding is about this pod, and not an earlier one of its name.
func isPodIn(pod *state.Pod, named *slo.InterferingPod, finding *slo.Interference) bool {
	return named != nil && named.Name == pod.Name && named.Namespace == pod.Namespace && !pod.Created.After(finding.LastSeen.Time)
}

// observeFindings remembers when each antagonist was caught. A koordlet lists only the latest time for each victim.
func (r *round) observeFindings(n *node) {
	for i := 0; i < len(n.pods) && len(n.report.Interference) > 0; i++ {
		pod := n.pods[i].Pod
		var times []time.Time
		if r.previous != nil {
			times = slices.Clone(r.previous.findings[pod.UID])
		}
		for j := range n.report.Interference {
			finding := &n.report.Interference[j]
			if isPodIn(pod, finding.Antagonist, finding) && !slices.ContainsFunc(times, finding.LastSeen.Time.Equal) {
				times = append(times, finding.LastSeen.Time)
			}
		}
		times = slices.DeleteFunc(times, func(at time.Time) bool { return r.now.Sub(at) > config.MaxWithin })
		if len(times) > 0 {
			r.next.findings[pod.UID] = times
		}
	}
}

func (r *round) antagonists(args *config.Antagonists) rule {
	recent := func(at time.Time) bool { return r.now.Sub(at) <= args.Within.Duration }
	// against returns the recent findings against a pod whose victims are still beside it.
	against := func(pod *state.Pod, n *node) (findings []*slo.Interference) {
		for i := range n.report.Interference {
			finding := &n.report.Interference[i]
			if isPodIn(pod, finding.Antagonist, finding) && recent(finding.LastSeen.Time) &&
				n.hasPod(func(other *state.Pod) bool { return isPodIn(other, &finding.Victim, finding) }) {
				findings = append(findings, finding)
			}
		}
		return findings
	}
	check := func(pod *podOnNode, n *node) string {
		findings, times := against(pod.Pod, n), uint32(0)
		if len(findings) == 0 {
			return ""
		}
		for _, at := range r.next.findings[pod.UID] {
			if recent(at) {
				times++
			}
		}
		if r.previous != nil && times < args.Findings {
			return ""
		}
		last := findings[len(findings)-1]
		return fmt.Sprintf("it keeps slowing %.63s/%.253s: %.300s", last.Victim.Namespace, last.Victim.Name, last.Evidence)
	}
	avoid := func(pod *state.Pod, from, to *node) bool {
		return slices.ContainsFunc(to.report.Interference, func(finding slo.Interference) bool { return recent(finding.LastSeen.Time) }) ||
			slices.ContainsFunc(against(pod, from), func(finding *slo.Interference) bool {
				victim := state.Workload{Namespace: finding.Victim.Namespace, Workload: finding.Victim.Workload}
				return to.hasPod(func(other *state.Pod) bool { return other.Workload == victim })
			})
	}
	appliesTo := func(n *node) bool { return len(n.report.Interference) > 0 }
	return rule{name: config.NameAntagonists, filter: &args.Filter, check: check, appliesTo: appliesTo, avoid: avoid}
}
