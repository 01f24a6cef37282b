package interference

import (
	"maps"
	"time"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
)

// History has the time at which each workload was last slowed by a neighbour, or was blamed for slowing one (an
// antagonist), on any node. It is immutable.
type History struct{ slowed, antagonists map[Workload]time.Time }

// maxAge is the longest that a workload is remembered, and maxWorkloads is the most in each of the two maps.
const (
	maxAge       = 7 * 24 * time.Hour
	maxWorkloads = 10000
)

// With returns the history with a report's incidents added.
func (h History) With(report *Report, now time.Time) History {
	if report == nil {
		return h
	}
	for i := range report.incidents {
		incident := &report.incidents[i]
		// A node's clock may be ahead of ours.
		seen := incident.LastSeen.Time
		if seen.After(now) {
			seen = now
		}
		h.slowed = remember(h.slowed, &incident.Victim, seen, now)
		h.antagonists = remember(h.antagonists, incident.Antagonist, seen, now)
	}
	return h
}

func remember(history map[Workload]time.Time, pod *slo.InterferingPod, seen, now time.Time) map[Workload]time.Time {
	if pod == nil || now.Sub(seen) > maxAge {
		return history
	}
	workload := Workload{pod.Namespace, pod.Workload}
	if !seen.After(history[workload]) {
		return history
	}
	next := map[Workload]time.Time{}
	maps.Copy(next, history)
	// Drop what is too old, and halve the age limit until there is room.
	for age := maxAge; age == maxAge || len(next) >= maxWorkloads; age /= 2 {
		maps.DeleteFunc(next, func(_ Workload, last time.Time) bool { return now.Sub(last) >= age })
	}
	next[workload] = seen
	return next
}
