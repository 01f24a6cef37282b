package apply

import (
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
)

// A finding is a confirmed case of a batch pod (the antagonist) slowing a pod that is not batch (the victim). Findings
// stay on the NodeMetric, for the scheduler and the descheduler, within these bounds.
const (
	findingTTL  = 6 * time.Hour
	maxFindings = 8
)

// interferenceLog is the latest findings. It has its own lock, so that a NodeMetric report does not wait for a
// reconcile.
type interferenceLog struct {
	mu   sync.Mutex
	list []slo.Interference
}

// add replaces an earlier finding about the same two pods.
func (f *interferenceLog) add(finding slo.Interference) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.list = slices.DeleteFunc(f.list, func(old slo.Interference) bool {
		return old.Victim == finding.Victim && *old.Antagonist == *finding.Antagonist
	})
	f.list = append(f.list[max(len(f.list)-maxFindings+1, 0):], finding)
}

// Contribute puts the findings on the NodeMetric.
func (l *Loop) Contribute(status *slo.NodeMetricStatus) {
	f := &l.interference
	f.mu.Lock()
	defer f.mu.Unlock()
	f.list = slices.DeleteFunc(f.list, func(old slo.Interference) bool {
		return time.Since(old.LastSeen.Time) > findingTTL
	})
	status.Interference = slices.Clone(f.list)
}

// reportInterference gives both pods an event and an audit record.
func (l *Loop) reportInterference(snapshot *inventory.Snapshot, finding slo.Interference) {
	victim := finding.Victim.Namespace + "/" + finding.Victim.Name
	antagonist := finding.Antagonist.Namespace + "/" + finding.Antagonist.Name
	l.log.Warn("interference", "victim", victim, "antagonist", antagonist, "evidence", finding.Evidence)
	l.metrics.interference.Inc()
	l.interference.add(finding)
	message := antagonist + " slows " + victim + " and is throttled: " + finding.Evidence
	for _, pod := range snapshot.Pods {
		if name := pod.Namespace + "/" + pod.Name; name != victim && name != antagonist {
			continue
		}
		if l.events.recorder != nil {
			l.events.recorder.Event(kube.PodReference(pod.Pod), corev1.EventTypeWarning, "Interference", message)
		}
		l.options.Audit(inspect.Record{
			Kind: inspect.KindInterference, Outcome: "found", Namespace: pod.Namespace, Pod: pod.Name, Reason: message,
		})
	}
}
