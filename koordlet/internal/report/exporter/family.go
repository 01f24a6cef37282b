package exporter

import (
	"cmp"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// family is one metric name. Every one has the label "node" first.
type family struct {
	desc    *prometheus.Desc
	counter bool
	labels  []string
}

// catalog makes families, and remembers them for Describe.
type catalog struct{ descs []*prometheus.Desc }

func (c *catalog) describe(out chan<- *prometheus.Desc) {
	for _, desc := range c.descs {
		out <- desc
	}
}

func (c *catalog) gauge(name, help string, labels ...string) family {
	labels = slices.Concat([]string{"node"}, labels)
	desc := prometheus.NewDesc("koordlet_"+name, help, labels, nil)
	c.descs = append(c.descs, desc)
	return family{desc: desc, labels: labels}
}

func (c *catalog) counter(name, help string, labels ...string) family {
	f := c.gauge(name, help, labels...)
	f.counter = true
	return f
}

// emitter sends series to a scrape, with the label values that they all begin with. A scrape has all its series in
// memory at once, so those of one emitter share these labels.
type emitter struct {
	out    chan<- prometheus.Metric
	labels []*dto.LabelPair // their names are filled in by the first emit
}

func (s emitter) with(values ...string) emitter {
	labels := append(make([]*dto.LabelPair, 0, len(s.labels)+len(values)), s.labels...)
	for _, value := range values {
		labels = append(labels, &dto.LabelPair{Value: new(strings.ToValidUTF8(value, "?"))})
	}
	return emitter{s.out, labels}
}

// emit skips the zero family, which stands for a metric that does not apply.
func (s emitter) emit(f family, value float64, values ...string) {
	if f.desc == nil {
		return
	}
	labels := s.with(values...).labels
	for i, label := range labels {
		if label.Name == nil {
			label.Name = &f.labels[i]
		}
	}
	slices.SortFunc(labels, func(a, b *dto.LabelPair) int { return cmp.Compare(*a.Name, *b.Name) })
	s.out <- &series{f.desc, f.counter, labels, value}
}

// series is a prometheus.Metric.
type series struct {
	desc    *prometheus.Desc
	counter bool
	labels  []*dto.LabelPair
	value   float64
}

func (s *series) Desc() *prometheus.Desc { return s.desc }

func (s *series) Write(out *dto.Metric) error {
	out.Label = s.labels
	if s.counter {
		out.Counter = &dto.Counter{Value: &s.value}
	} else {
		out.Gauge = &dto.Gauge{Value: &s.value}
	}
	return nil
}
