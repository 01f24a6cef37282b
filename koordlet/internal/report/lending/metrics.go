package lending

import (
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
)

// families are the metrics that a node and a workload both have.
type families struct{ cpu, memory, pods, started *prometheus.Desc }

func newFamilies(level, of string, labels ...string) families {
	describe := func(name, help string, more ...string) *prometheus.Desc {
		return prometheus.NewDesc("koordlet_"+level+"_lending_"+name, help, slices.Concat([]string{"node", "counted_since"}, labels, more), nil)
	}
	const types = ": requested (lent), used, or used by pods that were then evicted."
	return families{
		cpu:     describe("cpu_seconds_total", "CPU of "+of+types, "type"),
		memory:  describe("memory_byte_seconds_total", "Memory of "+of+types, "type"),
		pods:    describe("pods_total", "How many of "+of+" started, and were evicted.", "type"),
		started: describe("start_time_seconds", "When the counters with these labels were at 0, in seconds since 1970."),
	}
}

func (f families) descs() []*prometheus.Desc {
	return []*prometheus.Desc{f.cpu, f.memory, f.pods, f.started}
}

// scrape collects the series of one node or workload.
type scrape struct {
	families
	labels []string
	series []prometheus.Metric
}

func (f families) scrape(node string, started time.Time, lending inspect.Lending, labels ...string) *scrape {
	s := &scrape{families: f, labels: slices.Concat([]string{node, strconv.FormatInt(started.UnixMilli(), 10)}, labels)}
	s.add(f.started, prometheus.GaugeValue, float64(started.UnixMilli())/1000)
	s.addResources("lent", lending.Lent)
	s.addResources("used", lending.Used)
	s.addResources("evicted", lending.Evicted)
	s.add(f.pods, prometheus.CounterValue, float64(lending.Pods), "started")
	s.add(f.pods, prometheus.CounterValue, float64(lending.Evictions), "evicted")
	return s
}

func (s *scrape) addResources(kind string, amount inspect.ResourceTime) {
	s.add(s.cpu, prometheus.CounterValue, amount.CoreSeconds, kind)
	s.add(s.memory, prometheus.CounterValue, amount.ByteSeconds, kind)
}

func (s *scrape) add(desc *prometheus.Desc, kind prometheus.ValueType, value float64, labels ...string) {
	// Names are valid UTF-8, which is all that a label's value has to be.
	s.series = append(s.series, prometheus.MustNewConstMetric(desc, kind, value, slices.Concat(s.labels, labels)...))
}

// collector builds its series under the Meter's lock, and sends them without it.
type collector struct {
	meter  *Meter
	descs  []*prometheus.Desc
	series func(node string) []prometheus.Metric
}

func (c collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range c.descs {
		out <- desc
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	node := c.meter.inventory().Node
	if node == nil {
		return
	}
	c.meter.mu.Lock()
	all := c.series(node.Name)
	c.meter.mu.Unlock()
	for _, series := range all {
		out <- series
	}
}

// NodeMetrics returns the node's sums, which name no tenant.
func (m *Meter) NodeMetrics() prometheus.Collector {
	f := newFamilies("node", "the node's batch and mid pods")
	unmeasured := prometheus.NewDesc("koordlet_node_lending_unmeasured_seconds_total",
		"Time for which the koordlet was not measuring.", []string{"node", "counted_since"}, nil)
	return collector{meter: m, descs: append(f.descs(), unmeasured), series: func(node string) []prometheus.Metric {
		s := f.scrape(node, m.counters.Started, m.counters.Node.Lending)
		s.addResources("offered", m.counters.Node.Offered)
		s.add(f.pods, prometheus.CounterValue, float64(m.counters.Node.UnknownPods), "unknown")
		s.add(unmeasured, prometheus.CounterValue, m.counters.Node.UnmeasuredSeconds)
		return s.series
	}}
}

// WorkloadMetrics returns the series of workloads. They name tenants' objects, as those of pods do.
func (m *Meter) WorkloadMetrics() prometheus.Collector {
	f := newFamilies("workload", "a workload's batch and mid pods on this node", "workload_namespace", "workload_kind", "workload_name")
	return collector{meter: m, descs: f.descs(), series: func(node string) (all []prometheus.Metric) {
		for name, s := range m.counters.workloads {
			all = append(all, f.scrape(node, s.Started, s.Lending, name.Namespace, name.Kind, name.Name).series...)
		}
		return all
	}}
}
