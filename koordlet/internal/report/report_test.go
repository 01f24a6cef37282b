package report

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/testenv/controlplane"
	"headroom.dev/headroom/koordlet/internal/apiclient"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig feeds a Reporter one sample a second, on a clock of its own.
type rig struct {
	*Reporter
	now      time.Time
	sample   sample.Sample
	snapshot inventory.Snapshot
	refuse   error
	sent     []*slo.NodeMetricStatus
}

func usage(cores float64, mebibytes int64) sample.Usage {
	return sample.Usage{
		CPU:    &sample.CPU{Cores: cores},
		Memory: &sample.Memory{WithoutCache: mebibytes << 20, WithCache: 3 * mebibytes << 20, WorkingSet: 2 * mebibytes << 20},
	}
}

func pod(name string, u sample.Usage) sample.Pod {
	object := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "production", Name: name}}
	return sample.Pod{UID: types.UID(name), Object: object, QoS: extension.QoSLS, Priority: extension.PriorityProd, Usage: u}
}

func newRig(checkpoint string) *rig {
	r := &rig{
		Reporter: New(slog.New(slog.DiscardHandler), Options{Checkpoint: checkpoint}),
		now:      time.Now(),
		sample:   sample.Sample{CPUs: 8, MemoryBytes: 16 << 30, Node: usage(2, 1000), System: usage(0.5, 300)},
		snapshot: inventory.Snapshot{
			Synced: true, Metric: &slo.NodeMetric{Spec: slo.NodeMetricSpec{CollectPolicy: &slo.NodeMetricCollectPolicy{}}},
		},
	}
	r.send.Store(new(sender(func(_ context.Context, status *slo.NodeMetricStatus) error {
		r.sent = append(r.sent, status)
		return r.refuse
	})))
	return r
}

func start(t *testing.T) *rig { return newRig(filepath.Join(t.TempDir(), "history")) }

// run returns the number of reports sent.
func (r *rig) run(seconds int) int {
	before := len(r.sent)
	for range seconds {
		r.now = r.now.Add(time.Second)
		s := r.sample
		s.At = r.now
		r.step(context.Background(), &s, &r.snapshot)
		if r.inFlight != nil {
			r.inFlight <- <-r.inFlight
		}
		r.checkpoint.writing.Lock()
		r.checkpoint.writing.Unlock() //nolint:staticcheck // it waits for the write
	}
	return len(r.sent) - before
}

// next runs up to the next report.
func (r *rig) next() *slo.NodeMetricStatus {
	for r.run(1) == 0 {
	}
	return r.sent[len(r.sent)-1]
}

func text[T any](value T) string {
	data, _ := json.Marshal(value)
	return string(data)
}

func TestAReport(t *testing.T) {
	r := start(t)
	busy := usage(0.5, 100)
	busy.Pressure.CPU, busy.CPI = &sample.Stall{Some: sample.StallTime{Share: 0.1234}}, &sample.CPI{Cycles: 3e9, Instructions: 2e9}
	busy.Cold, busy.Network = &sample.Cold{Anon: 10 << 20, File: 50 << 20}, &sample.Traffic{Receive: 12_345_678}
	r.sample.Pods = []sample.Pod{pod("busy", busy), pod("young", sample.Usage{CPU: busy.CPU})}
	r.sample.Pods[0].Containers = []sample.Container{{Name: "main", Usage: usage(0.25, 1)}, {Name: "new"}}
	r.run(200)
	status := r.next()
	want := `[{"name":"busy","namespace":"production","podUsage":{"resources":{"cpu":"500m","memory":"100Mi"}},"priority":"koord-prod","qos":"LS",` +
		`"containers":[{"name":"main","milliCPU":250,"memoryBytes":2097152}],"pressure":{"cpu":12.3},"cpi":1.5,` +
		`"memory":{"workingSet":"200Mi","hot":"240Mi","cold":"60Mi"},"network":{"receive":"12300k","transmit":"0"}}]`
	if diff := cmp.Diff(want, text(status.PodsMetric)); diff != "" {
		t.Error(diff)
	}
	windows := status.NodeMetric.AggregatedSystemUsages
	got := text(windows[0].Usage[slo.P99])
	if got != `{"resources":{"cpu":"500m","memory":"300Mi"}}` || len(windows[0].Usage) != 5 || windows[1].Usage != nil {
		t.Errorf("after four minutes: got %s", text(windows))
	}
}

func TestAContainersPeakOutlastsReportsThatFail(t *testing.T) {
	r := start(t)
	peakAfter := func(mebibytes int64) int64 {
		r.sample.Pods = []sample.Pod{pod("web", usage(1, mebibytes))}
		r.sample.Pods[0].Containers = []sample.Container{{Name: "main", Usage: usage(1, mebibytes)}}
		return r.next().PodsMetric[0].Containers[0].MemoryBytes >> 20
	}
	r.refuse = errors.New("the API server is away")
	peakAfter(500)
	peakAfter(1)
	r.refuse = nil
	if first, second := peakAfter(1), peakAfter(1); first != 1000 || second != 2 {
		t.Errorf("the first two reports to arrive have peaks of %d and %d MiB, want 1000 and 2", first, second)
	}
}

func TestMemoryPolicies(t *testing.T) {
	for _, tc := range []struct {
		collectPolicy slo.NodeMemoryCollectPolicy
		cold          *sample.Cold
		want          string
		followed      bool
	}{
		{slo.UsageWithoutPageCache, nil, "1000Mi", true},
		{slo.UsageWithPageCache, nil, "3000Mi", true},
		{slo.UsageWithHotPageCache, &sample.Cold{Anon: 7 << 20, File: 500 << 20}, "2500Mi", true},
		{slo.UsageWithHotPageCache, nil, "1000Mi", false},
	} {
		r := start(t)
		r.snapshot.Metric.Spec.CollectPolicy.NodeMemoryCollectPolicy, r.sample.Node.Cold = &tc.collectPolicy, tc.cold
		status := r.next()
		node := status.NodeMetric.NodeUsage.Resources.Memory().String()
		system := status.NodeMetric.SystemUsage.Resources.Memory().String()
		if followed := meta.IsStatusConditionTrue(status.Conditions, slo.ConditionCollectPolicy); node != tc.want ||
			system != "300Mi" || followed != tc.followed {
			t.Errorf("%s: got %s and %s, followed: %v", tc.collectPolicy, node, system, followed)
		}
	}
}

func TestASpecOutOfRangeIsAdjustedAndSaysSo(t *testing.T) {
	p := collectPolicyOf(&slo.NodeMetric{Spec: slo.NodeMetricSpec{CollectPolicy: &slo.NodeMetricCollectPolicy{
		ReportIntervalSeconds: new(int64(-1)), AggregateDurationSeconds: new(int64(1 << 62)),
		NodeAggregatePolicy: &slo.AggregatePolicy{Durations: make([]metav1.Duration, 100)},
	}}})
	c := policyCondition(p, false)
	if p.interval != 5*time.Second || p.window != 12*time.Hour || len(p.windows) != 1 || c.Available ||
		!strings.Contains(c.Message, "reportIntervalSeconds") {
		t.Errorf("got %+v and %+v", p, c)
	}
}

func TestWhenReportsGoOut(t *testing.T) {
	r := start(t)
	gaps := map[time.Duration]bool{}
	for last := r.next(); len(r.sent) < 30; {
		next := r.next()
		gap := next.UpdateTime.Sub(last.UpdateTime.Time)
		gaps[gap], last = true, next
		if gap < 54*time.Second || gap > 66*time.Second {
			t.Errorf("%v between reports", gap)
		}
	}
	if len(gaps) < 3 {
		t.Errorf("no jitter: %v", gaps)
	}

	r.sample.Node = usage(6, 1000)
	if r.run(17) != 1 || r.sent[len(r.sent)-1].NodeMetric.RecentUsage.Resources.Cpu().String() != "6" {
		t.Error("a sharp change did not send one early report with the new use")
	}
	var flapping int
	for i := range 40 {
		r.sample.Node = usage(float64(i%2*8), 1000)
		flapping += r.run(15)
	}
	if flapping > 45 {
		t.Errorf("%d reports in ten minutes", flapping)
	}
	r.snapshot.Metric.Generation++
	if r.run(1) != 1 {
		t.Error("an edit of the spec sent no report")
	}

	r.refuse, r.sample.Node = errors.New("away"), usage(2, 1000)
	r.next()
	if tries := r.run(600); tries < 10 || tries > 16 {
		t.Errorf("%d tries in ten minutes", tries)
	}
}

func TestAChangeOfBatchSchedulableIsReportedAtOnce(t *testing.T) {
	r := start(t)
	condition := sample.Condition{Type: slo.ConditionBatchSchedulable, Available: true}
	r.options.Conditions = func() []sample.Condition { return []sample.Condition{condition} }
	r.next()
	for _, available := range []bool{false, true} {
		condition.Available = available
		if first, later := r.run(1), r.run(10); first != 1 || later != 0 {
			t.Errorf("on becoming %t: %d reports at once, and %d later", available, first, later)
		}
	}
}

func TestStaleFiguresAreNotReported(t *testing.T) {
	r := start(t)
	r.sample.Pods = []sample.Pod{pod("p", usage(1, 1))}
	r.next()
	r.sample.System.CPU = nil
	if status := r.next(); status.NodeMetric != nil || status.PodsMetric != nil || len(status.Conditions) == 0 {
		t.Errorf("got %s", text(status))
	}
}

func TestHistoryOutlivesTheProcessAndNeverStopsIt(t *testing.T) {
	checkpoint := filepath.Join(t.TempDir(), "history")
	r := newRig(checkpoint)
	r.now, r.accumulator.history = r.now.Add(-200*time.Second), r.checkpoint.load(r.now.Add(-200*time.Second))
	r.run(200)
	r.checkpoint.save(r.accumulator.history, r.now)
	hasWindow := func() bool { return newRig(checkpoint).next().NodeMetric.AggregatedNodeUsages[0].Usage != nil }
	if !hasWindow() {
		t.Error("a restart lost the window")
	}
	if err := os.Truncate(checkpoint, 100); err != nil || hasWindow() {
		t.Error("a torn checkpoint gave a window", err)
	}

	r = newRig("/dev/full/history")
	r.run(130)
	if status := r.next(); status.NodeMetric == nil || !meta.IsStatusConditionFalse(status.Conditions, slo.ConditionHistory) {
		t.Errorf("with nowhere to save: got %s", text(status))
	}
}

// crowd fills a node with pods that have every value. Each is under more pressure than the one before.
func (r *rig) crowd(nameLength int) {
	everything := func(i int) sample.Usage {
		u := usage(1.234, 1234)
		u.Memory.WithoutCache += 1 << 10
		stall := &sample.Stall{Some: sample.StallTime{Share: float64(i) / 333}}
		u.Pressure = sample.Pressure{CPU: stall, Memory: stall, IO: stall}
		u.Throttling = &sample.Throttling{Ratio: 0.011}
		u.CPI = &sample.CPI{Cycles: 4, Instructions: 3}
		u.Cold = &sample.Cold{File: 123456789}
		u.Disk = &sample.DiskIO{ReadBytes: 12345, Reads: 12}
		u.Network = &sample.Traffic{Receive: 12345, Transmit: 12345}
		return u
	}
	r.sample.Node = everything(0)
	for i := range 110 {
		p := pod(fmt.Sprintf("%0*d", nameLength, i), everything(i))
		p.Containers = []sample.Container{{Name: "application", Usage: p.Usage}, {Name: "istio-proxy", Usage: p.Usage}}
		r.sample.Pods = append(r.sample.Pods, p)
	}
	for i := range 16 {
		r.sample.Conditions = append(r.sample.Conditions, sample.Condition{
			Type: fmt.Sprint("Capability", i), Message: strings.Repeat("why ", 20),
		})
	}
	for id := range 4 {
		r.sample.NUMA = append(r.sample.NUMA, sample.NUMANode{ID: id, Node: everything(0), System: everything(0)})
		r.sample.Classes = append(r.sample.Classes, sample.Class{QoS: extension.QoSClass(fmt.Sprint(id)), Usage: everything(0)})
	}
	r.sample.GPUs = []sample.GPU{{ID: "GPU-a", MemoryBytes: new(int64(4 << 30)), UsedBytes: new(int64(1 << 30)), Busy: new(0.5)}}
}

func TestAFullNodeFitsOnARealServerWithNothingPruned(t *testing.T) {
	env := controlplane.New(t, controlplane.Options{})
	objects := dynamic.NewForConfigOrDie(env.Config).Resource(slo.GroupVersion.WithResource("nodemetrics"))
	client, err := apiclient.New(slog.Default(), env.Config, "n")
	err = errors.Join(err, controlplane.Apply(t.Context(), env.Config,
		[]byte(`{"apiVersion":"slo.koordinator.sh/v1alpha1","kind":"NodeMetric","metadata":{"name":"n"},"spec":{"metricCollectPolicy":{"reportIntervalSeconds":60}}}`)))
	if err != nil {
		t.Fatal(err)
	}
	for _, nameLength := range []int{20, 63} {
		r := start(t)
		r.crowd(nameLength)
		r.run(1000)
		status := r.next()
		r.Connect(client)
		if err := (*r.send.Load())(t.Context(), status); err != nil {
			t.Fatal(err)
		}
		object, err := objects.Get(t.Context(), "n", metav1.GetOptions{})
		if err != nil {
			t.Fatal(err)
		}
		var stored slo.NodeMetric
		encoded := text(object)
		if err := json.Unmarshal([]byte(encoded), &stored); err != nil || text(stored.Status) != text(status) {
			t.Errorf("the server changed the report: %v", err)
		}
		var containers int
		for _, pod := range stored.Status.PodsMetric {
			containers += len(pod.Containers)
		}
		t.Logf("names of %d: %d bytes, %d containers", nameLength, len(encoded), containers)
		if len(encoded) >= 48<<10 || len(stored.Status.PodsMetric) != 110 ||
			!meta.IsStatusConditionFalse(status.Conditions, slo.ConditionPodDetail) {
			t.Errorf("names of %d: %d bytes for %d pods", nameLength, len(encoded), len(stored.Status.PodsMetric))
		}
		if pods := status.PodsMetric; nameLength == 20 && (containers != 220 || pods[109].Pressure == nil || pods[0].Pressure != nil) {
			t.Errorf("kept the wrong details: %d containers, %s and %s", containers, text(pods[0]), text(pods[109]))
		}
	}
}
