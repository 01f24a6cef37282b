// Package lending counts what the node has lent to batch and mid pods, what they used, and how much of that was lost to
// evictions. It reads only the samples that the koordlet takes anyway.
//
// The figures are kept twice: by the hour for as long as the receipts, for koordctl, and as counters for Prometheus.
package lending

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/report/receipt"
)

const (
	// The figures are saved once in savePeriod. After a crash, those of a pod that still runs are read from its cgroup
	// again, but those of one that has ended cannot be. So they are saved within endedSavePeriod.
	savePeriod, endedSavePeriod = 5 * time.Minute, 30 * time.Second
	// maxGap is the longest time between two samples that counts as measured.
	maxGap = 5 * sample.Period
)

// Meter counts for one node. It is safe for concurrent use.
type Meter struct {
	log       *slog.Logger
	path      string
	inventory func() *inventory.Snapshot
	// saveFailed is used only by Open and Run.
	saveFailed bool

	mu sync.Mutex
	// began is when the first koordlet began to count, and sampledAt the time of the latest sample.
	began, sampledAt time.Time
	// resumedAt is where an earlier koordlet left off. It knew every pod that started before then.
	resumedAt time.Time
	history   history
	counters  counters
	pods      map[types.UID]*pod
	// services has the pods that borrow nothing, so that each of their objects is looked at once.
	services      map[types.UID]*corev1.Pod
	delayMeasured bool
}

// Run counts each sample until ctx ends, and then saves the figures.
func (m *Meter) Run(ctx context.Context, samples *sample.Feed) {
	savedAt := time.Now()
	for latest := range samples.All(ctx) {
		m.observe(latest)
		if m.saveDue(savedAt, time.Now()) {
			savedAt = time.Now()
			m.prune(savedAt)
			m.save(false)
		}
	}
	m.save(true)
}

func (m *Meter) saveDue(savedAt, now time.Time) bool {
	if now.Sub(savedAt) < endedSavePeriod {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.pods {
		if p.CountedTo.After(savedAt) && p.CountedTo.Before(m.sampledAt) {
			return true
		}
	}
	return now.Sub(savedAt) >= savePeriod
}

func (m *Meter) observe(latest *sample.Sample) {
	snapshot := m.inventory()
	ratio := cmp.Or(snapshot.NodeInfo.NormalizationRatio, 1)
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, condition := range latest.Conditions {
		if condition.Type == slo.ConditionBatchDelay {
			m.delayMeasured = condition.Available
		}
	}
	var offered extension.Amount
	if snapshot.Node != nil {
		offered = extension.Batch(snapshot.Node.Status.Allocatable)
	}
	for i := range latest.Pods {
		measured := &latest.Pods[i]
		p := m.borrower(measured, latest.At)
		if p == nil {
			continue
		}
		// Mid resources come out of the same room as batch, so they add to the offer only once they are taken.
		if measured.QoS != extension.QoSBE {
			offered = offered.Add(p.request)
		}
		if measured.CPU != nil {
			added, elapsed := p.advance(measured, latest.At, ratio)
			m.addToWorkload(p.Workload, added, latest.At, elapsed)
		}
	}
	m.addToNode(perSecond(offered, ratio), latest.At)
	m.resolveUnseen(snapshot, latest.At)
}

// resolveUnseen finds out how pods ended while no koordlet ran. Only a pod's object tells an eviction from a
// completion, so one whose object is gone counts as unknown.
func (m *Meter) resolveUnseen(snapshot *inventory.Snapshot, now time.Time) {
	for uid, p := range m.pods {
		if !p.Unseen {
			continue
		}
		object := snapshot.FinishedPods[uid]
		if listed := snapshot.Pod(uid); listed != nil {
			object = listed.Pod
		}
		switch {
		case p.Evicted:
		case object == nil && snapshot.Synced:
			m.history.at(now).node.UnknownPods++
			m.counters.Node.UnknownPods++
		case object != nil && disrupted(object):
			m.addToWorkload(p.Workload, p.evict(false), now, 0)
		case object == nil || !extension.Ended(object):
			continue // the snapshot may still be from before the restart
		}
		p.Unseen = false
	}
}

// borrower returns nil for a service, and for a new pod until it has a CPU reading.
func (m *Meter) borrower(measured *sample.Pod, now time.Time) *pod {
	object, p := measured.Object, m.pods[measured.UID]
	if p != nil && p.object == object {
		return p
	}
	if m.services[measured.UID] == object {
		return nil
	}
	if p == nil && !extension.Borrows(object) {
		m.services[measured.UID] = object
		return nil
	}
	if p == nil && measured.CPU == nil {
		return nil
	}
	if p == nil {
		p = m.start(measured, now)
	}
	p.object, p.request = object, extension.Amount{}
	if !extension.Ended(object) {
		p.request = extension.PodRequest(object, extension.Lent)
	}
	if disrupted(object) {
		m.addToWorkload(p.Workload, p.evict(false), now, 0)
	}
	return p
}

// start begins to count a pod: from its start, unless it is older than the record.
func (m *Meter) start(measured *sample.Pod, now time.Time) *pod {
	p := &pod{Workload: workloadOf(measured.Object), CountedTo: now.Add(-sample.Period)}
	m.pods[measured.UID] = p
	if started := measured.Object.Status.StartTime; started != nil {
		if started.Time.Before(m.resumedAt.Add(-maxGap)) {
			p.CountedTo, p.CPU = now, measured.CPU.Total
			return p
		}
		// A start time is rounded down to the second.
		p.CountedTo = started.Add(time.Second / 2)
	}
	m.addToWorkload(p.Workload, inspect.Lending{Pods: 1}, p.CountedTo, 0)
	return p
}

// addToWorkload counts what accrued evenly over the time before end.
func (m *Meter) addToWorkload(name inspect.WorkloadName, added inspect.Lending, end time.Time, elapsed time.Duration) {
	if added == (inspect.Lending{}) {
		return
	}
	m.history.spread(end, elapsed, func(h *hour, share float64) {
		part := shareOf(added, share)
		h.node.Lending.Add(part)
		h.workloads.entry(name, maxWorkloads).Add(part)
	})
	m.counters.add(name, added, end, elapsed)
}

// shareOf leaves the counts of pods whole, since they are only ever added at an instant.
func shareOf(whole inspect.Lending, share float64) inspect.Lending {
	whole.Lent, whole.Used, whole.Evicted = whole.Lent.Times(share), whole.Used.Times(share), whole.Evicted.Times(share)
	return whole
}

// addToNode counts the time since the sample before. Over a gap it takes the offer to have been what it is now, as
// advance does with a pod's request.
func (m *Meter) addToNode(offer inspect.ResourceTime, now time.Time) {
	elapsed := max(now.Sub(m.sampledAt), 0)
	m.sampledAt = now
	var unmeasured float64
	if elapsed > maxGap {
		unmeasured = elapsed.Seconds()
	}
	offered := offer.Times(elapsed.Seconds())
	m.history.spread(now, elapsed, func(h *hour, share float64) {
		h.node.Add(inspect.NodeLending{Offered: offered.Times(share), UnmeasuredSeconds: unmeasured * share})
	})
	m.counters.Node.Add(inspect.NodeLending{Offered: offered.Times(m.counters.share(now, elapsed)), UnmeasuredSeconds: unmeasured})
}

// Evicted counts all that a pod has used as lost. restarts says that the pod stays, and runs its containers again.
func (m *Meter) Evicted(evicted *inventory.Pod, restarts bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if p := m.pods[evicted.Info.UID]; p != nil {
		m.addToWorkload(p.Workload, p.evict(restarts), m.sampledAt, 0)
	}
}

// prune drops old hours and series, and the pods that have gone.
func (m *Meter) prune(now time.Time) {
	snapshot := m.inventory()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.history.prune(now)
	m.counters.prune(now)
	clear(m.services)
	// A pod that was forgotten and then seen again would be counted from its start a second time.
	maps.DeleteFunc(m.pods, func(uid types.UID, p *pod) bool {
		return snapshot.Synced && snapshot.Pod(uid) == nil && !p.Unseen && now.Sub(p.CountedTo) > time.Minute
	})
}

// Savings returns what was lent in the hour that since is in and all later ones. services is the delay in those hours.
func (m *Meter) Savings(since time.Time, services []inspect.WorkloadDelay) *inspect.Savings {
	m.mu.Lock()
	defer m.mu.Unlock()
	began := m.sampledAt.Add(-receipt.Retention).Truncate(time.Hour).Add(time.Hour)
	if m.began.After(began) {
		began = m.began
	}
	if began.After(since) {
		since = began
	}
	savings := &inspect.Savings{Began: metav1.NewTime(began), Services: mostDelayed(services), DelayMeasured: m.delayMeasured}
	savings.Hours, savings.Workloads = m.history.since(since)
	return savings
}
