package operator

import (
	"github.com/prometheus/client_golang/prometheus"

	rm "headroom.dev/headroom/internal/hadoop/resourcemanager"
	"headroom.dev/headroom/yarn/internal/share"
)

type metrics struct {
	calls    *prometheus.CounterVec
	writes   prometheus.Counter
	badFiles prometheus.Gauge
	// The rest are read at each scrape. Of each pair, the first is CPU and the second memory.
	nodes           *prometheus.Desc
	size, allocated [2]*prometheus.Desc
}

func newMetrics() metrics {
	perNode := func(name, help string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, []string{"cluster", "node", "yarn_node"}, nil)
	}
	return metrics{
		calls: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "headroom_yarn_calls_total", Help: "Calls to ResourceManagers."}, []string{"cluster", "method", "outcome"}),
		writes: prometheus.NewCounter(prometheus.CounterOpts{Name: "headroom_yarn_node_writes_total", Help: "Writes of Nodes."}),
		badFiles: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "headroom_yarn_invalid_configs", Help: "Clusters whose configuration cannot be read."}),
		nodes: prometheus.NewDesc("headroom_yarn_nodes", "Nodes with a NodeManager, by the reason of their condition.",
			[]string{"reason"}, nil),
		size: [2]*prometheus.Desc{
			perNode("yarn_node_cpu_resource", "The vcores that YARN may allocate."),
			perNode("yarn_node_memory_resource", "The bytes that YARN may allocate.")},
		allocated: [2]*prometheus.Desc{
			perNode("yarn_node_cpu_allocated_resource", "The vcores that YARN has allocated."),
			perNode("yarn_node_memory_allocated_resource", "The bytes that YARN has allocated.")},
	}
}

func (m metrics) called(cluster, method string, err error) {
	outcome := "ok"
	if err != nil {
		outcome = "failed"
	}
	m.calls.WithLabelValues(cluster, method, outcome).Inc()
}

// Describe leaves the collector unchecked.
func (o *operator) Describe(chan<- *prometheus.Desc) {}

func (o *operator) Collect(out chan<- prometheus.Metric) {
	for _, c := range []prometheus.Collector{o.metrics.calls, o.metrics.writes, o.metrics.badFiles} {
		c.Collect(out)
	}
	counts := map[reason]float64{}
	for _, name := range o.nodes.GetStore().ListKeys() {
		_, plan := o.planFor(name)
		counts[plan.reason]++
		for _, t := range plan.targets {
			gauges := func(pair [2]*prometheus.Desc, size rm.Size) {
				for i, value := range []int64{int64(size.VCores), share.Amount(size).Memory} {
					// A host name that is not UTF-8 cannot be a label.
					metric, err := prometheus.NewConstMetric(pair[i], prometheus.GaugeValue, float64(value),
						t.cluster, name, t.report.ID.String())
					if err == nil {
						out <- metric
					}
				}
			}
			gauges(o.metrics.size, t.report.Size)
			gauges(o.metrics.allocated, t.report.Used)
		}
	}
	delete(counts, "")
	for reason, count := range counts {
		out <- prometheus.MustNewConstMetric(o.metrics.nodes, prometheus.GaugeValue, count, string(reason))
	}
}
