package exporter

import (
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

func everything() *sample.Sample {
	stall := &sample.Stall{Some: sample.StallTime{Avg10: 0.125}, Full: &sample.StallTime{}}
	u := sample.Usage{
		CPU: &sample.CPU{Cores: 0.5}, Throttling: &sample.Throttling{}, Memory: &sample.Memory{},
		Pressure: sample.Pressure{CPU: stall},
		CPI:      &sample.CPI{Cycles: 3, Instructions: 2}, Cold: &sample.Cold{}, Disk: &sample.DiskIO{Busy: new(0.5)},
		Network: &sample.Traffic{SpeedBits: 8},
	}
	return &sample.Sample{
		Node: u, System: u, AllPods: u, NUMA: []sample.NUMANode{{Node: u}}, Classes: []sample.Class{{QoS: "LS", Usage: u}},
		Pods: []sample.Pod{{
			Object: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "p", UID: "u"}}, Usage: u,
			Containers: []sample.Container{{Name: "c", ID: "1", Usage: u}}, GPUs: []sample.GPUShare{{ID: "g"}},
			BatchDelay: sample.BatchDelay{CPU: &sample.Delay{Total: 1500 * time.Millisecond}, Memory: &sample.Delay{}},
		}},
		HostApps: []sample.HostApp{{Name: "twice", Usage: u}, {Name: "twice", Usage: u}},
		Disks:    []sample.Disk{{Name: "sda", DiskIO: *u.Disk}}, Links: []sample.Link{{Name: "eth0", Traffic: *u.Network}},
		GPUs:       []sample.GPU{{ID: "g", MemoryBytes: new(int64(1)), UsedBytes: new(int64(1)), Busy: new(1.0)}},
		Conditions: []sample.Condition{{Type: "CPI", Available: true}},
	}
}

func setUp() (all *prometheus.Registry, public *Exporter, _ *sample.Feed) {
	feed := &sample.Feed{}
	feed.Publish(everything())
	snapshot := &inventory.Snapshot{Node: &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}}}
	all, public = prometheus.NewPedanticRegistry(), New(feed, func() *inventory.Snapshot { return snapshot })
	all.MustRegister(public, public.Pods())
	return all, public, feed
}

// The linter is the one that `promtool check metrics` runs.
func TestEveryMetricPassesTheLinter(t *testing.T) {
	e, _, _ := setUp()
	if problems, err := testutil.GatherAndLint(e); err != nil || len(problems) > 0 {
		t.Error(problems, err)
	}
}

func TestKoordinatorsNamesAndLabels(t *testing.T) {
	e, _, _ := setUp()
	want := `
# HELP koordlet_node_used_cpu_cores CPU in use.
# TYPE koordlet_node_used_cpu_cores gauge
koordlet_node_used_cpu_cores{node="n"} 0.5
# HELP koordlet_container_cpi Cycles, and instructions, per second. CPI is the first over the second.
# TYPE koordlet_container_cpi gauge
koordlet_container_cpi{container_id="1",container_name="c",cpi_field="cycles",node="n",pod_name="p",pod_namespace="ns",pod_uid="u"} 3
koordlet_container_cpi{container_id="1",container_name="c",cpi_field="instructions",node="n",pod_name="p",pod_namespace="ns",pod_uid="u"} 2
# HELP koordlet_pod_psi Percentage of time stalled, as the kernel averages it.
# TYPE koordlet_pod_psi gauge
koordlet_pod_psi{cpu_full_supported="true",node="n",pod_name="p",pod_namespace="ns",pod_uid="u",psi_degree="full",psi_precision="avg10",psi_resource_type="cpu"} 0
koordlet_pod_psi{cpu_full_supported="true",node="n",pod_name="p",pod_namespace="ns",pod_uid="u",psi_degree="some",psi_precision="avg10",psi_resource_type="cpu"} 12.5
`
	err := testutil.GatherAndCompare(e, strings.NewReader(want), "koordlet_node_used_cpu_cores",
		"koordlet_container_cpi", "koordlet_pod_psi")
	if err != nil {
		t.Error(err)
	}
}

func TestBatchDelayHasASeriesForEachResourceThatIsMeasured(t *testing.T) {
	e, _, _ := setUp()
	want := `
# HELP koordlet_pod_batch_delay_seconds_total Time that a service's threads waited because of batch work.
# TYPE koordlet_pod_batch_delay_seconds_total counter
koordlet_pod_batch_delay_seconds_total{node="n",pod_name="p",pod_namespace="ns",pod_uid="u",resource="cpu"} 1.5
koordlet_pod_batch_delay_seconds_total{node="n",pod_name="p",pod_namespace="ns",pod_uid="u",resource="memory"} 0
`
	if err := testutil.GatherAndCompare(e, strings.NewReader(want), "koordlet_pod_batch_delay_seconds_total"); err != nil {
		t.Error(err)
	}
}

func TestThePublicSeriesNameNoPod(t *testing.T) {
	_, public, _ := setUp()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(public)
	families, err := registry.Gather()
	if err != nil || len(families) == 0 {
		t.Fatal(families, err)
	}
	for _, family := range families {
		if strings.Contains(family.String(), "pod_") {
			t.Errorf("%s names a pod", family.GetName())
		}
	}
}

func TestWhatIsGoneOrNotMeasuredHasNoSeries(t *testing.T) {
	e, _, feed := setUp()
	_, _ = e.Gather()
	feed.Publish(&sample.Sample{})
	if got, _ := testutil.GatherAndCount(e); got != 1 {
		t.Errorf("%d series, want the start time alone", got)
	}
}
