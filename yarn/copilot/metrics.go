package copilot

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// metrics name no task, so anybody may read them.
type metrics struct {
	registry        *prometheus.Registry
	up              *prometheus.GaugeVec
	evictions, lost prometheus.Counter
}

func newMetrics(countTasks func() float64) metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "headroom_yarn_tasks", Help: "Tasks that have a cgroup."}, countTasks)
	return metrics{
		registry: registry,
		up: add.NewGaugeVec(prometheus.GaugeOpts{
			Name: "headroom_yarn_copilot_up", Help: "Whether the last pass over the NodeManager, or the cgroups, had no error.",
		}, []string{"source"}),
		evictions: add.NewCounter(prometheus.CounterOpts{
			Name: "headroom_yarn_evictions_total", Help: "Evictions carried out on the koordlet's order.",
		}),
		lost: add.NewCounter(prometheus.CounterOpts{
			Name: "headroom_yarn_evicted_cpu_seconds_total", Help: "CPU time that evicted tasks had had.",
		}),
	}
}

func (m metrics) observe(source string, err error) {
	if err == nil {
		m.up.WithLabelValues(source).Set(1)
	} else {
		m.up.WithLabelValues(source).Set(0)
	}
}

// Describe leaves the collector unchecked.
func (c *copilot) Describe(chan<- *prometheus.Desc) {}

// Collect gives each task's figures. Those that are unknown are absent.
func (c *copilot) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	tasks := c.tasks
	c.mu.Unlock()
	for id, t := range tasks {
		labels := prometheus.Labels{
			"task": string(id), "application": id.Application(), "user": t.User, "master": strconv.FormatBool(id.Master()),
		}
		emit := func(name, help string, kind prometheus.ValueType, value float64) {
			out <- prometheus.MustNewConstMetric(prometheus.NewDesc("headroom_yarn_task_"+name, help, nil, labels), kind, value)
		}
		if !t.measuredAt.IsZero() {
			emit("cpu_seconds_total", "CPU time that a task has had.", prometheus.CounterValue, t.cpu.Seconds())
			emit("memory_bytes", "A task's memory, without page cache.", prometheus.GaugeValue, float64(t.memory))
		}
		if t.State != "" {
			emit("allocated_vcores", "The vcores that YARN gave a task.", prometheus.GaugeValue, float64(t.VCores))
			emit("allocated_memory_bytes", "The memory that YARN gave a task.", prometheus.GaugeValue, float64(t.Mebibytes<<20))
		}
	}
}
