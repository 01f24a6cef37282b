package exporter

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
)

// family is one metric name. Every one has the label "node" first.
type family struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

// catalog makes families, and remembers them for Describe.
type catalog struct{ descs []*prometheus.Desc }

func (c *catalog) family(kind prometheus.ValueType, name, help string, labels []string) family {
	desc := prometheus.NewDesc("koordlet_"+name, help, slices.Concat([]string{"node"}, labels), nil)
	c.descs = append(c.descs, desc)
	return family{desc, kind}
}

func (c *catalog) gauge(name, help string, labels ...string) family {
	return c.family(prometheus.GaugeValue, name, help, labels)
}

// scope is a scrape's output, and the label values that come before a family's own.
type scope struct {
	out    chan<- prometheus.Metric
	labels []string
}

func (s scope) with(labels ...string) scope { return scope{s.out, slices.Concat(s.labels, labels)} }

// emit skips a family that this level lacks, and a label that is not UTF-8.
func (s scope) emit(f family, value float64, labels ...string) {
	if f.desc == nil {
		return
	}
	if metric, err := prometheus.NewConstMetric(f.desc, f.kind, value, slices.Concat(s.labels, labels)...); err == nil {
		s.out <- metric
	}
}
