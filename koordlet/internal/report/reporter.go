// Package report keeps the history of the node's samples, and reports it as the status of its NodeMetric.
package report

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/report/history"
)

// warmUpSamples is how many samples it takes for every counter to have a rate.
const warmUpSamples = 2

// Contributor adds its own fields and conditions to each report.
type Contributor interface {
	// Contribute is called from the Reporter's goroutine, and must not block. Conditions need no times.
	// What it puts in the status must not be changed afterwards.
	Contribute(*slo.NodeMetricStatus)
}

// Options say what a Reporter works from.
type Options struct {
	Samples   *sample.Feed
	Inventory func() *inventory.Snapshot
	// Checkpoint is the file that history is saved in.
	Checkpoint   string
	Contributors []Contributor
	// Conditions, unless nil, is checked at each sample. A change of slo.ConditionBatchSchedulable is reported at once.
	Conditions ConditionsFunc
}

// Reporter writes the node's NodeMetric. A slow API server or disk delays no sample.
type Reporter struct {
	log        *slog.Logger
	options    Options
	send       atomic.Pointer[sender]
	checkpoint checkpoint
	results    *prometheus.CounterVec

	accumulator *accumulator
	startedAt   time.Time
	savedAt     time.Time
	schedule    schedule
	version     specVersion
	conditions  []metav1.Condition
	inFlight    chan error // nil between reports
}

// specVersion changes when the NodeMetric is replaced or its spec is edited.
type specVersion struct {
	uid        types.UID
	generation int64
}

// New returns a Reporter with the history that the last one saved.
func New(log *slog.Logger, options Options) *Reporter {
	r := &Reporter{
		log: log, options: options, checkpoint: checkpoint{log: log, path: options.Checkpoint}, startedAt: time.Now(),
		results: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "koordlet_node_metric_reports_total", Help: "Writes of the NodeMetric's status.",
		}, []string{"result"}),
	}
	r.results.WithLabelValues("sent")
	r.results.WithLabelValues("failed")
	r.accumulator, r.savedAt = newAccumulator(r.checkpoint.load(r.startedAt)), r.startedAt
	return r
}

// Metrics counts reports.
func (r *Reporter) Metrics() prometheus.Collector { return r.results }

// Run records and reports until ctx ends, and then saves the history.
func (r *Reporter) Run(ctx context.Context) {
	for s := range r.options.Samples.All(ctx) {
		r.step(ctx, s, r.options.Inventory())
	}
	r.checkpoint.save(r.accumulator.history, time.Now())
}

func (r *Reporter) step(ctx context.Context, s *sample.Sample, snapshot *inventory.Snapshot) {
	p := collectPolicyOf(snapshot.Metric)
	// While the pods are unknown, all their usage would count as the system's.
	if !snapshot.Synced {
		return
	}
	r.accumulator.record(s, p)
	if s.At.Sub(r.savedAt) >= checkpointPeriod {
		r.savedAt = s.At
		r.accumulator.prune(s)
		r.checkpoint.saveInBackground(r.accumulator.history, s.At)
	}

	send := r.send.Load()
	warmingUp := len(r.accumulator.recent) < warmUpSamples || r.accumulator.lastComplete.IsZero()
	warmingUp = warmingUp && s.At.Sub(r.startedAt) < maxIncompleteAge
	if !r.finishInFlight() || send == nil || snapshot.Metric == nil || warmingUp {
		return
	}
	if version := (specVersion{snapshot.Metric.UID, snapshot.Metric.Generation}); version != r.version {
		r.version, r.schedule = version, schedule{}
	}
	cores, _ := r.accumulator.recentMean(history.CPU)
	bytes, _ := r.accumulator.recentMean(history.MemoryWithoutCache)
	current := load{
		cpu: cores / float64(max(s.CPUs, 1)), memory: bytes / float64(max(s.MemoryBytes, 1)), evicting: r.evicting(),
	}
	if !r.schedule.due(s.At, p.interval, current) {
		return
	}
	r.schedule.sent(s.At, current, rand.Float64())
	status, result := r.compose(s, p), make(chan error, 1)
	r.inFlight = result
	go func() { result <- (*send)(ctx, status) }()
}

func (r *Reporter) evicting() bool {
	return r.options.Conditions != nil && slices.ContainsFunc(r.options.Conditions(), func(c sample.Condition) bool {
		return c.Type == slo.ConditionBatchSchedulable && !c.Available
	})
}

// finishInFlight processes the result of the last report, and says whether none is in flight.
func (r *Reporter) finishInFlight() bool {
	select {
	case err := <-r.inFlight:
		r.inFlight = nil
		r.accumulator.finishSend(err == nil)
		if err != nil {
			r.results.WithLabelValues("failed").Inc()
			r.schedule.failures++
			if r.schedule.failures == 1 {
				r.log.Warn("cannot report the NodeMetric; retrying", "error", err)
			}
			break
		}
		r.results.WithLabelValues("sent").Inc()
		if r.schedule.failures > 0 {
			r.log.Info("reporting the NodeMetric again", "failures", r.schedule.failures)
		}
		r.schedule.failures = 0
	default:
	}
	return r.inFlight == nil
}

func (r *Reporter) compose(s *sample.Sample, p collectPolicy) *slo.NodeMetricStatus {
	status, uids := r.accumulator.status(s, p)
	addConditions(status, s.Conditions...)
	addConditions(status, policyCondition(p, s.Node.Cold != nil), r.checkpoint.condition(),
		sample.Condition{Type: slo.ConditionPodDetail, Available: true, Reason: "Complete"})
	for _, contributor := range r.options.Contributors {
		contributor.Contribute(status)
	}
	status.Conditions = normalizeConditions(status.Conditions, r.conditions, s.At)
	if dropped := shrink(status); dropped > 0 {
		addConditions(status, sample.Condition{
			Type: slo.ConditionPodDetail, Reason: "SizeLimit",
			Message: fmt.Sprintf("%d details of quiet pods are left out; /metrics has them", dropped),
		})
		status.Conditions = normalizeConditions(status.Conditions, r.conditions, s.At)
	}
	r.conditions = status.Conditions
	for i, uid := range uids {
		if status.PodsMetric[i].Containers != nil {
			r.accumulator.markSent(uid)
		}
	}
	return status
}
