// Package guard acts on package protect's verdicts, where they are not settings for the writer:
// it evicts, reclaims, reports, and wakes the collector when a service begins to suffer.
package guard

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	tasks "headroom.dev/headroom/apis/tasks/v1alpha1"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/nodepressure"
	"headroom.dev/headroom/koordlet/internal/kube"
	"headroom.dev/headroom/koordlet/internal/policy"
	"headroom.dev/headroom/koordlet/internal/policy/protect"
)

const (
	// Findings stay on NodeMetric for the scheduler and the descheduler.
	findingLife  = 6 * time.Hour
	mostFindings = 8
	// evictedMemory is how long a victim that is still there is not asked to go again.
	evictedMemory = 30 * time.Second
)

// Collector is asked for samples ahead of their time.
type Collector interface {
	Hurry()
	Wake()
}

// Options are a Guard's surroundings.
type Options struct {
	Mount       cgroup.Mount
	ProcRoot    string
	KubeletRoot string
	Inventory   func() *inventory.Snapshot
	Collector   Collector
	// RuntimeSocket serves the CRI, and PluginDir holds the sockets of task plugins.
	RuntimeSocket, PluginDir string
	DryRun                   bool
	// Audit, unless nil, is told of each action, and must not block.
	Audit func(inspect.Record)
}

// Guard is safe for use from several goroutines, except for Decide.
type Guard struct {
	log       *slog.Logger
	options   Options
	protector protect.Protector
	metrics   metrics
	evictions chan []protect.Eviction
	reclaims  chan []protect.Reclaim
	limit     protect.Limit

	mu         sync.Mutex
	client     *kube.Client
	recorder   record.EventRecorder
	tasks      map[string][]tasks.Task
	swap       bool
	signals    []nodepressure.Signal
	signalsErr error
	// evicted holds when each eviction was accepted, and refused until when each victim is passed over.
	evicted, refused map[protect.VictimID]time.Time
	// pending counts the evictions that have no answer yet, by urgency.
	pending  map[bool]int
	findings []slo.Interference
}

// New returns a Guard that does nothing until a NodeSLO enables it.
func New(log *slog.Logger, options Options) *Guard {
	if options.Audit == nil {
		options.Audit = func(inspect.Record) {}
	}
	return &Guard{
		log: log, options: options, metrics: newMetrics(), limit: protect.LimitThreshold,
		evictions: make(chan []protect.Eviction, 2), reclaims: make(chan []protect.Reclaim, 1),
		evicted: map[protect.VictimID]time.Time{}, refused: map[protect.VictimID]time.Time{}, pending: map[bool]int{},
	}
}

// Metrics returns what to register.
func (g *Guard) Metrics() []prometheus.Collector { return g.metrics.all() }

// Connect gives it the API server.
func (g *Guard) Connect(client *kube.Client, recorder record.EventRecorder) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.client, g.recorder = client, recorder
}

// Run carries out orders until ctx ends.
func (g *Guard) Run(ctx context.Context) {
	var parts sync.WaitGroup
	parts.Go(func() { g.watch(ctx) })
	parts.Go(func() { g.listTasks(ctx) })
	parts.Go(func() { g.readSignals(ctx) })
	parts.Go(func() { serve(ctx, g.reclaims, g.reclaim) })
	parts.Go(func() {
		serve(ctx, g.evictions, func(orders []protect.Eviction) {
			for _, order := range orders {
				parts.Go(func() { g.evict(ctx, order) })
			}
		})
	})
	parts.Wait()
}

func enabled(snapshot *inventory.Snapshot) bool {
	return *snapshot.SLO.ResourceUsedThresholdWithBE.Enable && snapshot.Layout.Kubepods != ""
}

// awaitEnabled returns once there is something to protect, or ctx has ended.
func (g *Guard) awaitEnabled(ctx context.Context) {
	for snapshot := g.options.Inventory(); !enabled(snapshot) && ctx.Err() == nil; snapshot = g.options.Inventory() {
		select {
		case <-ctx.Done():
		case <-snapshot.Superseded():
		}
	}
}

func serve[T any](ctx context.Context, orders <-chan T, do func(T)) {
	for {
		select {
		case <-ctx.Done():
			return
		case order := <-orders:
			do(order)
		}
	}
}

// Decide is a policy. It never waits for an action.
func (g *Guard) Decide(in policy.Input) policy.Decision {
	outside, pending := g.outside(in.Now)
	verdict := g.protector.Decide(in, outside)
	g.metrics.observe(verdict)
	if verdict.Limit != g.limit && verdict.Limit != "" {
		g.options.Audit(inspect.Record{
			Kind: inspect.KindSuppression, Outcome: "changed", From: string(g.limit), To: string(verdict.Limit),
			Reason: fmt.Sprintf("batch may use %.2f cores; the services' pressure is %.2f times the target", verdict.Allowance, verdict.Pressure),
		})
		g.limit = verdict.Limit
		g.log.Info("batch's CPU is now set by "+string(verdict.Limit), "cores", verdict.Allowance, "pressure", verdict.Pressure)
	}
	if verdict.NeedsMemory {
		g.options.Collector.Hurry()
	}
	if verdict.Soon {
		g.options.Collector.Wake()
	}
	for _, finding := range verdict.Findings {
		g.publish(in.Snapshot, finding)
	}
	// Until the answers to the last orders are in, new ones would be for the same shortage.
	// Urgent ones cannot wait behind those that a slow server is sitting on.
	if len(verdict.Evictions) > 0 && pending[true] == 0 && (verdict.Evictions[0].Urgent || pending[false] == 0) {
		g.mu.Lock()
		g.pending[verdict.Evictions[0].Urgent] = len(verdict.Evictions)
		g.mu.Unlock()
		g.evictions <- verdict.Evictions
	}
	if len(verdict.Reclaims) > 0 {
		select {
		case g.reclaims <- verdict.Reclaims:
		default: // the kernel is slower than the pace
		}
	}
	if enabled(in.Snapshot) {
		verdict.Conditions = append(verdict.Conditions, g.signalsCondition())
	}
	return verdict.Decision
}

func (g *Guard) outside(now time.Time) (outside protect.Outside, pending map[bool]int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	outside = protect.Outside{
		Tasks: g.tasks, Swap: g.swap, Signals: g.signals, Pending: g.pending[true]+g.pending[false] > 0,
		Evicted: maps.Clone(g.evicted), Refused: map[protect.VictimID]bool{},
	}
	maps.DeleteFunc(g.evicted, func(_ protect.VictimID, at time.Time) bool { return now.Sub(at) > evictedMemory })
	maps.DeleteFunc(g.refused, func(_ protect.VictimID, until time.Time) bool { return now.After(until) })
	for victim := range g.refused {
		outside.Refused[victim] = true
	}
	return outside, maps.Clone(g.pending)
}

func (g *Guard) publish(snapshot *inventory.Snapshot, finding slo.Interference) {
	victim, antagonist := finding.Victim, *finding.Antagonist
	g.log.Warn("interference", "victim", victim.Namespace+"/"+victim.Name, "antagonist", antagonist.Namespace+"/"+antagonist.Name, "evidence", finding.Evidence)
	g.metrics.findings.Inc()
	g.mu.Lock()
	g.findings = slices.DeleteFunc(g.findings, func(old slo.Interference) bool { return old.Victim == victim && *old.Antagonist == antagonist })
	g.findings = append(g.findings[max(len(g.findings)-mostFindings+1, 0):], finding)
	g.mu.Unlock()
	message := antagonist.Namespace + "/" + antagonist.Name + " slows " + victim.Namespace + "/" + victim.Name + " and is throttled: " + finding.Evidence
	for _, pod := range snapshot.Pods {
		for _, party := range []slo.InterferingPod{victim, antagonist} {
			if pod.Namespace == party.Namespace && pod.Name == party.Name {
				g.event(pod, "Interference", message)
				g.options.Audit(inspect.Record{Kind: inspect.KindInterference, Outcome: "found", Namespace: pod.Namespace, Pod: pod.Name, Reason: message})
			}
		}
	}
}

func (g *Guard) event(pod *inventory.Pod, reason, message string) {
	g.mu.Lock()
	recorder := g.recorder
	g.mu.Unlock()
	if recorder != nil {
		recorder.Event(kube.PodReference(pod.Pod), corev1.EventTypeWarning, reason, message)
	}
}

// Contribute puts the findings on NodeMetric.
func (g *Guard) Contribute(status *slo.NodeMetricStatus) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.findings = slices.DeleteFunc(g.findings, func(f slo.Interference) bool { return time.Since(f.LastSeen.Time) > findingLife })
	status.Interference = slices.Clone(g.findings)
}
