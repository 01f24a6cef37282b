package interference

import (
	"maps"
	"time"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
)

// Known holds when each workload was last a victim or an antagonist, on any node. It is never changed.
type Known struct{ victims, antagonists map[Workload]time.Time }

// maxMemory is the longest that a workload is remembered, and maxKnown how many of each kind are.
const (
	maxMemory = 7 * 24 * time.Hour
	maxKnown  = 10000
)

// Learn returns what is known after a report.
func (k Known) Learn(report *Report, now time.Time) Known {
	if report == nil {
		return k
	}
	for i := range report.incidents {
		incident := &report.incidents[i]
		// A node's clock may run ahead.
		seen := incident.LastSeen.Time
		if seen.After(now) {
			seen = now
		}
		k.victims = remember(k.victims, &incident.Victim, seen, now)
		k.antagonists = remember(k.antagonists, incident.Antagonist, seen, now)
	}
	return k
}

func remember(known map[Workload]time.Time, pod *slo.InterferingPod, seen, now time.Time) map[Workload]time.Time {
	if pod == nil || now.Sub(seen) > maxMemory {
		return known
	}
	workload := Workload{pod.Namespace, pod.Workload}
	if !seen.After(known[workload]) {
		return known
	}
	next := map[Workload]time.Time{}
	maps.Copy(next, known)
	for age := maxMemory; age == maxMemory || len(next) >= maxKnown; age /= 2 {
		maps.DeleteFunc(next, func(_ Workload, last time.Time) bool { return now.Sub(last) >= age })
	}
	next[workload] = seen
	return next
}
