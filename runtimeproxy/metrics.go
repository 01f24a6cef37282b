package runtimeproxy

import (
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc/codes"

	hookapi "headroom.dev/headroom/apis/runtime/v1alpha1"
	"headroom.dev/headroom/internal/hookregistry"
	"headroom.dev/headroom/runtimeproxy/internal/chain"
	"headroom.dev/headroom/runtimeproxy/internal/state"
)

const (
	namespace = "koord_runtime_proxy"
	// Clients choose method names, so only this many get series of their own. The CRI has about 45.
	maxMethods      = 128
	maxMethodLength = 128
)

type metrics struct {
	registry     *prometheus.Registry
	calls        *prometheus.CounterVec
	callDuration *prometheus.HistogramVec
	hookCalls    *prometheus.CounterVec
	hookDuration *prometheus.HistogramVec
	stateErrors  prometheus.Counter

	mu      sync.Mutex
	methods map[string]string // to their labels
}

func newMetrics() *metrics {
	m := &metrics{registry: prometheus.NewRegistry(), methods: map[string]string{}}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(m.registry)
	m.calls = add.NewCounterVec(prometheus.CounterOpts{
		Namespace: namespace, Name: "requests_total", Help: "CRI calls that have ended, by gRPC status code.",
	}, []string{"method", "code"})
	m.callDuration = add.NewHistogramVec(prometheus.HistogramOpts{
		Namespace: namespace, Name: "request_duration_seconds",
		Help:    "Time from the start of a CRI call to its end, hooks and runtime included.",
		Buckets: []float64{.001, .005, .025, .1, .25, 1, 2.5, 10, 30, 120},
	}, []string{"method"})
	m.hookCalls = add.NewCounterVec(prometheus.CounterOpts{
		Namespace: namespace, Name: "hook_calls_total", Help: "Turns of a hook server, by result: ok, error, timeout or skipped.",
	}, []string{"hook", "stage", "result"})
	m.hookDuration = add.NewHistogramVec(prometheus.HistogramOpts{
		Namespace: namespace, Name: "hook_duration_seconds", Help: "Time that a hook server took to answer or fail.",
		Buckets: []float64{.0005, .001, .0025, .01, .025, .1, .25, 1, 2.5, 10},
	}, []string{"hook", "stage"})
	m.stateErrors = add.NewCounter(prometheus.CounterOpts{
		Namespace: namespace, Name: "state_write_errors_total", Help: "Changes to the state that could not be saved.",
	})
	return m
}

func (m *metrics) handler(registrations *hookregistry.Registry, store *state.Store) http.Handler {
	gauge := func(name, help string, count func() int) {
		promauto.With(m.registry).NewGaugeFunc(prometheus.GaugeOpts{Namespace: namespace, Name: name, Help: help},
			func() float64 { return float64(count()) })
	}
	gauge("hook_servers", "Hook servers in force.", func() int { return len(registrations.Load().Servers) })
	gauge("broken_registrations", "Registration files that cannot be used as they are.",
		func() int { return len(registrations.Load().Broken) })
	gauge("pods", "Sandboxes on record.", func() int { return len(store.Pods.All()) })
	gauge("containers", "Containers on record.", func() int { return len(store.Containers.All()) })
	// A gzip writer would be the largest thing on the heap.
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{DisableCompression: true})
}

func (m *metrics) observeCall(method string, code codes.Code, took time.Duration) {
	label := m.methodLabel(method)
	m.calls.WithLabelValues(label, code.String()).Inc()
	m.callDuration.WithLabelValues(label).Observe(took.Seconds())
}

func (m *metrics) methodLabel(method string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	label, known := m.methods[method]
	if !known {
		if len(m.methods) >= maxMethods || len(method) > maxMethodLength {
			return "other"
		}
		label = strings.ToValidUTF8(method, "?")
		m.methods[method] = label
	}
	return label
}

func (m *metrics) observeHook(hook string, stage hookapi.Stage, result chain.Result, took time.Duration) {
	hook = strings.ToValidUTF8(hook, "?")
	// Every result gets its series at once, or rate() would miss the first failure.
	for _, possible := range []chain.Result{chain.OK, chain.Error, chain.Timeout, chain.Skipped} {
		counter := m.hookCalls.WithLabelValues(hook, string(stage), string(possible))
		if possible == result {
			counter.Inc()
		}
	}
	if result != chain.Skipped {
		m.hookDuration.WithLabelValues(hook, string(stage)).Observe(took.Seconds())
	}
}
