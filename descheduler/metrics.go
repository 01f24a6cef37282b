package descheduler

import (
	"cmp"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/descheduler/internal/plan"
)

type metrics struct {
	registry *prometheus.Registry

	leader, configValid, lastPass prometheus.Gauge
	jobs, nodes                   *prometheus.GaugeVec
	rounds                        prometheus.Histogram
	planned, finished, evictions  *prometheus.CounterVec
	errors                        prometheus.Counter
}

func newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	in := promauto.With(registry)
	return &metrics{
		registry: registry,
		leader:   in.NewGauge(prometheus.GaugeOpts{Name: "headroom_descheduler_leader", Help: "1 in the replica that works."}),
		configValid: in.NewGauge(prometheus.GaugeOpts{
			Name: "headroom_descheduler_config_valid",
			Help: "0 while the file is wrong and the last good configuration is in use."}),
		lastPass: in.NewGauge(prometheus.GaugeOpts{
			Name: "headroom_descheduler_last_pass_timestamp_seconds",
			Help: "When the leader last looked at the jobs with a current view of the cluster."}),
		jobs: in.NewGaugeVec(prometheus.GaugeOpts{
			Name: "headroom_descheduler_jobs",
			Help: "Unfinished PodMigrationJobs, by phase and by what they wait for."}, []string{"phase", "reason"}),
		nodes: in.NewGaugeVec(prometheus.GaugeOpts{
			Name: "headroom_descheduler_nodes",
			Help: "Nodes that the last round found hot, stuck (still hot after its moves) or unmeasured."}, []string{"state"}),
		rounds: in.NewHistogram(prometheus.HistogramOpts{
			Name: "headroom_descheduler_plan_seconds",
			Help: "Time to plan a round.", Buckets: prometheus.ExponentialBuckets(0.001, 4, 8)}),
		planned: in.NewCounterVec(prometheus.CounterOpts{
			Name: "headroom_descheduler_moves_planned_total", Help: "Jobs made, by policy."}, []string{"policy"}),
		finished: in.NewCounterVec(prometheus.CounterOpts{
			Name: "headroom_descheduler_jobs_finished_total",
			Help: "Jobs that have ended, by phase and reason."}, []string{"phase", "reason"}),
		evictions: in.NewCounterVec(prometheus.CounterOpts{
			Name: "headroom_descheduler_evictions_total",
			Help: "Calls of the Eviction API: evicted, refused (by a disruption budget) or failed."}, []string{"result"}),
		errors: in.NewCounter(prometheus.CounterOpts{
			Name: "headroom_descheduler_api_errors_total",
			Help: "Failed writes of jobs, and failed deletions."}),
	}
}

func (m *metrics) observePass(jobs []*scheduling.PodMigrationJob) {
	m.lastPass.SetToCurrentTime()
	m.jobs.Reset()
	for _, job := range jobs {
		if !job.Status.Phase.Finished() {
			m.jobs.WithLabelValues(string(cmp.Or(job.Status.Phase, scheduling.MigrationPending)), job.Status.Reason).Inc()
		}
	}
}

func (m *metrics) observeRound(p *plan.Plan, took time.Duration) {
	hot, stuck := p.Hot()
	m.rounds.Observe(took.Seconds())
	m.nodes.WithLabelValues("hot").Set(float64(hot))
	m.nodes.WithLabelValues("stuck").Set(float64(stuck))
	m.nodes.WithLabelValues("unmeasured").Set(float64(len(p.Unmeasured)))
}
