package contention

import (
	"cmp"
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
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
	mebibyte   = 1 << 20
	bestEffort = nodetest.Kubepods + "/besteffort"
	// meshed is a batch pod that an ordinary sidecar makes Burstable.
	meshed = `{metadata: {labels: {$qos: BE}}, spec: {containers: [{name: c, resources: {requests: {cpu: 1}}}]}}`
)

// memoryNode simulates a node whose pods have 4,000 MiB, so the margin is 100 MiB and the reserve 200 MiB. It runs
// MemoryCap and the Controller, a second at a step.
type memoryNode struct {
	t        *testing.T
	tree     *nodetest.Tree
	spec     slo.NodeSLOSpec
	pods     []*memoryPod
	snapshot *inventory.Snapshot
	now      time.Time
	// capsFail has the kernel reclaim nothing for a cap.
	capsFail bool

	memoryCap  MemoryCap
	controller Controller
	// caps is in MiB, and writes counts their changes.
	caps    map[cgroup.Path]int64
	writes  int
	decided policy.Decision
}

// memoryPod's figures are in MiB. tmpfs is not part of anon.
type memoryPod struct {
	*corev1.Pod
	anon, tmpfs, active, inactive int64
}

func (p *memoryPod) cgroup() cgroup.Path { return nodetest.CgroupOf(p.Pod) }

func (p *memoryPod) addTo(m *sample.Memory) *sample.Memory {
	m.WithoutCache += (p.anon + p.tmpfs) * mebibyte
	m.WorkingSet += (p.anon + p.tmpfs + p.active) * mebibyte
	m.WithCache += (p.anon + p.tmpfs + p.active + p.inactive) * mebibyte
	m.ActiveFile += p.active * mebibyte
	m.Shmem += p.tmpfs * mebibyte
	return m
}

func newMemoryNode(t *testing.T, version cgroup.Version) *memoryNode {
	n := &memoryNode{t: t, tree: nodetest.Fixture(t, version), now: time.Unix(1e9, 0)}
	n.spec.ResourceUsedThresholdWithBE = &slo.ResourceThresholdStrategy{Enable: new(true)}
	return n
}

func (n *memoryNode) add(name, text string) *memoryPod {
	pod := &memoryPod{Pod: nodetest.Pod(n.t, name, text)}
	n.tree.Make(pod.cgroup())
	n.pods, n.snapshot = append(n.pods, pod), nil
	return pod
}

func (n *memoryNode) input() policy.Input {
	if n.snapshot == nil {
		var pods []*corev1.Pod
		for _, pod := range n.pods {
			pods = append(pods, pod.Pod)
		}
		node := nodetest.Decode[corev1.Node](n.t, `{status: {allocatable: {memory: 4000Mi}}}`)
		n.snapshot = inventorytest.Snapshot(n.tree.Mount, inventory.Machine{Topology: topologytest.New(2, 2, 2)}, node, &n.spec, pods)
	}
	n.now = n.now.Add(time.Second)
	all := sample.Usage{CPU: &sample.CPU{}, Memory: &sample.Memory{}}
	s := &sample.Sample{
		At: n.now, CPUs: 8, MemoryBytes: 100 * gibibyte, Node: all, AllPods: all,
		BestEffort: sample.Usage{CPU: &sample.CPU{}, Memory: &sample.Memory{}},
	}
	for _, pod := range n.pods {
		pod.addTo(all.Memory)
		if bestEffort.Contains(pod.cgroup()) {
			pod.addTo(s.BestEffort.Memory)
		}
		s.Pods = append(s.Pods, sample.Pod{
			UID: pod.UID, QoS: n.snapshot.Pod(pod.UID).Info.QoS, Usage: sample.Usage{Memory: pod.addTo(&sample.Memory{})},
		})
	}
	slices.SortFunc(s.Pods, func(a, b sample.Pod) int { return cmp.Compare(a.UID, b.UID) })
	return policy.Input{Now: n.now, Snapshot: n.snapshot, Sample: s, Applied: func(setting.Key) bool { return false }}
}

// run returns the evictions of the first step that has any.
func (n *memoryNode) run(seconds int) []policy.Eviction {
	for range seconds {
		in := n.input()
		n.apply(n.memoryCap.Decide(in).Settings)
		n.decided = n.controller.Decide(in)
		if len(n.decided.Evictions) > 0 {
			return n.decided.Evictions
		}
	}
	return nil
}

func (n *memoryNode) apply(settings []setting.Setting) {
	control := setting.MemoryLimit
	if n.tree.Version() == cgroup.V2 {
		control = setting.MemoryHigh
	}
	previous := n.caps
	n.caps = map[cgroup.Path]int64{}
	for _, s := range settings {
		bytes, err := strconv.ParseInt(s.Value, 10, 64)
		if err != nil || s.Control != control || !s.Transient {
			n.t.Fatalf("got %+v", s)
		}
		n.caps[s.Cgroup] = bytes / mebibyte
		if n.caps[s.Cgroup] != previous[s.Cgroup] {
			n.writes++
		}
		if !n.capsFail {
			n.reclaim(s.Cgroup, bytes/mebibyte)
		}
	}
}

func (n *memoryNode) reclaim(p cgroup.Path, limit int64) {
	inside := slices.DeleteFunc(slices.Clone(n.pods), func(pod *memoryPod) bool { return !p.Contains(pod.cgroup()) })
	excess := -limit
	for _, pod := range inside {
		excess += pod.anon + pod.tmpfs + pod.active + pod.inactive
	}
	for _, pod := range inside {
		for _, cache := range []*int64{&pod.inactive, &pod.active} {
			taken := min(max(excess, 0), *cache)
			*cache -= taken
			excess -= taken
		}
	}
}

// capOn returns the cap that applies to a pod, or 0.
func (n *memoryNode) capOn(pod *memoryPod) int64 {
	return cmp.Or(n.caps[pod.cgroup()], n.caps[pod.cgroup().Parent()])
}

func onBothVersions(t *testing.T, test func(*testing.T, *memoryNode)) {
	t.Run("cgroup v1", func(t *testing.T) { test(t, newMemoryNode(t, cgroup.V1)) })
	t.Run("cgroup v2", func(t *testing.T) { test(t, newMemoryNode(t, cgroup.V2)) })
}

func namesOf(evictions []policy.Eviction) (names []string) {
	for _, eviction := range evictions {
		names = append(names, eviction.ID)
	}
	return names
}
