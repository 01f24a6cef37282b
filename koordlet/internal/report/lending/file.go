package lending

import (
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	"headroom.dev/headroom/internal/statefile"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
)

const fileVersion = 1

type file struct {
	statefile.Header
	Began     time.Time         `json:"began"`
	SampledAt time.Time         `json:"sampledAt"`
	Hours     []savedHour       `json:"hours"`
	Pods      map[types.UID]pod `json:"pods"`
	// Counters are saved only on exit. After a crash they would be behind what was scraped.
	Counters *savedCounters `json:"counters,omitempty"`
}

type savedHour struct {
	inspect.HourOfLending
	Workloads []inspect.WorkloadLending `json:"workloads,omitempty"`
}

type savedCounters struct {
	counters
	Workloads []savedSeries `json:"workloads,omitempty"`
}

type savedSeries struct {
	inspect.WorkloadName
	series
}

// Open returns the Meter that is saved at path. A damaged file costs only the figures so far.
func Open(log *slog.Logger, path string, current func() *inventory.Snapshot, now time.Time) *Meter {
	var saved file
	found, err := statefile.Load(path, fileVersion, &saved)
	if err != nil {
		log.Warn("starting with no record of what was lent", "error", err)
	}
	if !found || saved.Began.IsZero() || saved.SampledAt.IsZero() {
		saved = file{Began: now, SampledAt: now}
	}
	m := &Meter{
		log: log, path: path, inventory: current,
		began: saved.Began, sampledAt: saved.SampledAt, resumedAt: saved.SampledAt,
		history:  history{},
		counters: counters{Started: now, workloads: bounded[series]{}},
		pods:     map[types.UID]*pod{},
		services: map[types.UID]*corev1.Pod{},
	}
	for uid, p := range saved.Pods {
		if !p.Evicted && !p.CountedTo.Before(saved.SampledAt) {
			p.Unseen = true
		}
		m.pods[uid] = &p
	}
	for _, savedHour := range saved.Hours {
		h := m.history.at(savedHour.Start.Time)
		h.node = savedHour.NodeLending
		for _, workload := range savedHour.Workloads {
			h.workloads[workload.WorkloadName] = &workload.Lending
		}
	}
	// The counters go on only if they are out of the file, where the next koordlet could find them again.
	if m.save(false) && saved.Counters != nil {
		m.counters.Started, m.counters.Node = saved.Counters.Started, saved.Counters.Node
		for _, workload := range saved.Counters.Workloads {
			m.counters.workloads[workload.WorkloadName] = &workload.series
		}
	}
	return m
}

// save reports whether it wrote the file.
func (m *Meter) save(withCounters bool) bool {
	// Waiting for the disk would only add to the services' stalls.
	err := statefile.SaveUnsynced(m.path, fileVersion, m.file(withCounters))
	if err != nil && !m.saveFailed {
		m.log.Warn("cannot save the record of what was lent; a restart will lose it", "error", err)
	}
	m.saveFailed = err != nil
	return err == nil
}

func (m *Meter) file(withCounters bool) *file {
	m.mu.Lock()
	defer m.mu.Unlock()
	f := &file{Began: m.began, SampledAt: m.sampledAt, Pods: make(map[types.UID]pod, len(m.pods))}
	for uid, p := range m.pods {
		f.Pods[uid] = *p
	}
	for start, h := range m.history {
		f.Hours = append(f.Hours, savedHour{inspect.HourOfLending{Start: metav1.Unix(start, 0), NodeLending: h.node}, listOf(h.workloads)})
	}
	if withCounters {
		f.Counters = &savedCounters{counters: m.counters}
		for name, s := range m.counters.workloads {
			f.Counters.Workloads = append(f.Counters.Workloads, savedSeries{name, *s})
		}
	}
	return f
}
