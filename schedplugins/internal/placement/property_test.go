package placement

import (
	"fmt"
	"math/bits"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/cpuset"
	"pgregory.net/rapid"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/schedplugins/internal/fixture"
)

// model is a machine and its use, kept without any of this package's logic.
type model struct {
	cpus     []extension.CPUInfo
	numa     int
	reserved []int
	policy   extension.NUMAPolicy
	devices  []scheduling.DeviceInfo

	owned         map[int]bool
	milli, memory map[int]int64 // by NUMA node
	percent       map[string]int64
}

const zoneGiB = 8

// ask is a pod.
type ask struct {
	cpus, gibibytes, gpus, gpuPercent, nics int
	pins, required, samePCIe                bool
	bind                                    extension.CPUBindPolicy
	scope                                   extension.DeviceScope
}

func drawModel(t *rapid.T, maxNUMA, maxCores, maxThreads, maxDevices int) *model {
	m := &model{numa: rapid.IntRange(1, maxNUMA).Draw(t, "NUMA nodes"), owned: map[int]bool{}, milli: map[int]int64{},
		memory: map[int]int64{}, percent: map[string]int64{}}
	threads, hybrid := rapid.IntRange(1, maxThreads).Draw(t, "threads"), rapid.Bool().Draw(t, "hybrid")
	for node := range m.numa {
		for core := range rapid.IntRange(1, maxCores).Draw(t, "cores") {
			if hybrid {
				threads = rapid.IntRange(1, maxThreads).Draw(t, "threads")
			}
			for range threads {
				m.cpus = append(m.cpus, extension.CPUInfo{Core: node*maxCores + core, Socket: node / 2, Node: node})
			}
		}
	}
	m.cpus = rapid.Permutation(m.cpus).Draw(t, "numbering")
	for id := range m.cpus {
		m.cpus[id].ID = id
		if rapid.IntRange(0, 9).Draw(t, "reserved") == 9 {
			m.reserved = append(m.reserved, id)
		}
	}
	for minor := range rapid.IntRange(0, maxDevices).Draw(t, "devices") {
		build := rapid.SampledFrom([]func(int, int, string) scheduling.DeviceInfo{fixture.GPU, fixture.GPU, fixture.NIC}).Draw(t, "type")
		node := rapid.IntRange(0, m.numa-1).Draw(t, "node")
		device := build(minor, node, fmt.Sprint(node, rapid.IntRange(0, 1).Draw(t, "switch")))
		device.Health = rapid.IntRange(0, 9).Draw(t, "health") < 9
		m.devices = append(m.devices, device)
	}
	m.policy = rapid.SampledFrom([]extension.NUMAPolicy{"",
		extension.NUMABestEffort, extension.NUMARestricted, extension.NUMASingleNode}).Draw(t, "policy")
	return m
}

func drawAsk(t *rapid.T, maxCPUs int) ask {
	a := ask{cpus: rapid.IntRange(1, maxCPUs).Draw(t, "CPUs"), gibibytes: rapid.IntRange(0, 10).Draw(t, "GiB"),
		pins: rapid.IntRange(0, 3).Draw(t, "shares") < 3}
	a.bind = rapid.SampledFrom([]extension.CPUBindPolicy{extension.BindFullPCPUs, extension.BindSpreadByPCPUs}).Draw(t, "bind")
	a.required = a.pins && rapid.Bool().Draw(t, "required")
	a.gpus, a.nics, a.gpuPercent = rapid.IntRange(0, 3).Draw(t, "GPUs"), rapid.IntRange(0, 2).Draw(t, "NICs"),
		rapid.SampledFrom([]int{100, 25, 50}).Draw(t, "percent")
	a.samePCIe = a.gpus > 0 && a.nics > 0 && rapid.Bool().Draw(t, "SamePCIe")
	a.scope = rapid.SampledFrom([]extension.DeviceScope{"", "", extension.ScopePCIe, extension.ScopeNUMANode}).Draw(t, "scope")
	return a
}

func (a ask) pod() *corev1.Pod {
	requests := fmt.Sprintf("cpu=%d memory=%dGi koordinator.sh/rdma=%d koordinator.sh/gpu.shared=%d "+
		"koordinator.sh/gpu-memory-ratio=%d", a.cpus, a.gibibytes, 100*a.nics, a.gpus, a.gpus*a.gpuPercent)
	key := map[bool]string{true: "required", false: "preferred"}[a.required]
	pod := plain(requests, spec, fmt.Sprintf(`{"%sCPUBindPolicy":%q,"preferredCPUExclusivePolicy":"PCPULevel"}`, key,
		a.bind), hint, fmt.Sprintf(`{"gpu":{"requiredTopologyScope":%q}}`, a.scope))
	if a.samePCIe {
		pod.Annotations[jointSpec] = samePCIe
	}
	if a.pins {
		pod.Labels[extension.LabelQoSClass] = "LSE"
	}
	return pod
}

func (m *model) machine() Machine {
	object := fixture.Topology("n", m.cpus, fmt.Sprintf("memory=%dGi", zoneGiB))
	object.Annotations[extension.AnnotationNodeReservation] = fmt.Sprintf(`{"reservedCPUs":%q}`, cpuset.New(m.reserved...))
	return Machine{
		Policy:   ReadNodePolicy(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: keys{policy: string(m.policy)}}}),
		Topology: ReadTopology(object, ReadLayout), Devices: ReadDevices(fixture.Devices("n", m.devices...)),
	}
}

// cpusFault says what is wrong with giving the pod these CPUs.
func (m *model) cpusFault(a ask, cpus []int) string {
	if want := map[bool]int{true: a.cpus}[a.pins]; len(cpus) != want || len(slices.Compact(slices.Clone(cpus))) != want {
		return "the wrong number of CPUs"
	}
	if a.pins && len(m.owned)+len(m.reserved)+len(cpus) >= len(m.cpus) {
		return "no CPU stays shared"
	}
	for _, id := range cpus {
		if m.owned[id] || slices.Contains(m.reserved, id) {
			return "a CPU is not free"
		}
		for _, sibling := range m.cpus {
			if a.required && sibling.ID != id && sibling.Core == m.cpus[id].Core &&
				slices.Contains(cpus, sibling.ID) != (a.bind == extension.BindFullPCPUs) {
				return "the required bind policy is broken"
			}
		}
	}
	return ""
}

// devicesFault is cpusFault for devices. With empty it looks at the machine without its pods.
func (m *model) devicesFault(a ask, picks []scheduling.DeviceInfo, empty bool) string {
	counts, switches, gpuNodes := map[scheduling.DeviceType]int{},
		map[scheduling.DeviceType]map[string]bool{scheduling.GPU: {}, scheduling.RDMA: {}}, map[int32]bool{}
	for _, d := range picks {
		used, wanted := m.percent[d.ID], int64(100)
		if d.Type == scheduling.GPU {
			wanted, gpuNodes[d.Topology.NodeID] = int64(a.gpuPercent), true
		}
		if !d.Health || !empty && used+wanted > 100 {
			return "a device is not free"
		}
		counts[d.Type]++
		switches[d.Type][d.Topology.PCIEID] = true
	}
	nics := a.nics
	if a.samePCIe {
		nics = max(nics, len(switches[scheduling.GPU]))
	}
	switch {
	case counts[scheduling.GPU] != a.gpus || counts[scheduling.RDMA] != nics:
		return "the wrong number of devices"
	case a.samePCIe && fmt.Sprint(switches[scheduling.GPU]) != fmt.Sprint(switches[scheduling.RDMA]):
		return "the switches differ"
	case a.scope == extension.ScopePCIe && len(switches[scheduling.GPU]) > 1, a.scope == extension.ScopeNUMANode && len(gpuNodes) > 1:
		return "the required scope is broken"
	}
	return ""
}

// anySubset reports whether some subset of list passes.
func anySubset[T any](list []T, passes func([]T) bool) bool {
	var subset []T
	for mask := range 1 << len(list) {
		subset = subset[:0]
		for i, item := range list {
			if mask>>i&1 != 0 {
				subset = append(subset, item)
			}
		}
		if passes(subset) {
			return true
		}
	}
	return false
}

func (m *model) devicesPossible(a ask, nodes uint, empty bool) bool {
	near := slices.DeleteFunc(slices.Clone(m.devices), func(d scheduling.DeviceInfo) bool { return nodes>>d.Topology.NodeID&1 == 0 })
	return anySubset(near, func(picks []scheduling.DeviceInfo) bool { return m.devicesFault(a, picks, empty) == "" })
}

func (m *model) freeMilli(node int) int64 {
	free := -m.milli[node]
	for _, cpu := range m.cpus {
		if cpu.Node == node {
			free += 1000
		}
	}
	return free
}

// allowed reports whether the node's policy lets the pod use a set of NUMA nodes.
func (m *model) allowed(a ask, nodes uint) bool {
	if m.policy == extension.NUMASingleNode {
		return bits.OnesCount(nodes) == 1
	}
	for other := uint(1); m.policy == extension.NUMARestricted && a.gpus+a.nics > 0 && other < 1<<m.numa; other++ {
		if bits.OnesCount(other) < bits.OnesCount(nodes) && m.devicesPossible(a, other, true) {
			return false
		}
	}
	return true
}

// narrowest tries every set of NUMA nodes, of CPUs and of devices. It returns 0 if the pod fits in none.
func (m *model) narrowest(a ask, aligned bool) (width int) {
	for nodes := uint(1); nodes < 1<<m.numa; nodes++ {
		var ids []int
		var milli, memory int64
		for node := range m.numa {
			if nodes>>node&1 != 0 {
				milli, memory = milli+max(m.freeMilli(node), 0), memory+zoneGiB<<30-m.memory[node]
			}
		}
		for _, cpu := range m.cpus {
			if nodes>>cpu.Node&1 != 0 {
				ids = append(ids, cpu.ID)
			}
		}
		if aligned && (!m.allowed(a, nodes) || milli < int64(a.cpus)*1000 || memory < int64(a.gibibytes)<<30) ||
			!m.devicesPossible(a, nodes, false) {
			continue
		}
		fits := anySubset(ids, func(cpus []int) bool {
			if m.cpusFault(a, cpus) != "" {
				return false
			}
			taken := map[int]int64{}
			for _, id := range cpus {
				node := m.cpus[id].Node
				taken[node] += 1000
				if aligned && taken[node] > m.freeMilli(node) {
					return false
				}
			}
			return true
		})
		if fits && (width == 0 || bits.OnesCount(nodes) < width) {
			width = bits.OnesCount(nodes)
		}
	}
	return width
}

// admit checks an allocation against the model and adds it.
func (m *model) admit(t *rapid.T, a ask, given Allocation) {
	var picks []scheduling.DeviceInfo
	for _, share := range given.Devices {
		picks = append(picks, m.devices[share.Minor])
	}
	if fault := m.cpusFault(a, given.CPUs) + m.devicesFault(a, picks, false); fault != "" {
		t.Fatalf("%s: %+v", fault, given)
	}
	var nodes uint
	var total Amounts
	for _, share := range given.NUMA {
		nodes |= 1 << share.NodeID
		total.Add(&share.Amounts)
		if share.Amounts[CPU] > max(m.freeMilli(share.NodeID), 0) || m.memory[share.NodeID]+share.Amounts[Memory] > zoneGiB<<30 {
			t.Fatalf("NUMA node %d is overcommitted: %+v", share.NodeID, given)
		}
		m.memory[share.NodeID] += share.Amounts[Memory]
		if !a.pins {
			m.milli[share.NodeID] += share.Amounts[CPU]
		}
	}
	if nodes == 0 && m.policy != "" && m.policy != extension.NUMABestEffort ||
		nodes != 0 && (!m.allowed(a, nodes) || total != Amounts{int64(a.cpus) * 1000, int64(a.gibibytes) << 30}) {
		t.Fatalf("%s does not hold: %+v", m.policy, given)
	}
	outside := func(node int) {
		if nodes != 0 && nodes>>node&1 == 0 {
			t.Fatalf("something lies outside the pod's NUMA nodes: %+v", given)
		}
	}
	for _, id := range given.CPUs {
		outside(m.cpus[id].Node)
		m.owned[id] = true
		m.milli[m.cpus[id].Node] += 1000
	}
	for i, d := range picks {
		outside(int(d.Topology.NodeID))
		m.percent[d.ID] += given.Devices[i].Share.Percent
		if m.percent[d.ID] > 100 {
			t.Fatalf("%s is given out twice", d.ID)
		}
	}
}

// play places pods one after another, each time on a node rebuilt from annotations alone.
func play(t *rapid.T, m *model, maxCPUs int, judge func(a ask, placed *Placed)) {
	machine, options := m.machine(), defaults()
	if rapid.Bool().Draw(t, "packing") {
		options.NUMAScoring.Strategy, options.DeviceScoring.Strategy = extension.MostAllocated, extension.MostAllocated
	}
	var allocated []*Allocation
	for range 12 {
		a := drawAsk(t, maxCPUs)
		if rapid.Bool().Draw(t, "without devices") {
			a.gpus, a.nics, a.samePCIe = 0, 0, false
		}
		pod := a.pod()
		demand, err := demandOf(pod)
		if err != nil {
			t.Fatal(err)
		}
		node := NewNode(machine, allocated)
		placed, rejection := node.Allocate(demand, options)
		if (rejection == nil) != (node.Fit(demand, options) == nil) {
			t.Fatal("Fit and Allocate disagree")
		}
		if rejection != nil {
			t.Log(rejection)
			judge(a, nil)
			continue
		}
		// Preemption counts on this: a pod that fits still fits when another has left.
		for i := range allocated {
			if rejection := NewNode(machine, slices.Delete(slices.Clone(allocated), i, i+1)).Fit(demand, options); rejection != nil {
				t.Fatalf("without pod %d: %v", i, rejection)
			}
		}
		judge(a, &placed)
		m.admit(t, a, placed.Allocation)
		read, err := ReadAllocation(keys{extension.AnnotationResourceStatus: placed.ResourceStatus(),
			extension.AnnotationDeviceAllocated: placed.DeviceAllocated()})
		read.Exclusive = placed.Exclusive
		if err != nil || fmt.Sprint(read) != fmt.Sprint(placed.Allocation) {
			t.Fatalf("the annotations read back differently (%v):\n%s", err, cmp.Diff(placed.Allocation, read))
		}
		allocated = append(allocated, &read)
	}
}

func TestNothingIsGivenTwiceAndPoliciesAreMet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { play(t, drawModel(t, 4, 8, 4, 8), 16, func(ask, *Placed) {}) })
}

func TestFindsWhatBruteForceFinds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := drawModel(t, 3, 2, 2, 7)
		play(t, m, 5, func(a ask, placed *Placed) {
			strict := m.policy == extension.NUMARestricted || m.policy == extension.NUMASingleNode
			if possible := m.narrowest(a, strict) > 0; possible != (placed != nil) {
				t.Fatalf("brute force says %v for %+v", possible, a)
			}
			if placed != nil && m.policy != "" {
				if want := m.narrowest(a, true); len(placed.NUMA) != want {
					t.Fatalf("%+v got %d NUMA nodes, and %d would do", a, len(placed.NUMA), want)
				}
			}
		})
	})
}

func FuzzAnnotations(f *testing.F) {
	f.Add(`{"detail":[{"id":0},{"id":1},{"id":2,"core":1,"node":1}]}`,
		`{"cpuset":"0,7","numaNodeResources":[{"node":9}]}`, `{"gpu":{"requiredTopologyScope":"PCIe"}}`)
	f.Fuzz(func(t *testing.T, topology, status, hints string) {
		node, options := scene{reported: keys{extension.AnnotationCPUTopology: topology},
			node: keys{policy: "Restricted"}, devices: twoByTwo()}.build(t)
		allocated, _ := ReadAllocation(keys{extension.AnnotationResourceStatus: status, extension.AnnotationDeviceAllocated: status})
		if demand, err := demandOf(lsr("cpu=1 nvidia.com/gpu=1", hint, hints)); err == nil {
			if placed, rejection := node.With(&allocated).Allocate(demand, options); rejection != nil {
				_ = rejection.String()
			} else if len(placed.CPUs) != 1 || slices.Contains(allocated.CPUs, placed.CPUs[0]) {
				t.Errorf("got %v beside %v", placed.CPUs, allocated.CPUs)
			}
		}
	})
}
