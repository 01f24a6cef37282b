package plan

import (
	"fmt"
	"slices"
	"time"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/descheduler/internal/config"
	"headroom.dev/headroom/descheduler/internal/state"
)

// is reports whether a finding is about this pod, and not an earlier one of its name.
func is(pod *state.Pod, party *slo.InterferingPod, finding *slo.Interference) bool {
	return party != nil && party.Name == pod.Name && party.Namespace == pod.Namespace && !pod.Created.After(finding.LastSeen.Time)
}

// observeFindings remembers when each antagonist was caught. A koordlet lists only the latest time for each victim.
func (r *round) observeFindings(n *node) {
	for i := 0; i < len(n.pods) && len(n.report.Incidents) > 0; i++ {
		pod := n.pods[i].Pod
		var times []time.Time
		if r.seen != nil {
			times = slices.Clone(r.seen.findings[pod.UID])
		}
		for j := range n.report.Incidents {
			if finding := &n.report.Incidents[j]; is(pod, finding.Antagonist, finding) && !slices.ContainsFunc(times, finding.LastSeen.Time.Equal) {
				times = append(times, finding.LastSeen.Time)
			}
		}
		if times = slices.DeleteFunc(times, func(at time.Time) bool { return r.now.Sub(at) > config.LongestWithin }); len(times) > 0 {
			r.next.findings[pod.UID] = times
		}
	}
}

func (r *round) antagonists(args *config.Antagonists) rule {
	recent := func(at time.Time) bool { return r.now.Sub(at) <= args.Within.Duration }
	// against returns the recent findings against a pod whose victims are still beside it.
	against := func(pod *state.Pod, n *node) (findings []*slo.Interference) {
		for i := range n.report.Incidents {
			finding := &n.report.Incidents[i]
			if is(pod, finding.Antagonist, finding) && recent(finding.LastSeen.Time) &&
				n.hosts(func(other *state.Pod) bool { return is(other, &finding.Victim, finding) }) {
				findings = append(findings, finding)
			}
		}
		return findings
	}
	judge := func(pod *resident, n *node) string {
		findings, times := against(pod.Pod, n), uint32(0)
		if len(findings) == 0 {
			return ""
		}
		for _, at := range r.next.findings[pod.UID] {
			if recent(at) {
				times++
			}
		}
		if r.seen != nil && times < args.Findings {
			return ""
		}
		last := findings[len(findings)-1]
		return fmt.Sprintf("it keeps slowing %.63s/%.253s: %.300s", last.Victim.Namespace, last.Victim.Name, last.Evidence)
	}
	avoid := func(pod *state.Pod, from, to *node) bool {
		return slices.ContainsFunc(to.report.Incidents, func(finding slo.Interference) bool { return recent(finding.LastSeen.Time) }) ||
			slices.ContainsFunc(against(pod, from), func(finding *slo.Interference) bool {
				victim := state.Workload{Namespace: finding.Victim.Namespace, Workload: finding.Victim.Workload}
				return to.hosts(func(other *state.Pod) bool { return other.Workload == victim })
			})
	}
	concerns := func(n *node) bool { return len(n.report.Incidents) > 0 }
	return rule{name: config.NameAntagonists, filter: &args.Filter, judge: judge, concerns: concerns, avoid: avoid}
}
