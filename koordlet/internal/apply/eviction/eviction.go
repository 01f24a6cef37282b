// Package eviction carries out the evictions that policies decide on. Pods are evicted through the Eviction API. Tasks,
// which are batch work outside pods such as YARN containers, are evicted through the plugin (a local server) that
// listed them. An eviction is urgent when a resource is about to run out. If the API server is unavailable for one, the
// pod's containers are stopped through the CRI. If it refuses one of a batch pod, they are stopped or the pod is deleted.
package eviction

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"headroom.dev/headroom/apis/extension"
	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	tasks "headroom.dev/headroom/apis/tasks/v1alpha1"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/policy"
)

const (
	evictTimeout, urgentTimeout = 5 * time.Second, time.Second
	stopTimeout                 = 10 * time.Second
	// deleteTimeout covers two requests.
	deleteTimeout = 2 * urgentTimeout
	// urgentGraceSeconds is not zero, which would delete the pod's object before its containers have stopped.
	urgentGraceSeconds = 1
	// After a refusal or a failure, a victim (the pod or task to evict) is not tried again for this long.
	refusedBackoff, failedBackoff = 30 * time.Second, time.Second
	// evictedTTL is how long an evicted victim that still exists is not evicted a second time.
	evictedTTL = 30 * time.Second
)

// outcome is how an eviction ended. It is a metric label.
type outcome string

const (
	evicted outcome = "evicted"
	stopped outcome = "stopped" // its containers were stopped through the CRI
	refused outcome = "refused" // by a PodDisruptionBudget or a webhook
	failed  outcome = "failed"  // the API server or the plugin was unavailable
	dryRun  outcome = "dry_run"
)

// API is the API server.
type API interface {
	Evict(ctx context.Context, pod *corev1.ObjectReference, options metav1.DeleteOptions) error
	// DeletePod does what Evict does, whatever the pod's PodDisruptionBudget says.
	DeletePod(ctx context.Context, pod *corev1.ObjectReference, message string, options metav1.DeleteOptions) error
}

// Options configure an Evictor.
type Options struct {
	Inventory func() *inventory.Snapshot
	Runtime   cri.RuntimeServiceClient
	// ProcRoot is the host's /proc.
	ProcRoot  string
	EvictTask func(ctx context.Context, plugin string, eviction tasks.Eviction) error
	// SampleNow asks for a new measurement of the node, and so for a new decision. It must not block.
	SampleNow func()
	// Audit is called for each eviction, and must not block.
	Audit func(inspect.Record)
	// Evicted, if set, is called for each pod that was evicted or stopped. The kubelet restarts the containers of one
	// that was only stopped, if its restart policy says so.
	Evicted func(pod *inventory.Pod, restarts bool)
	DryRun  bool
}

// Evictor evicts in the background. It is safe for concurrent use.
type Evictor struct {
	log      *slog.Logger
	options  Options
	outcomes *prometheus.CounterVec
	queued   chan struct{}

	mu       sync.Mutex
	api      API
	recorder record.EventRecorder
	queue    []policy.Eviction
	// inFlight counts the evictions that have been submitted and have had no response, by whether they are urgent.
	inFlight     map[bool]int
	evictedAt    map[policy.VictimID]time.Time
	backoffUntil map[policy.VictimID]time.Time
}

// New returns an Evictor, which does nothing until Run.
func New(log *slog.Logger, options Options) *Evictor {
	outcomes := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "koordlet_evictions_total",
		Help: "Evictions of pods and tasks, by outcome: evicted, stopped, refused, failed or dry_run.",
	}, []string{"policy", "outcome"})
	// A series that begins at 1 would hide the first eviction from increase().
	for _, name := range extension.EvictionPolicies() {
		for _, result := range []outcome{evicted, stopped, refused, failed} {
			outcomes.WithLabelValues(string(name), string(result))
		}
	}
	return &Evictor{
		log: log, options: options, outcomes: outcomes, queued: make(chan struct{}, 1), inFlight: map[bool]int{},
		evictedAt: map[policy.VictimID]time.Time{}, backoffUntil: map[policy.VictimID]time.Time{},
	}
}

// Metrics counts the evictions.
func (e *Evictor) Metrics() prometheus.Collector { return e.outcomes }

// Connect gives the Evictor the API server. Until it is called, the API server counts as unavailable.
func (e *Evictor) Connect(api API, recorder record.EventRecorder) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.api, e.recorder = api, recorder
}

// Submit queues evictions, which are in flight from now on. It neither blocks nor drops any.
func (e *Evictor) Submit(evictions []policy.Eviction) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.queue = append(e.queue, evictions...)
	for _, eviction := range evictions {
		e.inFlight[eviction.Urgent]++
	}
	select {
	case e.queued <- struct{}{}:
	default:
	}
}

// Status returns what became of recent evictions.
func (e *Evictor) Status(now time.Time) policy.EvictionStatus {
	e.mu.Lock()
	defer e.mu.Unlock()
	maps.DeleteFunc(e.evictedAt, func(_ policy.VictimID, at time.Time) bool { return now.Sub(at) > evictedTTL })
	maps.DeleteFunc(e.backoffUntil, func(_ policy.VictimID, until time.Time) bool { return now.After(until) })
	status := policy.EvictionStatus{
		Accepted: maps.Clone(e.evictedAt), BackedOff: map[policy.VictimID]bool{},
		InFlight: e.inFlight[true]+e.inFlight[false] > 0, UrgentInFlight: e.inFlight[true] > 0,
	}
	for victim := range e.backoffUntil {
		status.BackedOff[victim] = true
	}
	return status
}

// Run carries out the submitted evictions, each in its own goroutine, until ctx ends.
func (e *Evictor) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for {
		select {
		case <-ctx.Done():
			return
		case <-e.queued:
		}
		e.mu.Lock()
		queue, api, recorder := e.queue, e.api, e.recorder
		e.queue = nil
		e.mu.Unlock()
		for _, eviction := range queue {
			running.Go(func() {
				result, err := e.evict(ctx, api, eviction)
				e.finish(eviction, result)
				e.report(recorder, eviction, result, err)
				if eviction.StopContainers && result == evicted {
					e.skipGracePeriod(ctx, eviction.Pod)
				}
			})
		}
	}
}

func (e *Evictor) evict(ctx context.Context, api API, eviction policy.Eviction) (outcome, error) {
	if e.options.DryRun {
		return dryRun, nil
	}
	if eviction.Pod != nil {
		return e.evictPod(ctx, api, eviction)
	}
	request := tasks.Eviction{
		ID: eviction.ID, Policy: string(eviction.Policy), Reason: eviction.Reason, Urgent: eviction.Urgent,
	}
	if err := e.options.EvictTask(ctx, eviction.Plugin, request); err != nil {
		return failed, err
	}
	return evicted, nil
}

// evictPod goes beyond the Eviction API only if the eviction is urgent. If that succeeds, the error is the Eviction API's.
func (e *Evictor) evictPod(ctx context.Context, api API, eviction policy.Eviction) (outcome, error) {
	timeout, options := evictTimeout, metav1.DeleteOptions{}
	if eviction.Urgent {
		timeout, options.GracePeriodSeconds = urgentTimeout, new(int64(urgentGraceSeconds))
	}
	err := errors.New("no API credentials")
	if api != nil {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		err = api.Evict(ctx, kube.PodReference(eviction.Pod.Pod), options)
	}
	if err == nil || apierrors.IsNotFound(err) {
		return evicted, nil
	}
	result := refused
	if apiUnavailable(err) {
		result = failed
	}
	if !eviction.Urgent {
		return result, err
	}
	next := fallback{stop: true}
	if result == refused {
		next = afterRefusal(eviction, *e.options.Inventory().SLO.ResourceUsedThresholdWithBE.StopContainersWhenRefused)
	}
	if next.deletePod {
		ctx, cancel := context.WithTimeout(ctx, deleteTimeout)
		defer cancel()
		deleteErr := api.DeletePod(ctx, kube.PodReference(eviction.Pod.Pod), eviction.Reason, options)
		if deleteErr == nil || apierrors.IsNotFound(deleteErr) {
			return evicted, err
		}
		err = fmt.Errorf("%w; and deleting it: %w", err, deleteErr)
	}
	if !next.stop {
		return result, err
	}
	if stopErr := e.stopContainers(ctx, eviction.Pod); stopErr != nil {
		return result, fmt.Errorf("%w; and stopping its containers: %w", err, stopErr)
	}
	return stopped, err
}

// fallback is what to try, in this order, when the Eviction API has not evicted a pod.
type fallback struct{ deletePod, stop bool }

// afterRefusal overrides a refusal only for batch, and only if stopContainersWhenRefused is set.
func afterRefusal(eviction policy.Eviction, override bool) fallback {
	if !override {
		return fallback{}
	}
	switch eviction.Policy {
	case extension.EvictBEMemory:
		// An emptyDir in memory outlives the containers, if the kubelet is to restart them.
		return fallback{deletePod: eviction.StopContainers, stop: true}
	case extension.EvictBEPIDs:
		// A deleted pod counts as freed at once. After a stop, the last reading of PIDs could cost a second pod.
		return fallback{deletePod: true, stop: true}
	case extension.EvictBEDisk:
		// The kubelet keeps a stopped container's writable layer, and the volumes of a pod that it will restart.
		return fallback{deletePod: true}
	default:
		return fallback{}
	}
}

// skipGracePeriod only logs a failure, since the kubelet stops an evicted pod's containers in any case.
func (e *Evictor) skipGracePeriod(ctx context.Context, pod *inventory.Pod) {
	if err := e.stopContainers(ctx, pod); err != nil {
		e.log.Info("cannot stop an evicted pod ahead of the kubelet", "namespace", pod.Namespace, "pod", pod.Name, "error", err)
	}
}

// apiUnavailable tells an API server that could not decide from one that refused, by a PodDisruptionBudget or a webhook.
func apiUnavailable(err error) bool {
	// A 500 is a failure, such as etcd's, except for a pod with several budgets. Only its message tells that one apart.
	if apierrors.IsInternalError(err) {
		return !strings.Contains(err.Error(), "more than one PodDisruptionBudget")
	}
	var status apierrors.APIStatus
	overloaded := apierrors.IsTooManyRequests(err) && !apierrors.HasStatusCause(err, "DisruptionBudget")
	return !errors.As(err, &status) || overloaded || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) ||
		apierrors.IsServiceUnavailable(err) || apierrors.IsUnauthorized(err)
}

// stopContainers gets the list from the runtime, because without the API server the pod's status is stale.
func (e *Evictor) stopContainers(ctx context.Context, pod *inventory.Pod) error {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	running, err := e.options.Runtime.ListContainers(ctx, &cri.ListContainersRequest{Filter: &cri.ContainerFilter{
		State:         &cri.ContainerStateValue{State: cri.ContainerState_CONTAINER_RUNNING},
		LabelSelector: map[string]string{"io.kubernetes.pod.uid": string(pod.Info.UID)},
	}})
	if err == nil && len(running.GetContainers()) == 0 {
		return errors.New("none is running")
	}
	for _, container := range running.GetContainers() {
		if err := e.leaveMessage(ctx, container); err != nil {
			e.log.Warn("cannot write a termination message, so a Job counts this stop as a failure", "pod", pod.Name, "error", err)
		}
		_, stopErr := e.options.Runtime.StopContainer(ctx, &cri.StopContainerRequest{ContainerId: container.GetId()})
		err = errors.Join(err, stopErr)
	}
	return err
}

// finish records an outcome for Status.
func (e *Evictor) finish(eviction policy.Eviction, result outcome) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.inFlight[eviction.Urgent]--
	switch result {
	case refused:
		e.backoffUntil[eviction.VictimID] = time.Now().Add(refusedBackoff)
	case failed:
		e.backoffUntil[eviction.VictimID] = time.Now().Add(failedBackoff)
	case stopped:
		// The pod's memory is free already, and the kubelet will restart its containers, so it may be evicted again.
	default:
		e.evictedAt[eviction.VictimID] = time.Now()
	}
	// A new sample makes the policies decide again: to limit the memory of a victim that is terminating, or to replace
	// one that was refused. After a failure that would be a busy loop.
	if result != failed {
		e.options.SampleNow()
	}
}

// report sends an outcome to the metrics, the audit log, Evicted, the log and the pod's events.
func (e *Evictor) report(recorder record.EventRecorder, eviction policy.Eviction, result outcome, err error) {
	e.outcomes.WithLabelValues(string(eviction.Policy), string(result)).Inc()
	log := e.log.With("policy", eviction.Policy, "reason", eviction.Reason, "urgent", eviction.Urgent)
	entry := inspect.Record{
		Kind: inspect.KindEviction, Feature: string(eviction.Policy), Reason: eviction.Reason, Outcome: string(result),
	}
	if eviction.Pod != nil {
		entry.Namespace, entry.Pod = eviction.Pod.Namespace, eviction.Pod.Name
		log = log.With("namespace", eviction.Pod.Namespace, "pod", eviction.Pod.Name)
	} else {
		entry.Task = eviction.Plugin + "/" + eviction.ID
		log = log.With("plugin", eviction.Plugin, "task", eviction.ID)
	}
	reason, message := "evictPodSuccess", fmt.Sprintf("%s by %s: %s", result, eviction.Policy, eviction.Reason)
	if err != nil {
		entry.Error, log = err.Error(), log.With("error", err)
	}
	if result == evicted && err != nil {
		message = fmt.Sprintf("deleted by %s, since its eviction was refused (%v): %s", eviction.Policy, err, eviction.Reason)
	}
	if result == refused || result == failed {
		reason, message = "evictPodFail", fmt.Sprintf("not evicted by %s (%v): %s", eviction.Policy, err, eviction.Reason)
	}
	e.options.Audit(entry)
	if e.options.Evicted != nil && eviction.Pod != nil && (result == evicted || result == stopped) {
		e.options.Evicted(eviction.Pod, result == stopped && eviction.Pod.Spec.RestartPolicy != corev1.RestartPolicyNever)
	}
	log.Warn("eviction", "outcome", result)
	if eviction.Pod != nil && result != dryRun && recorder != nil {
		recorder.Event(kube.PodReference(eviction.Pod.Pod), corev1.EventTypeWarning, reason, message)
	}
}
