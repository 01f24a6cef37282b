package apply

import (
	"fmt"

	"github.com/prometheus/client_golang/prometheus"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	"headroom.dev/headroom/koordlet/internal/policy"
)

type metrics struct {
	batchCores, pressure *prometheus.GaugeVec
	interference         prometheus.Counter
}

func newMetrics() metrics {
	return metrics{
		batchCores: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "koordlet_be_suppress_cpu_cores",
			Help: "The cores that batch work may use, by what sets that: ranking, threshold, pressure or unmeasured.",
		}, []string{"limit"}),
		pressure: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "koordlet_service_pressure_ratio",
			Help: "The worst waiting that batch work adds to a service, where 1 is the target.",
		}, nil),
		interference: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "koordlet_interference_findings_total",
			Help: "Times that a batch pod was shown to slow a service.",
		}),
	}
}

// Metrics returns what to register.
func (l *Loop) Metrics() []prometheus.Collector {
	return []prometheus.Collector{l.metrics.batchCores, l.metrics.pressure, l.metrics.interference}
}

// reportSuppression leaves one series of each gauge while suppression (the limit on batch work's CPU) is on, and none
// while it is off. It logs and audits each change in what determines that limit.
func (l *Loop) reportSuppression(s policy.Suppression) {
	if s.Cause == "" {
		l.metrics.batchCores.Reset()
		l.metrics.pressure.Reset()
		return
	}
	l.metrics.batchCores.WithLabelValues(string(s.Cause)).Set(s.Cores)
	l.metrics.pressure.WithLabelValues().Set(s.Pressure)
	if s.Cause == l.suppressionCause {
		return
	}
	l.metrics.batchCores.DeleteLabelValues(string(l.suppressionCause))
	l.options.Audit(inspect.Record{
		Kind: inspect.KindSuppression, Outcome: "changed", From: string(l.suppressionCause), To: string(s.Cause),
		Reason: fmt.Sprintf("batch may use %.2f cores; the services' pressure is %.2f times the target",
			s.Cores, s.Pressure),
	})
	l.log.Info("batch's CPU is now set by "+string(s.Cause), "cores", s.Cores, "pressure", s.Pressure)
	l.suppressionCause = s.Cause
}
