package bands

import (
	"github.com/prometheus/client_golang/prometheus"

	"headroom.dev/headroom/apis/extension"
)

type collector struct {
	tracker                             *Tracker
	prod, peak, reclaimable, byPriority *prometheus.Desc
}

// Metrics exports the NodeMetric's status.bands as last reported, under Koordinator's metric names: the requests, usage
// and forecast peaks of the prod pods (extension.PriorityProd). What they can spare is offered as extension.MidCPU and
// MidMemory.
func (t *Tracker) Metrics() prometheus.Collector {
	describe := func(name, help, label string) *prometheus.Desc {
		return prometheus.NewDesc("koordlet_node_"+name, help, []string{"node", label, "resource", "unit"}, nil)
	}
	return collector{
		tracker: t,
		prod:    describe("prod_resource", "What the prod pods request (limit) and use (usage).", "band"),
		peak:    describe("predicted_resource_peak", "Forecast peak usage of the prod pods.", "predictor"),
		reclaimable: describe("predicted_resource_reclaimable",
			"What the prod pods request above their forecast peak.", "predictor"),
		byPriority: describe("priority_resource_reclaimable", "What the prod pods can spare for mid pods.", "priority"),
	}
}

func (c collector) Describe(out chan<- *prometheus.Desc) {
	out <- c.prod
	out <- c.peak
	out <- c.reclaimable
	out <- c.byPriority
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	r := c.tracker.last()
	if r == nil {
		return
	}
	gauges := func(desc *prometheus.Desc, label string, of func(resourceBands) float64) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, of(r.cpu)/1000, r.node, label, "cpu", "core")
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, of(r.memory), r.node, label, "memory", "byte")
	}
	gauges(c.prod, "limit", func(f resourceBands) float64 { return f.limit })
	gauges(c.prod, "usage", func(f resourceBands) float64 { return f.usage })
	gauges(c.peak, "shortTerm", func(f resourceBands) float64 { return f.shortPeak })
	gauges(c.peak, "longTerm", func(f resourceBands) float64 { return f.longPeak })
	gauges(c.reclaimable, "shortTerm", resourceBands.shortReservation)
	gauges(c.reclaimable, "longTerm", resourceBands.longReservation)
	gauges(c.byPriority, string(extension.PriorityProd), resourceBands.reclaimable)
}
