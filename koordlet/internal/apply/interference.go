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

// Findings stay on the NodeMetric, for the scheduler and the descheduler, within these bounds.
const (
	findingTTL  = 6 * time.Hour
	maxFindings = 8
)

// findings are the latest cases of a batch pod slowing a service. They have their own lock,
// so that a report does not wait for a reconcile.
type findings struct {
	mu   sync.Mutex
	list []slo.Interference
}

// add replaces an earlier finding about the same two pods.
func (f *findings) add(finding slo.Interference) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.list = slices.DeleteFunc(f.list, func(old slo.Interference) bool {
		return old.Victim == finding.Victim && *old.Antagonist == *finding.Antagonist
	})
	f.list = append(f.list[max(len(f.list)-maxFindings+1, 0):], finding)
}

// Contribute puts the findings on the NodeMetric.
func (l *Loop) Contribute(status *slo.NodeMetricStatus) {
	f := &l.findings
	f.mu.Lock()
	defer f.mu.Unlock()
	f.list = slices.DeleteFunc(f.list, func(old slo.Interference) bool {
		return time.Since(old.LastSeen.Time) > findingTTL
	})
	status.Interference = slices.Clone(f.list)
}

// reportFinding gives both pods an event and an audit record.
func (l *Loop) reportFinding(snapshot *inventory.Snapshot, finding slo.Interference) {
	victim := finding.Victim.Namespace + "/" + finding.Victim.Name
	antagonist := finding.Antagonist.Namespace + "/" + finding.Antagonist.Name
	l.log.Warn("interference", "victim", victim, "antagonist", antagonist, "evidence", finding.Evidence)
	l.metrics.findings.Inc()
	l.findings.add(finding)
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
