package contention

import (
	"cmp"
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/hooks"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/internal/topology/topologytest"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/inventory/inventorytest"
	"headroom.dev/headroom/koordlet/internal/collect/nodetest"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

const (
	gibibyte = 1 << 30
	batch    = `{metadata: {labels: {$qos: BE}}, spec: {priorityClassName: koord-batch, priority: -5000}}`
	service  = `{spec: {containers: [{name: c, resources: {requests: {cpu: 1}}}]}}`
)

// node simulates 8 CPUs and 100 GiB, a second at a step. Batch pods get what they want within their quotas.
type node struct {
	t         *testing.T
	tree      *nodetest.Tree
	object    *corev1.Node
	spec      slo.NodeSLOSpec
	workloads []*workload
	snapshot  *inventory.Snapshot
	now       time.Time
	// input has the tasks, node pressure and eviction status for each step.
	input policy.Input
	// adjust, unless nil, changes each step's input last.
	adjust func(*policy.Input)
	// taskMemory is what the cgroup of the plugins' tasks holds.
	taskMemory int64

	Controller
	last policy.Decision
}

type workload struct {
	*corev1.Pod
	wants, gets float64
	total       time.Duration
	memory      int64
	// cache is active page cache, which only the kubelet counts as used.
	cache int64
	// measure fills in what a service measures, from what the others got.
	measure func(*sample.Pod)
}

func newNode(t *testing.T, config string) *node {
	n := &node{t: t, tree: nodetest.Fixture(t, cgroup.V1), object: &corev1.Node{}, now: time.Unix(1e9, 0)}
	n.spec.ResourceUsedThresholdWithBE = nodetest.Decode[slo.ResourceThresholdStrategy](t, config)
	n.spec.ResourceUsedThresholdWithBE.Enable = new(true)
	return n
}

func (n *node) add(name, text string, wants float64) *workload {
	added := &workload{Pod: nodetest.Pod(n.t, name, text), wants: wants}
	n.tree.Start(added.Pod)
	n.workloads, n.snapshot = append(n.workloads, added), nil
	return added
}

func (n *node) value(control setting.Control, p cgroup.Path) string {
	for _, s := range slices.Backward(n.last.Settings) {
		if s.Control == control && s.Cgroup == p {
			return s.Value
		}
	}
	return ""
}

// runShare is the share of the time that a pod is not frozen.
func (n *node) runShare(t *workload) float64 {
	frozen, _ := strconv.ParseFloat(n.value(setting.Pause, nodetest.CgroupOf(t.Pod)), 64)
	return 1 - frozen/float64(setting.PausePeriod.Milliseconds())
}

func (n *node) quota(t *workload) string {
	return n.value(setting.CPUQuota, nodetest.CgroupOf(t.Pod).Child("c"))
}

func isBatchWorkload(t *workload) bool { return t.Labels["koordinator.sh/qosClass"] == "BE" }

func (n *node) batchCores() (cores float64) {
	for _, t := range n.workloads {
		if isBatchWorkload(t) {
			cores += t.gets
		}
	}
	return cores
}

func (n *node) step() policy.Decision {
	if n.snapshot == nil {
		var pods []*corev1.Pod
		for _, t := range n.workloads {
			pods = append(pods, t.Pod)
		}
		n.snapshot = inventorytest.Snapshot(n.tree.Mount, inventory.Machine{Topology: topologytest.New(2, 2, 2)},
			n.object, &n.spec, pods)
	}
	n.now = n.now.Add(time.Second)
	for _, t := range n.workloads {
		t.gets = t.wants
		if quota, err := strconv.ParseFloat(n.quota(t), 64); err == nil {
			t.gets = min(t.wants, quota/hooks.CFSPeriodMicros)
		}
	}
	scale := min(cmp.Or(n.last.Suppression.Cores, 8)/n.batchCores(), 1)
	s := &sample.Sample{
		At: n.now, CPUs: 8, MemoryBytes: 100 * gibibyte,
		Node:       sample.Usage{CPU: &sample.CPU{}, Memory: &sample.Memory{WithoutCache: n.taskMemory}},
		BestEffort: sample.Usage{CPU: &sample.CPU{}, Memory: &sample.Memory{WithoutCache: n.taskMemory}},
		HostApps:   []sample.HostApp{{Name: "tasks", Usage: sample.Usage{Memory: &sample.Memory{WithoutCache: n.taskMemory}}}},
	}
	for _, t := range n.workloads {
		if isBatchWorkload(t) {
			t.gets *= scale
		}
		if nodetest.Kubepods.Child("besteffort").Contains(nodetest.CgroupOf(t.Pod)) {
			s.BestEffort.CPU.Cores += t.gets
			s.BestEffort.Memory.WithoutCache += t.memory
		}
		t.total += time.Duration(t.gets * float64(time.Second))
		s.Node.Memory.WorkingSet += t.memory + t.cache
		s.Node.CPU.Cores, s.Node.Memory.WithoutCache = s.Node.CPU.Cores+t.gets, s.Node.Memory.WithoutCache+t.memory
	}
	s.AllPods.Memory = s.Node.Memory
	for _, t := range n.workloads {
		pod := sample.Pod{
			UID: t.UID, Usage: sample.Usage{
				CPU: &sample.CPU{Cores: t.gets, Total: t.total}, Memory: &sample.Memory{WithoutCache: t.memory, WithCache: t.memory},
			},
		}
		pod.Memory.WorkingSet = t.memory + t.cache
		pod.LeafCores = map[cgroup.Path]float64{nodetest.CgroupOf(t.Pod).Child("c"): t.gets}
		if t.measure != nil {
			t.measure(&pod)
		}
		s.Pods = append(s.Pods, pod)
	}
	slices.SortFunc(s.Pods, func(a, b sample.Pod) int { return cmp.Compare(a.UID, b.UID) })
	in := n.input
	in.Now, in.Snapshot, in.Sample, in.Kernel = n.now, n.snapshot, s, setting.KernelFeatures{MemoryReclaim: true}
	in.Applied = func(setting.Key) bool { return false }
	if n.adjust != nil {
		n.adjust(&in)
	}
	n.last = n.Decide(in)
	return n.last
}

func (n *node) run(seconds int) policy.Decision {
	for range seconds {
		n.step()
	}
	return n.last
}

// evicted returns the first victims within some seconds.
func (n *node) evicted(seconds int) (names []string) {
	for ; seconds > 0 && len(names) == 0; seconds-- {
		for _, eviction := range n.step().Evictions {
			names = append(names, eviction.ID)
		}
	}
	return names
}

func stalled(some, full float64) *sample.Stall {
	return &sample.Stall{Some: sample.StallTime{Share: some}, Full: &sample.StallTime{Share: full}}
}
