package bands

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/hooks"
	"headroom.dev/headroom/internal/forecast"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// node is a tracker on a 16-core, 16 GiB node whose system uses 1 core and 1 GiB.
// Every pod has as many GiB as cores, in its request and in its usage.
type node struct {
	*Tracker
	dir   string
	clock time.Time
	view  inventory.Snapshot
	cores map[types.UID]float64
}

func amount(cores int) corev1.ResourceList {
	return corev1.ResourceList{"cpu": resource.MustParse(fmt.Sprint(cores)), "memory": resource.MustParse(fmt.Sprint(cores, "Gi"))}
}

func newNode(t *testing.T) *node {
	n := &node{dir: t.TempDir(), clock: time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC), cores: map[types.UID]float64{}}
	n.view = inventory.Snapshot{Synced: true, Node: &corev1.Node{Status: corev1.NodeStatus{Allocatable: amount(16)}}}
	n.restart()
	return n
}

func (n *node) restart() {
	n.Tracker = New(slog.New(slog.DiscardHandler), n.dir, func() *inventory.Snapshot { return &n.view })
	n.now = func() time.Time { return n.clock }
}

func (n *node) add(uid string, request int, usage float64, labels map[string]string) *corev1.Pod {
	pod := &corev1.Pod{
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: amount(request)}}}},
	}
	pod.Labels = labels
	n.view.Pods = append(n.view.Pods, &inventory.Pod{Pod: pod, Info: &hooks.Pod{UID: types.UID(uid)}})
	n.cores[types.UID(uid)] = usage
	return pod
}

func (n *node) sample() *sample.Sample {
	using := func(cores float64) sample.Usage {
		return sample.Usage{CPU: &sample.CPU{Cores: cores}, Memory: &sample.Memory{WithoutCache: int64(cores * (1 << 30))}}
	}
	s := &sample.Sample{At: n.clock, System: using(1)}
	for _, pod := range n.view.Pods {
		s.Pods = append(s.Pods, sample.Pod{
			UID: pod.Info.UID, Priority: extension.Priority(pod.Pod), Usage: using(n.cores[pod.Info.UID]),
		})
	}
	return s
}

func (n *node) pass(d time.Duration) {
	for range d / forecast.Step {
		n.clock = n.clock.Add(forecast.Step)
		n.observe(n.sample())
	}
}

func (n *node) status() *slo.NodeMetricStatus {
	status := &slo.NodeMetricStatus{}
	n.Contribute(status)
	return status
}

// want takes cores: limit, usage, short-term and long-term reservation, reclaimable, and prod peak.
func (n *node) want(t *testing.T, cores ...int) {
	t.Helper()
	s := n.status()
	got := []corev1.ResourceList{s.Bands.Limit, s.Bands.Usage, s.Bands.ShortTerm.Reservation, s.Bands.LongTerm.Reservation,
		s.ProdReclaimableMetric.Resource.Resources, s.ProdPeakMetric.Resource.Resources}
	var want []corev1.ResourceList
	for _, c := range cores {
		want = append(want, amount(c))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

const settled = 25 * time.Hour

func TestPodsArriveAndLeave(t *testing.T) {
	n := newNode(t)
	n.add("web", 4, 1, nil)
	n.add("db", 6, 2, nil)
	n.add("spark", 3, 3, map[string]string{extension.LabelQoSClass: "BE"})
	n.add("done", 2, 0, nil).Status.Phase = corev1.PodSucceeded
	n.want(t, 10, 0, 0, 0, 0, 10)
	n.pass(settled)
	n.want(t, 10, 3, 7, 7, 7, 4)

	n.add("new", 3, 1, nil)
	n.want(t, 13, 3, 7, 7, 7, 7)
	n.pass(forecast.Step)
	n.want(t, 13, 4, 7, 7, 7, 7)
	n.pass(forecast.ShortTerm)
	if b := n.status().Bands; !cmp.Equal(b.ShortTerm.Reservation, amount(9)) || b.LongTerm.Reservation.Cpu().MilliValue() != 7020 {
		t.Errorf("after a quarter hour the newcomer should be trusted in the short term only: %+v", b)
	}
	n.pass(settled)
	n.want(t, 13, 4, 9, 9, 9, 5)

	n.view.Pods = slices.Delete(n.view.Pods, 1, 2)
	n.want(t, 7, 2, 5, 5, 5, 3)
	n.prune()
	if n.pods["db"] != nil || n.pods["spark"] != nil || n.pods["web"] == nil {
		t.Errorf("histories kept: %v", n.pods)
	}
}

func TestExclusiveCPUsAreNeverReserved(t *testing.T) {
	n := newNode(t)
	n.add("lse", 4, 1, map[string]string{extension.LabelQoSClass: "LSE"})
	n.pass(settled)
	if got := n.status().Bands.ShortTerm.Reservation; !got.Cpu().IsZero() || got.Memory().String() != "3Gi" {
		t.Errorf("reservation %v, want no CPU and 3Gi", got)
	}
}

func TestReclaimableIsWhatTheNodeReallyHas(t *testing.T) {
	n := newNode(t)
	n.view.Node.Annotations = map[string]string{extension.AnnotationRawAllocatable: `{"cpu":"8","memory":"8Gi"}`}
	n.add("web", 14, 2, nil)
	n.pass(settled)
	n.want(t, 14, 2, 12, 12, 5, 3)
}

func TestSilentSamplerLendsNothing(t *testing.T) {
	n := newNode(t)
	n.add("web", 4, 1, nil)
	n.pass(settled)
	n.clock = n.clock.Add(2 * time.Hour)
	n.want(t, 4, 1, 0, 0, 0, 4)
}

func TestHistorySurvivesARestart(t *testing.T) {
	n := newNode(t)
	n.add("web", 4, 1, nil)
	n.pass(settled)
	stopped, cancel := context.WithCancel(t.Context())
	cancel()
	n.Run(stopped, &sample.Feed{})

	n.restart()
	pods := n.view.Pods
	n.view.Synced, n.view.Pods = false, nil
	n.prune()
	if n.status().Bands != nil {
		t.Error("reported bands before the pods were known")
	}
	n.view.Synced, n.view.Pods = true, pods
	n.pass(forecast.Step)
	n.want(t, 4, 1, 3, 3, 3, 2)
	if got := n.status().Bands.HistorySeconds; got != int64(settled.Seconds()) {
		t.Errorf("history of %d s", got)
	}

	path := filepath.Join(n.dir, checkpointName)
	if err := os.Truncate(path, 100); err != nil {
		t.Fatal(err)
	}
	n.restart()
	n.want(t, 4, 0, 0, 0, 0, 4)
	if _, err := os.Stat(path + ".unreadable"); err != nil {
		t.Error(err)
	}
}

func TestRiskComesFromTheSpec(t *testing.T) {
	n := newNode(t)
	n.add("web", 8, 1, nil)
	for i := range 600 {
		n.cores["web"] = 1 + float64(i*i%97)/97
		n.pass(forecast.Step)
	}
	at := func(risk float64) *slo.Bands {
		n.view.Metric = &slo.NodeMetric{
			Spec: slo.NodeMetricSpec{CollectPolicy: &slo.NodeMetricCollectPolicy{ForecastRiskPercent: &risk}},
		}
		return n.status().Bands
	}
	bold, safe := at(40), at(1)
	if safe.ShortTerm.Peak.Cpu().Cmp(*bold.ShortTerm.Peak.Cpu()) <= 0 {
		t.Errorf("peak at 1%% risk %v, at 40%% %v", safe.ShortTerm.Peak, bold.ShortTerm.Peak)
	}
	if diff := cmp.Diff(safe, at(500)); diff != "" {
		t.Errorf("a bad risk should leave the last good one in force: %s", diff)
	}
}

func TestMetrics(t *testing.T) {
	n := newNode(t)
	n.add("web", 4, 1, nil)
	n.pass(settled)
	n.status()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(n.Metrics())
	families, err := registry.Gather()
	got := map[string]float64{}
	for _, family := range families {
		got[family.GetName()] = family.Metric[0].GetGauge().GetValue()
	}
	want := map[string]float64{
		"koordlet_node_prod_resource":           4,
		"koordlet_node_predicted_resource_peak": 1, "koordlet_node_predicted_resource_reclaimable": 3,
		"koordlet_node_priority_resource_reclaimable": 3,
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

// BenchmarkFullNode is one report of a node with 110 pods and a week of history.
func BenchmarkFullNode(b *testing.B) {
	n := &node{dir: b.TempDir(), clock: time.Unix(0, 0), cores: map[types.UID]float64{}}
	n.view = inventory.Snapshot{Synced: true, Node: &corev1.Node{}}
	n.restart()
	for i := range 110 {
		n.add(fmt.Sprint(i), 1, 0.5, nil)
	}
	n.pass(8 * 24 * time.Hour)
	b.Run("report", func(b *testing.B) {
		for b.Loop() {
			n.status()
		}
	})
	b.Run("sample", func(b *testing.B) {
		s := n.sample()
		for b.Loop() {
			n.observe(s)
		}
	})
}
