package lending

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	"headroom.dev/headroom/hooks"
	"headroom.dev/headroom/internal/topology"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

// rig is a node that offers 8 cores. Each pod requests 2 cores and 100 bytes, and uses 1 core and 10 bytes.
type rig struct {
	*Meter
	snapshot *inventory.Snapshot
	now      time.Time
	running  map[string]*sample.Pod
}

func lent(cpu, memory corev1.ResourceName, cores int64) corev1.ResourceList {
	return corev1.ResourceList{cpu: *resource.NewQuantity(1000*cores, resource.DecimalSI), memory: *resource.NewQuantity(50*cores, resource.DecimalSI)}
}

func newRig(t testing.TB) *rig {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}}
	node.Status.Allocatable = lent(extension.BatchCPU, extension.BatchMemory, 8)
	r := &rig{
		snapshot: &inventory.Snapshot{Synced: true, Node: node},
		now:      time.Date(2026, 3, 2, 0, 0, 0, 5e8, time.UTC),
		running:  map[string]*sample.Pod{},
	}
	r.open(filepath.Join(t.TempDir(), "lending.json"))
	return r
}

func (r *rig) open(path string) {
	r.Meter = Open(slog.New(slog.DiscardHandler), path, func() *inventory.Snapshot { return r.snapshot }, r.now)
}

func (r *rig) run(name string, changes ...func(*corev1.Pod)) {
	object := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ci", Name: name}}
	object.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: lent(extension.BatchCPU, extension.BatchMemory, 2)}}}
	object.Status.StartTime = new(metav1.NewTime(r.now.Truncate(time.Second)))
	for _, change := range changes {
		change(object)
	}
	r.running[name] = &sample.Pod{
		UID: types.UID(name), Object: object, QoS: extension.QoS(object),
		Usage: sample.Usage{CPU: &sample.CPU{}, Memory: &sample.Memory{WithoutCache: 10, WithCache: 1000}},
	}
}

func (r *rig) update(name string, change func(*corev1.Pod)) {
	r.running[name].Object = r.running[name].Object.DeepCopy()
	change(r.running[name].Object)
}

// pass lets the pods run unobserved.
func (r *rig) pass(d time.Duration) {
	r.now = r.now.Add(d)
	for _, pod := range r.running {
		pod.CPU = &sample.CPU{Total: pod.CPU.Total + d}
	}
}

func (r *rig) tick(seconds int) {
	for range seconds {
		r.pass(time.Second)
		s := &sample.Sample{At: r.now}
		for _, pod := range r.running {
			s.Pods = append(s.Pods, *pod)
		}
		slices.SortFunc(s.Pods, func(a, b sample.Pod) int { return cmp.Compare(a.UID, b.UID) })
		r.observe(s)
	}
}

func (r *rig) evict(name string, restarts bool) {
	r.Evicted(&inventory.Pod{Info: &hooks.Pod{UID: types.UID(name)}}, restarts)
}

// ran returns the figures of pods that ran for some seconds in all, of which some were lost.
func ran(seconds, lost float64, pods, evictions int64) inspect.Lending {
	used := inspect.ResourceTime{CoreSeconds: 1, ByteSeconds: 10}
	return inspect.Lending{
		Lent: inspect.ResourceTime{CoreSeconds: 2, ByteSeconds: 100}.Times(seconds),
		Used: used.Times(seconds), Evicted: used.Times(lost), Pods: pods, Evictions: evictions,
	}
}

func expect[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := gocmp.Diff(want, got, cmpopts.EquateApprox(1e-9, 0)); diff != "" {
		t.Errorf("%s: %s", what, diff)
	}
}

func sums(savings *inspect.Savings) (node inspect.NodeLending, workloads inspect.Lending) {
	for _, h := range savings.Hours {
		node.Add(h.NodeLending)
	}
	for _, w := range savings.Workloads {
		workloads.Add(w.Lending)
	}
	return node, workloads
}

func TestMeter(t *testing.T) {
	for _, test := range []struct {
		name  string
		story func(*rig)
		want  inspect.Lending
		// counted is what the counters of the last koordlet have, if that is not want.
		counted    *inspect.Lending
		unmeasured float64
	}{
		{name: "a pod counts from its start, though the first reading is late", want: ran(10, 0, 1, 0), story: func(r *rig) {
			r.run("a")
			r.pass(3 * time.Second)
			r.tick(7)
		}},
		{name: "a service counts for nothing", story: func(r *rig) {
			r.run("a", func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Requests = nil })
			r.tick(10)
			r.evict("a", false)
		}},
		{name: "a mid pod counts", want: ran(10, 0, 1, 0), story: func(r *rig) {
			r.run("a", func(p *corev1.Pod) {
				p.Spec.Containers[0].Resources.Requests = lent(extension.MidCPU, extension.MidMemory, 2)
			})
			r.tick(10)
		}},
		{name: "normalized CPU counts as the node's own cores", want: ran(10, 0, 1, 0), story: func(r *rig) {
			r.snapshot.NodeInfo.NormalizationRatio = 2
			r.run("a", func(p *corev1.Pod) {
				p.Spec.Containers[0].Resources.Requests[extension.BatchCPU] = resource.MustParse("4000")
			})
			r.tick(10)
		}},
		{name: "a pod that has ended is lent no more", want: ran(10, 0, 1, 0), story: func(r *rig) {
			r.run("a")
			r.tick(10)
			r.update("a", func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded })
			r.running["a"].Memory = nil
			r.running["a"].CPU.Total -= time.Second
			r.tick(1)
		}},
		{name: "a pod that is older than the record counts from its first reading", want: ran(9, 0, 0, 0), story: func(r *rig) {
			r.run("a")
			r.pass(time.Hour)
			r.open(r.path + ".new")
			r.tick(10)
		}},
		{name: "an eviction loses the whole run and the grace period, once", want: ran(24, 12, 2, 1), story: func(r *rig) {
			r.run("a")
			r.run("b")
			r.tick(10)
			r.evict("a", false)
			r.tick(2)
			r.evict("a", false)
		}},
		{name: "a pod that restarts loses only what came before", want: ran(15, 10, 1, 1), story: func(r *rig) {
			r.run("a")
			r.tick(10)
			r.evict("a", true)
			r.tick(5)
		}},
		{name: "a preemption is an eviction, and a plain deletion is not", want: ran(22, 11, 2, 1), story: func(r *rig) {
			r.run("a")
			r.run("b")
			r.tick(10)
			r.update("b", func(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{} })
			r.update("a", func(p *corev1.Pod) {
				p.DeletionTimestamp = &metav1.Time{}
				p.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}}
			})
			r.tick(1)
		}},
		{name: "a restart loses nothing of pods that outlast it", want: ran(80+70, 80, 2, 1), unmeasured: 61, story: func(r *rig) {
			r.run("a")
			r.tick(10)
			r.save(true)
			r.run("b")
			r.pass(time.Minute)
			r.open(r.path)
			r.tick(10)
			r.evict("a", false)
		}},
		{name: "after a crash the hours catch up, and the counters do not repeat what was scraped",
			want: ran(50+30, 0, 2, 0), counted: new(ran(20, 0, 0, 0)), unmeasured: 21, story: func(r *rig) {
				r.run("a")
				r.tick(10)
				r.save(true)
				r.open(r.path)
				r.tick(10)
				r.save(false)
				r.run("b")
				r.tick(20)
				r.open(r.path)
				r.tick(10)
			}},
		{name: "saved counters are taken up only once", want: ran(30, 0, 1, 0), counted: new(ran(10, 0, 0, 0)), unmeasured: 11, story: func(r *rig) {
			r.run("a")
			r.tick(10)
			r.save(true)
			r.open(r.path)
			r.tick(10)
			r.open(r.path)
			r.tick(10)
		}},
		{name: "nothing is lent while the machine is off", want: ran(20, 0, 1, 0), unmeasured: 3601, story: func(r *rig) {
			r.run("a")
			r.tick(10)
			r.save(true)
			r.pass(time.Hour)
			r.running["a"].CPU.Total = 0
			r.open(r.path)
			r.tick(10)
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := newRig(t)
			test.story(r)
			node, workloads := sums(r.Savings(time.Time{}, nil))
			expect(t, "the node", test.want, node.Lending)
			expect(t, "its workloads", test.want, workloads)
			expect(t, "the counters", *cmp.Or(test.counted, &test.want), r.counters.Node.Lending)
			expect(t, "unmeasured seconds", test.unmeasured, node.UnmeasuredSeconds)
		})
	}
}

func TestAPodThatEndsWhileTheKoordletIsDown(t *testing.T) {
	preempted := corev1.PodStatus{
		Phase: corev1.PodFailed, Conditions: []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}},
	}
	for _, test := range []struct {
		name string
		// status is nil if the pod's object is gone.
		status                  *corev1.PodStatus
		endedBefore, wasEvicted bool
		want                    inspect.Lending
		unknown                 int64
	}{
		{name: "it was preempted", status: &preempted, want: ran(10, 10, 1, 1)},
		{name: "it completed", status: &corev1.PodStatus{Phase: corev1.PodSucceeded}, want: ran(10, 0, 1, 0)},
		{name: "its object is gone", want: ran(10, 0, 1, 0), unknown: 1},
		{name: "it had ended before", endedBefore: true, want: ran(10, 0, 1, 0)},
		{name: "its eviction had been counted", wasEvicted: true, want: ran(10, 10, 1, 1)},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := newRig(t)
			restart := func() {
				r.save(true)
				r.pass(time.Second)
				r.open(r.path)
				r.tick(2)
			}
			r.run("a")
			r.tick(10)
			delete(r.running, "a")
			if test.endedBefore {
				r.tick(1)
			}
			if test.wasEvicted {
				r.evict("a", false)
			}
			// The first koordlet to come back never hears from the API server, and the third must not count again.
			r.snapshot = &inventory.Snapshot{}
			restart()
			var known inventory.Objects
			if test.status != nil {
				known.Pods = []*corev1.Pod{{ObjectMeta: metav1.ObjectMeta{UID: "a"}, Status: *test.status}}
			}
			r.snapshot = inventory.NewSnapshot(inventory.Cgroups{}, inventory.Machine{Topology: &topology.Topology{}}, known, nil)
			restart()
			restart()

			node, _ := sums(r.Savings(time.Time{}, nil))
			for what, got := range map[string]inspect.NodeLending{"the hours": node, "the counters": r.counters.Node} {
				expect(t, what, test.want, got.Lending)
				expect(t, "unknown pods in "+what, test.unknown, got.UnknownPods)
			}
		})
	}
}

func TestAPodThatHasEndedIsSavedSooner(t *testing.T) {
	r := newRig(t)
	savedAt := r.now
	r.run("a")
	r.run("b")
	r.tick(60)
	expect(t, "a save is due while both pods run", false, r.saveDue(savedAt, r.now))
	delete(r.running, "a")
	r.tick(1)
	expect(t, "a save is due once one has ended", true, r.saveDue(savedAt, r.now))

	savedAt = r.now
	r.tick(60)
	expect(t, "a second save is due for that pod", false, r.saveDue(savedAt, r.now))
	r.tick(240)
	expect(t, "a save is due after 5 minutes", true, r.saveDue(savedAt, r.now))
}

func TestHoursGetTheirOwnShareAndExpire(t *testing.T) {
	r := newRig(t)
	r.run("a")
	r.tick(1)
	r.pass(60*time.Hour + 30*time.Minute - 2500*time.Millisecond)
	r.tick(1)
	r.prune(r.now)
	node, workloads := sums(r.Savings(r.now.Add(-40*time.Minute), nil))
	expect(t, "from the start of the hour before", ran(5400, 0, 0, 0), workloads)
	expect(t, "the offer", 8*5400, node.Offered.CoreSeconds)
	all := r.Savings(time.Time{}, nil)
	_, workloads = sums(all)
	expect(t, "the record's length", 49.5, r.now.Sub(all.Began.Time).Hours())
	expect(t, "the whole record", ran(49.5*3600, 0, 0, 0), workloads)
}

func TestManyNamesAreBoundedAndStillAddUp(t *testing.T) {
	const hours, perHour = 12, 300
	r := newRig(t)
	for i := range hours * perHour {
		name := fmt.Sprint("pod-", i)
		r.run(name, func(p *corev1.Pod) {
			p.Namespace = fmt.Sprintf("%063d", i%200)
			p.OwnerReferences = []metav1.OwnerReference{{Kind: strings.Repeat("é", 500), Name: name + strings.Repeat("x", 500), Controller: new(true)}}
		})
		r.tick(2)
		delete(r.running, name)
		r.pass(time.Hour/perHour - 2*time.Second)
		r.prune(r.now)
	}
	if series, limit := testutil.CollectAndCount(r.WorkloadMetrics()), 9*(maxWorkloads*3/2+1); series > limit || len(r.pods) > 10 {
		t.Errorf("%d series, for a limit of %d; %d pods are remembered", series, limit, len(r.pods))
	}
	savings := r.Savings(time.Time{}, nil)
	_, workloads := sums(savings)
	expect(t, "the sum", ran(2*hours*perHour, 0, hours*perHour, 0), workloads)
	if data, err := json.Marshal(savings); err != nil || len(data) > 500<<10 {
		t.Errorf("the answer has %d bytes: %v", len(data), err)
	}
	r.prune(r.now.Add(linger))
	expect(t, "series an hour after the last pod", 0, testutil.CollectAndCount(r.WorkloadMetrics()))
}

func TestMetrics(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"secret-x1", "secret-x2"} {
		r.run(name, func(p *corev1.Pod) { p.GenerateName = "secret-" })
	}
	r.tick(5)
	page := func(collector prometheus.Collector) string {
		if problems, err := testutil.CollectAndLint(collector); err != nil || len(problems) > 0 {
			t.Error(problems, err)
		}
		registry := prometheus.NewPedanticRegistry()
		registry.MustRegister(collector)
		path := filepath.Join(t.TempDir(), "metrics")
		if err := prometheus.WriteToTextfile(path, registry); err != nil {
			t.Fatal(err)
		}
		text, _ := os.ReadFile(path)
		return string(text)
	}
	node, workloads := page(r.NodeMetrics()), page(r.WorkloadMetrics())
	if !strings.Contains(node, `koordlet_node_lending_cpu_seconds_total{counted_since="1772409600500",node="n",type="offered"} 40`) || strings.Contains(node, "secret") {
		t.Error(node)
	}
	if !strings.Contains(workloads, `type="lent",workload_kind="Pod",workload_name="secret-*",workload_namespace="ci"} 20`) {
		t.Error(workloads)
	}
	r.save(true)
	r.pass(time.Minute)
	r.open(r.path)
	expect(t, "the series after a restart", node+workloads, page(r.NodeMetrics())+page(r.WorkloadMetrics()))
}

func TestADamagedFileCostsOnlyTheRecord(t *testing.T) {
	for _, text := range []string{"", `{"version":1,"hours":[{"sta`, `{"version":2}`, `{"version":1,"pods":{"a":null},"hours":[null]}`} {
		r := newRig(t)
		if err := os.WriteFile(r.path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		r.open(r.path)
		r.run("a")
		r.tick(3)
		node, _ := sums(r.Savings(time.Time{}, nil))
		expect(t, text, ran(3, 0, 1, 0), node.Lending)
	}
}

// BenchmarkObserve is one sample of 110 pods, half of them batch.
func BenchmarkObserve(b *testing.B) {
	r := newRig(b)
	s := &sample.Sample{At: r.now}
	for i := range 110 {
		r.run(fmt.Sprint(i), func(p *corev1.Pod) { p.Spec.Containers = p.Spec.Containers[:i%2] })
		s.Pods = append(s.Pods, *r.running[fmt.Sprint(i)])
	}
	for b.Loop() {
		s.At = s.At.Add(time.Millisecond)
		r.observe(s)
	}
}
