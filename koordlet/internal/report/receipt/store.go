// Package receipt keeps the delay that batch has added to each service over the last 2 days, by workload, pod and hour.
// The record outlives the pods and the koordlet.
package receipt

import (
	"context"
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	"headroom.dev/headroom/apis/podqos"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/atomicfile"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

// savePeriod is the most of the record that a crash loses.
const savePeriod = 5 * time.Minute

// Store is the record of one node.
type Store struct {
	log       *slog.Logger
	path      string
	inventory func() *inventory.Snapshot

	mu       sync.Mutex
	history  history
	services map[types.UID]*service
	// sampledAt is the time of the latest sample, and method the message of its BatchDelay condition.
	sampledAt time.Time
	method    string
	// hasStalls says that stalls on memory and I/O are measured.
	hasStalls bool
	saveErr   error
}

// service is a pod that is on the node now.
type service struct {
	workload *workload
	pod      *pod
	object   *corev1.Pod
	// counted has the totals that are in the history already.
	counted [3]time.Duration
}

// Open returns the Store that is saved at path. A damaged file costs only the record so far.
func Open(log *slog.Logger, path string, current func() *inventory.Snapshot) *Store {
	saved, err := load(path)
	if err != nil {
		log.Warn("starting with no record of the delay that batch added to services", "error", err)
	}
	return &Store{log: log, path: path, inventory: current, history: saved, services: map[types.UID]*service{}}
}

// Run records each sample until ctx ends, and then saves the record.
func (s *Store) Run(ctx context.Context, samples *sample.Feed) {
	savedAt := time.Now()
	for latest := range samples.All(ctx) {
		s.observe(latest)
		if time.Since(savedAt) >= savePeriod {
			savedAt = time.Now()
			s.save(savedAt)
		}
	}
	s.save(time.Now())
}

func (s *Store) observe(latest *sample.Sample) {
	config := s.inventory().SLO.ResourceUsedThresholdWithBE
	s.mu.Lock()
	defer s.mu.Unlock()
	// A reading says nothing of a longer gap, as when the machine was suspended.
	elapsed := min(latest.At.Sub(s.sampledAt), 2*sample.Period)
	s.sampledAt = latest.At
	for _, condition := range latest.Conditions {
		switch condition.Type {
		case slo.ConditionBatchDelay:
			s.method = condition.Message
		case slo.ConditionPodPressure:
			s.hasStalls = condition.Available
		}
	}
	for uid, service := range s.services {
		if latest.Pod(uid) == nil {
			service.pod.present = false
			delete(s.services, uid)
		}
	}
	for i := range latest.Pods {
		if measured := &latest.Pods[i]; measured.BatchDelay != (sample.BatchDelay{}) {
			s.serviceOf(measured, latest.At).observe(measured, config, latest.At, elapsed)
		}
	}
}

func (s *Store) serviceOf(measured *sample.Pod, now time.Time) *service {
	found := s.services[measured.UID]
	if found == nil {
		found = &service{}
		s.services[measured.UID] = found
	}
	if found.object != measured.Object || !found.pod.present {
		found.object = measured.Object
		owner := extension.WorkloadOf(measured.Object)
		name := inspect.WorkloadName{Namespace: measured.Object.Namespace, Kind: owner.Kind, Name: owner.Name}
		if found.pod != nil {
			found.pod.present = false // it may have another owner now
		}
		found.workload, found.pod = s.history.open(name, measured.Object.Name, now)
	}
	return found
}

func (s *service) observe(measured *sample.Pod, config *slo.ResourceThresholdStrategy, now time.Time, elapsed time.Duration) {
	s.pod.present = true
	s.pod.LastSeen = now.Unix()
	var seconds, percent [3]float64
	for i, delay := range [...]*sample.Delay{measured.BatchDelay.CPU, measured.BatchDelay.Memory, measured.BatchDelay.IO} {
		if delay != nil {
			seconds[i] = max(delay.Total-s.counted[i], 0).Seconds()
			percent[i] = 100 * delay.Share
			s.counted[i] = delay.Total
		}
	}
	added := inspect.Delay{CPUSeconds: seconds[0], MemorySeconds: seconds[1], IOSeconds: seconds[2]}
	if percent != [3]float64{} {
		budget, held := budgetOf(measured.Object, config)
		if held && (percent[0] > budget.CPU || percent[1] > budget.Memory || percent[2] > budget.IO) {
			added.OverBudgetSeconds = elapsed.Seconds()
		}
	}
	if added != (inspect.Delay{}) {
		s.pod.add(now, added)
		s.workload.Total.Add(added)
	}
}

// budgetOf returns a pod's budget, and whether anything holds batch to it.
func budgetOf(pod *corev1.Pod, config *slo.ResourceThresholdStrategy) (budget podqos.Budget, held bool) {
	budget, _ = podqos.DelayBudget(pod.Annotations, config.Pressure) // a policy reports the error
	return budget, *config.Enable && *config.Pressure.Enable
}

func (s *Store) save(now time.Time) {
	s.mu.Lock()
	s.history.prune(now)
	data, err := s.history.encode()
	s.mu.Unlock()
	if err == nil {
		// Waiting for the disk would only add to the services' stalls.
		err = atomicfile.WriteUnsynced(s.path, data, 0o600)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil && s.saveErr == nil {
		s.log.Warn("cannot save the record of the delay that batch added to services; a restart will lose it", "error", err)
	}
	s.saveErr = err
}

// Conditions says whether the record is being saved.
func (s *Store) Conditions() []sample.Condition {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.saveErr != nil {
		return []sample.Condition{{Type: slo.ConditionReceipts, Reason: "WriteFailed", Message: s.saveErr.Error()}}
	}
	return []sample.Condition{{Type: slo.ConditionReceipts, Available: true, Reason: "Saved"}}
}

// OfWorkload returns a workload's receipt, or nil if none of its pods has been measured here.
func (s *Store) OfWorkload(name inspect.WorkloadName) *inspect.Receipt {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.history.receipt(name)
	if r != nil {
		r.Method = s.method
	}
	return r
}

// OfPod returns the receipt of a pod and its workload, or nil if the pod has not been measured here.
func (s *Store) OfPod(name inspect.PodName) *inspect.Receipt {
	config := s.inventory().SLO.ResourceUsedThresholdWithBE
	s.mu.Lock()
	defer s.mu.Unlock()
	owner, found := s.history.workloadOf(name)
	if !found {
		return nil
	}
	p := s.history[owner].Pods[name.Name]
	r := s.history.receipt(owner)
	r.Method = s.method
	r.Pod = new(p.receipt(name.Name))
	for _, service := range s.services {
		if service.pod != p {
			continue
		}
		if budget, held := budgetOf(service.object, config); held {
			r.Budget = &inspect.DelayBudget{CPUPercent: budget.CPU, MemoryPercent: budget.Memory, IOPercent: budget.IO}
		}
	}
	return r
}
