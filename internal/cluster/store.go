// Package cluster caches every pod and NodeMetric as a small record. An informer would keep the
// whole objects, which in a large cluster come to gigabytes.
package cluster

import (
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
)

// Store is safe for concurrent use. Observers are called without its lock and must not block.
type Store struct {
	mu      sync.RWMutex
	pods    map[Key]*Pod
	onNode  map[string][]*Pod
	reports map[string]*Report

	podObservers    []func(*corev1.Pod)
	reportObservers []func(*slo.NodeMetric)
	nodeObservers   []func(node string)
}

// NewStore returns an empty store.
func NewStore() *Store {
	return &Store{pods: map[Key]*Pod{}, onNode: map[string][]*Pod{}, reports: map[string]*Report{}}
}

// ObservePods shows each whole pod to observe once it is stored, ended pods included.
func (s *Store) ObservePods(observe func(*corev1.Pod)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.podObservers = append(s.podObservers, observe)
}

// ObserveReports shows each whole NodeMetric to observe once it is stored.
func (s *Store) ObserveReports(observe func(*slo.NodeMetric)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reportObservers = append(s.reportObservers, observe)
}

// ObserveNodes names to observe each node that has a report now, and from then on each
// node whose report, or the Resources of one of whose pods, changes.
func (s *Store) ObserveNodes(observe func(node string)) {
	s.mu.Lock()
	s.nodeObservers = append(s.nodeObservers, observe)
	nodes := slices.Collect(maps.Keys(s.reports))
	s.mu.Unlock()
	notify([]func(string){observe}, nodes...)
}

// Pod returns a pod that has not ended, or nil.
func (s *Store) Pod(namespace, name string) *Pod {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.pods[Key{Namespace: namespace, Name: name}]
}

// PodsOn returns the pods that are bound to a node and have not ended.
func (s *Store) PodsOn(node string) []*Pod {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Clone(s.onNode[node])
}

// ConvertedPods returns the pods that a profile converted and that have not ended. It looks at every pod.
func (s *Store) ConvertedPods() (pods []*Pod) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, pod := range s.pods {
		if pod.Converted {
			pods = append(pods, pod)
		}
	}
	return pods
}

// Report returns a node's NodeMetric, or nil if it has none.
func (s *Store) Report(node string) *Report {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.reports[node]
}

// SetPod stores a pod, or forgets one that has ended.
func (s *Store) SetPod(pod *corev1.Pod) {
	if extension.Ended(pod) {
		s.DeletePod(Key{Namespace: pod.Namespace, Name: pod.Name})
	} else {
		record := NewPod(pod)
		s.replacePod(record.Key, record)
	}
	s.mu.RLock()
	observers := s.podObservers
	s.mu.RUnlock()
	notify(observers, pod)
}

// DeletePod forgets a pod.
func (s *Store) DeletePod(key Key) { s.replacePod(key, nil) }

// PodKeys lists the pods in the store.
func (s *Store) PodKeys() []Key {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Keys(s.pods))
}

func (s *Store) replacePod(key Key, pod *Pod) {
	s.mu.Lock()
	old := s.pods[key]
	var changed []string
	if old != nil {
		delete(s.pods, key)
		if old.Node != "" {
			changed = append(changed, old.Node)
			s.onNode[old.Node] = slices.DeleteFunc(s.onNode[old.Node], func(p *Pod) bool { return p == old })
			if len(s.onNode[old.Node]) == 0 {
				delete(s.onNode, old.Node)
			}
		}
	}
	if pod != nil {
		s.pods[key] = pod
		if pod.Node != "" {
			changed = append(changed, pod.Node)
			s.onNode[pod.Node] = append(s.onNode[pod.Node], pod)
		}
	}
	if old != nil && pod != nil && old.Node == pod.Node && old.Resources == pod.Resources {
		changed = nil
	}
	observers := s.nodeObservers
	s.mu.Unlock()
	notify(observers, changed...)
}

// SetReport stores a NodeMetric that was seen at now.
func (s *Store) SetReport(metric *slo.NodeMetric, now time.Time) {
	report := NewReport(metric, now)
	s.mu.Lock()
	if old := s.reports[metric.Name]; old != nil && old.Updated.Equal(report.Updated) {
		report.Seen = old.Seen
	}
	s.reports[metric.Name] = report
	nodeObservers, reportObservers := s.nodeObservers, s.reportObservers
	s.mu.Unlock()
	notify(nodeObservers, metric.Name)
	notify(reportObservers, metric)
}

// DeleteReport forgets a node's NodeMetric.
func (s *Store) DeleteReport(key Key) {
	s.mu.Lock()
	delete(s.reports, key.Name)
	observers := s.nodeObservers
	s.mu.Unlock()
	notify(observers, key.Name)
}

// ReportKeys lists the NodeMetrics in the store.
func (s *Store) ReportKeys() (keys []Key) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for node := range s.reports {
		keys = append(keys, Key{Name: node})
	}
	return keys
}

func notify[T any](observers []func(T), values ...T) {
	for _, observe := range observers {
		for _, value := range values {
			observe(value)
		}
	}
}
