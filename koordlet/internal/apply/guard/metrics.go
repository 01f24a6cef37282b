package guard

import (
	"github.com/prometheus/client_golang/prometheus"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/koordlet/internal/policy/protect"
)

type metrics struct {
	allowance, pressure  *prometheus.GaugeVec
	evictions, reclaimed *prometheus.CounterVec
	findings             prometheus.Counter
}

func newMetrics() metrics {
	m := metrics{
		allowance: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "koordlet_be_suppress_cpu_cores", Help: "The cores that batch work may use, by what sets that: threshold, pressure or unmeasured.",
		}, []string{"limit"}),
		pressure: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "koordlet_service_pressure_ratio", Help: "The worst waiting that batch work adds to a service, where 1 is the target.",
		}, nil),
		evictions: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "koordlet_evictions_total", Help: "Evictions of pods and tasks, by outcome: evicted, stopped, refused, failed or dry_run.",
		}, []string{"policy", "outcome"}),
		reclaimed: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "koordlet_cold_reclaim_bytes_total", Help: "Cold memory ordered out of pods, by outcome: asked, failed or dry_run.",
		}, []string{"outcome"}),
		findings: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "koordlet_interference_findings_total", Help: "Times that a batch pod was shown to slow a service.",
		}),
	}
	// A series that begins at 1 would hide the first eviction from increase().
	for _, policy := range extension.EvictionPolicies() {
		for _, result := range []outcome{evicted, stopped, refused, failed} {
			m.evictions.WithLabelValues(string(policy), string(result))
		}
	}
	return m
}

func (m metrics) all() []prometheus.Collector {
	return []prometheus.Collector{m.allowance, m.pressure, m.evictions, m.reclaimed, m.findings}
}

// observe leaves one series of each gauge while protection is on, and none while it is off.
func (m metrics) observe(v protect.Verdict) {
	if v.Limit == "" {
		m.pressure.Reset()
	} else {
		m.allowance.WithLabelValues(string(v.Limit)).Set(v.Allowance)
		m.pressure.WithLabelValues().Set(v.Pressure)
	}
	for _, limit := range []protect.Limit{protect.LimitThreshold, protect.LimitPressure, protect.LimitUnmeasured} {
		if limit != v.Limit {
			m.allowance.DeleteLabelValues(string(limit))
		}
	}
}
