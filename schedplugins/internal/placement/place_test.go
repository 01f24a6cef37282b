package placement

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/cpuset"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/schedplugins/internal/fixture"
)

const (
	spec      = extension.AnnotationResourceSpec
	numaSpec  = extension.AnnotationNUMATopologySpec
	hint      = extension.AnnotationDeviceAllocateHint
	jointSpec = extension.AnnotationDeviceJointAllocate
	policy    = extension.LabelNUMATopologyPolicy
	samePCIe  = `{"deviceTypes":["gpu","rdma"],"requiredScope":"SamePCIe"}`
	static    = `{"policy":"static"}`
)

type keys = map[string]string

func defaults() *Options {
	scoring := Scoring{extension.LeastAllocated, Amounts{1, 1, 1, 1, 1, 1}}
	return &Options{Scoring: scoring, NUMAScoring: scoring,
		DeviceScoring: DeviceScoring{extension.LeastAllocated, Share{Percent: 1, Bytes: 1}, 1, 1}}
}

func lsr(requests string, annotations ...string) *corev1.Pod {
	pod := fixture.Pod("p", requests, annotations...)
	pod.Labels[extension.LabelQoSClass] = "LSR"
	return pod
}

func guaranteed(pod *corev1.Pod) *corev1.Pod {
	pod.Spec.Containers[0].Resources.Limits = pod.Spec.Containers[0].Resources.Requests
	return pod
}

func plain(requests string, annotations ...string) *corev1.Pod {
	return fixture.Pod("p", requests, annotations...)
}

func demandOf(pod *corev1.Pod) (d *Demand, err error) {
	d = &Demand{}
	if d.CPUDemand, err = ReadCPUDemand(pod); err == nil {
		d.DeviceDemand, err = ReadDeviceDemand(pod)
	}
	return d, err
}

// scene is a node with CPUs 0-7 and 8-15 on two NUMA nodes of 32 GiB, siblings adjacent, unless it says otherwise.
type scene struct {
	cpus                   []extension.CPUInfo
	node, reported         keys // labels and annotations of the Node, and annotations of its topology
	kubeletPolicy          nrt.TopologyManagerPolicy
	devices                []scheduling.DeviceInfo
	allocated              []keys
	allocatable, requested string
	most, noTopologyAtAll  bool
	unknownGPUs            bool
}

func hasCPUs(cpus string, more ...string) keys {
	k := keys{extension.AnnotationResourceStatus: `{"cpuset":"` + cpus + `"}`}
	for i := 0; i < len(more); i += 2 {
		k[more[i]] = more[i+1]
	}
	return k
}

func hasDevices(text string) keys { return keys{extension.AnnotationDeviceAllocated: text} }

func (s scene) build(t *testing.T) (*Node, *Options) {
	if s.cpus == nil {
		s.cpus = fixture.CPUs(2, 4, 2)
	}
	object := fixture.Topology("n", s.cpus, "memory=32Gi kubernetes.io/batch-cpu=3000")
	for key, value := range s.reported {
		object.Annotations[key] = value
	}
	object.TopologyPolicies = []string{string(s.kubeletPolicy)}
	machine := Machine{
		Policy:      ReadNodePolicy(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: s.node, Annotations: s.node}}),
		Allocatable: AmountsOf(fixture.Resources(cmp.Or(s.allocatable, "cpu=16 memory=64Gi"))),
		Requested:   AmountsOf(fixture.Resources(s.requested)),
		UnknownGPUs: s.unknownGPUs,
	}
	if !s.noTopologyAtAll {
		machine.Topology = ReadTopology(object, ReadLayout)
	}
	if s.devices != nil {
		machine.Devices = ReadDevices(fixture.Devices("n", s.devices...))
	}
	var allocated []*Allocation
	for _, annotations := range s.allocated {
		allocation, err := ReadAllocation(annotations)
		if err != nil {
			t.Fatal(err)
		}
		allocated = append(allocated, &allocation)
	}
	options := defaults()
	if s.most {
		options.NUMAScoring.Strategy, options.DeviceScoring.Strategy = extension.MostAllocated, extension.MostAllocated
	}
	return NewNode(machine, allocated), options
}

func summary(p Placed) string {
	var parts []string
	if p.ByKubelet {
		parts = append(parts, "kubelet")
	}
	if len(p.CPUs) > 0 {
		parts = append(parts, cpuset.New(p.CPUs...).String())
	}
	for _, zone := range p.NUMA {
		parts = append(parts, fmt.Sprintf("numa%d(%v)", zone.NodeID, zone.Amounts))
	}
	for _, d := range p.Devices {
		text := fmt.Sprintf("%s%d", d.Type, d.Minor)
		if d.Share.Percent != 100 {
			text += fmt.Sprintf("(%d/%d/%dMi)", d.Share.Core, d.Share.Percent, d.Share.Bytes>>20)
		}
		for _, f := range d.Functions {
			text += "@" + f.BusID
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, " ")
}

// A case wants a summary, or after "!" a part of the refusal or error.
type placeCase struct {
	name string
	scene
	pod  *corev1.Pod
	want string
}

func runCases(t *testing.T, cases []placeCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			node, options := c.build(t)
			got := ""
			if demand, err := demandOf(c.pod); err != nil {
				got = "!" + err.Error()
			} else if placed, rejection := node.Allocate(demand, options); rejection != nil {
				got = "!" + rejection.String()
			} else {
				got = summary(placed)
			}
			if part, refusal := strings.CutPrefix(c.want, "!"); got != c.want && (!refusal || !strings.Contains(got, part)) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func amplified() scene {
	return scene{node: keys{extension.AnnotationAmplificationRatio: `{"cpu":1.5}`}, allocated: []keys{hasCPUs("0-1")},
		allocatable: "cpu=24 memory=64Gi", requested: "cpu=12 memory=16Gi"}
}

func TestCPUSets(t *testing.T) {
	taken := scene{allocated: []keys{hasCPUs("0-1")}}
	halves := scene{allocated: []keys{hasCPUs("0,2,4,6,8,10,12")}}
	hybrid := scene{cpus: append(fixture.CPUs(1, 2, 2), extension.CPUInfo{ID: 4, Core: 2}, extension.CPUInfo{ID: 5, Core: 3})}
	const full, spread = `{"requiredCPUBindPolicy":"FullPCPUs"}`, `{"requiredCPUBindPolicy":"SpreadByPCPUs"}`
	const pcpu, numaLevel = `{"preferredCPUBindPolicy":"Spread","preferredCPUExclusivePolicy":"PCPULevel"}`,
		`{"preferredCPUExclusivePolicy":"NUMANodeLevel"}`
	runCases(t, []placeCase{
		{"whole cores from the emptiest NUMA node", taken, lsr("cpu=4"), "8-11"},
		{"or from the fullest", scene{allocated: taken.allocated, most: true}, lsr("cpu=4"), "2-5"},
		{"as the node's label says",
			scene{allocated: taken.allocated, node: keys{extension.LabelNUMAAllocateStrategy: "MostAllocated"}}, lsr("cpu=4"), "2-5"},
		{"one thread of each core", taken, lsr("cpu=4", spec, `{"preferredCPUBindPolicy":"SpreadByPCPUs"}`), "8,10,12,14"},
		{"SameCore is FullPCPUs", taken, lsr("cpu=2", spec, `{"RequiredCPUBindPolicy":"samecore"}`), "8-9"},
		{"spreading stays on one NUMA node when it is only preferred",
			taken, lsr("cpu=6", spec, `{"preferredCPUBindPolicy":"Spread"}`), "8-12,14"},
		{"and leaves it when required", taken, lsr("cpu=6", spec, spread), "2,4,8,10,12,14"},
		{"an odd CPU comes from a core that is already split", scene{allocated: []keys{hasCPUs("6,8-15")}}, lsr("cpu=3"), "0-1,7"},
		{"a large pod takes the emptiest NUMA node first", taken, lsr("cpu=10"), "2-3,8-15"},
		{"preferred whole cores give way", halves, lsr("cpu=4"), "9,11,14-15"},
		{"required ones do not", halves, lsr("cpu=4", spec, full), "!needs 4 CPUs in whole cores and free whole cores hold 2"},
		{"required whole cores cannot make an odd number", scene{}, lsr("cpu=3", spec, full), "!3 is not a multiple of 2"},
		{"unless the cores differ in size", hybrid, lsr("cpu=3", spec, full), "0-1,4"},
		{"too few distinct cores", scene{}, lsr("cpu=9", spec, spread), "!8 cores have one free"},
		{"one CPU stays shared", scene{}, lsr("cpu=16"), "!one of the 16 left must stay shared"},
		{"the kubelet's reserved CPU can be that one",
			scene{reported: keys{extension.AnnotationCPUManagerPolicy: `{"policy":"none","reservedCPUs":"0"}`}}, lsr("cpu=15"), "1-15"},
		{"the node's reserved CPU cannot",
			scene{reported: keys{extension.AnnotationNodeReservation: `{"reservedCPUs":"0"}`}}, lsr("cpu=15"), "!must stay shared"},
		{"exclusive system CPUs are withheld",
			scene{most: true, reported: keys{extension.AnnotationSystemQoSResource: `{"cpuset":"0-1"}`}}, lsr("cpu=2"), "2-3"},
		{"shared system CPUs are not",
			scene{reported: keys{extension.AnnotationSystemQoSResource: `{"cpuset":"0-1","cpusetExclusive":false}`}}, lsr("cpu=2"), "0-1"},
		{"PCPULevel pods keep off each other's cores",
			scene{most: true, allocated: []keys{hasCPUs("0,2,4", spec, pcpu)}}, lsr("cpu=2", spec, pcpu), "8,10"},
		{"but only while they can", scene{allocated: []keys{hasCPUs("0,2,4,6,8,10,12,14", spec, pcpu)}}, lsr("cpu=2", spec, pcpu), "1,3"},
		{"NUMANodeLevel pods keep off each other's NUMA nodes",
			scene{most: true, allocated: []keys{hasCPUs("0-1", spec, numaLevel)}}, lsr("cpu=2", spec, numaLevel), "8-9"},
		{"an amplified node charges for owned CPUs",
			amplified(), lsr("cpu=8"), "!Insufficient amplified cpu: the pod costs 12000m at ratio 1.5 and 11000m is free"},
		{"and face value for shared ones", amplified(), plain("cpu=11"), ""},
		{"a node's bind policy binds Guaranteed pods",
			scene{node: keys{extension.LabelCPUBindPolicy: "SpreadByPCPUs"}}, guaranteed(plain("cpu=2 memory=1Gi")), "0,2"},
		{"but not those that the koordlet would refuse",
			scene{node: keys{extension.LabelCPUBindPolicy: "FullPCPUsOnly"}}, plain("cpu=2"), ""},
		{"a pod cannot require another policy than the node",
			scene{node: keys{extension.LabelCPUBindPolicy: "FullPCPUsOnly"}}, lsr("cpu=2", spec, spread), "!it requires FullPCPUs"},
		{"ConstrainedBurst binds nothing", scene{}, lsr("cpu=2", spec, `{"preferredCPUBindPolicy":"ConstrainedBurst"}`), ""},
		{"a static kubelet keeps its cpusets",
			scene{reported: keys{extension.AnnotationCPUManagerPolicy: static}}, guaranteed(lsr("cpu=2 memory=1Gi")), "kubelet"},
		{"and gives none to a Burstable pod",
			scene{reported: keys{extension.AnnotationCPUManagerPolicy: static}}, lsr("cpu=2"), "!only to Guaranteed pods"},
		{"and promises no policy", scene{reported: keys{extension.AnnotationCPUManagerPolicy: static}},
			guaranteed(lsr("cpu=2 memory=1Gi", spec, full)), "!does not promise FullPCPUs"},
		{"its own NUMA policy is checked against its own CPUs",
			scene{kubeletPolicy: nrt.SingleNUMANodePodLevel, reported: keys{extension.AnnotationCPUManagerPolicy: static,
				extension.AnnotationPodCPUAllocs: `[{"uid":"u","cpuset":"0-5,8-13","managedByKubelet":true}]`}},
			guaranteed(plain("cpu=4 memory=1Gi")), "!under SingleNUMANode"},
		{"no topology", scene{noTopologyAtAll: true}, lsr("cpu=2"), "!no NodeResourceTopology"},
		{"a broken topology", scene{reported: keys{extension.AnnotationCPUTopology: `{"detail":[{"id":0},{"id":0}]}`}},
			lsr("cpu=2"), "!lists CPU 0 twice"},
		{"a broken label stops the pods that it would bear on",
			scene{node: keys{policy: "Single"}}, lsr("cpu=2"), `!"Single" is not one of None, BestEffort`},
		{"and no others", scene{node: keys{policy: "Single"}}, plain("cpu=2"), ""},
		{"part of a CPU", scene{}, lsr("cpu=1500m"), "!1500m is not a whole number"},
		{"a misspelt key", scene{}, lsr("cpu=2", spec, `{"requiredBindPolicy":"FullPCPUs"}`), `!unknown field "requiredBindPolicy"`},
		{"a required policy on a pod that owns no CPUs", scene{}, plain("cpu=2", spec, full), "!is LSE or LSR"},
		{"an absurd request", scene{}, lsr("cpu=9e15"), "!whole number"},
	})
}

func twoByTwo() []scheduling.DeviceInfo {
	return []scheduling.DeviceInfo{
		fixture.GPU(0, 0, "a"), fixture.GPU(1, 0, "b"), fixture.GPU(2, 1, "c"), fixture.GPU(3, 1, "d"),
		fixture.NIC(0, 0, "b"), fixture.NIC(1, 1, "d"),
	}
}

func TestNUMAPolicies(t *testing.T) {
	under := func(name string, allocated ...keys) scene {
		return scene{node: keys{policy: name}, allocated: allocated, devices: twoByTwo()}
	}
	onZones := func(text string) keys {
		return keys{extension.AnnotationResourceStatus: `{"numaNodeResources":[` + text + `]}`}
	}
	const single = `{"numaTopologyPolicy":"SingleNUMANode"}`
	runCases(t, []placeCase{
		{"None is no policy", under("None"), lsr("cpu=2 memory=1Gi"), "0-1"},
		{"one NUMA node", under("SingleNUMANode", hasCPUs("0-1")), lsr("cpu=4 memory=8Gi"), "8-11 numa1(cpu 4 and memory 8Gi)"},
		{"memory decides which", under("SingleNUMANode",
			onZones(`{"node":1,"resources":{"memory":"30Gi"}}`), hasCPUs("0-3")), lsr("cpu=2 memory=8Gi"), "4-5 numa0(cpu 2 and memory 8Gi)"},
		{"shared pods' requests leave less to own",
			under("SingleNUMANode", onZones(`{"node":0,"resources":{"cpu":"4500m"}}`), hasCPUs("8-13")), lsr("cpu=4"),
			"!NUMA node 0 has cpu=3500m; NUMA node 1 has cpu=2"},
		{"batch resources count",
			under("SingleNUMANode", onZones(`{"node":0,"resources":{"kubernetes.io/batch-cpu":"2500"}}`)),
			plain("kubernetes.io/batch-cpu=1000"), "numa1(kubernetes.io/batch-cpu 1k)"},
		{"too wide for one", under("SingleNUMANode"), lsr("cpu=10"), "!under SingleNUMANode it needs cpu=10"},
		{"Restricted splits it evenly",
			under("Restricted"), lsr("cpu=10 memory=8Gi"), "0-5,8-11 numa0(cpu 6 and memory 4Gi) numa1(cpu 4 and memory 4Gi)"},
		{"CPUs follow the free GPU and NIC", under("SingleNUMANode", hasCPUs("8-11"), hasDevices(`{"rdma":[{"minor":0}]}`)),
			lsr("cpu=2 nvidia.com/gpu=1 koordinator.sh/rdma=100"), "12-13 numa1(cpu 2) gpu3 rdma1"},
		{"Restricted keeps CPUs with the GPU",
			under("Restricted"), lsr("cpu=10 nvidia.com/gpu=1"), "!under Restricted it needs cpu=10 gpu=1"},
		{"and spans what the GPUs span", under("Restricted"), plain("cpu=10 nvidia.com/gpu=3"), "numa0(cpu 5) numa1(cpu 5) gpu0 gpu1 gpu2"},
		{"BestEffort widens instead", under("BestEffort"), plain("cpu=10 nvidia.com/gpu=1"), "numa0(cpu 5) numa1(cpu 5) gpu0"},
		{"and at last gives up aligning", under("BestEffort"), plain("memory=65Gi"), ""},
		{"a pod's policy works on a node without one", scene{}, plain("cpu=1", numaSpec, single), "numa0(cpu 1)"},
		{"and may not differ from the node's", under("Restricted"), plain("cpu=1", numaSpec, single), "!its NUMA policy is Restricted"},
		{"the kubelet's policy applies without a label",
			scene{kubeletPolicy: nrt.SingleNUMANodeContainerLevel}, plain("cpu=10"), "!under SingleNUMANode"},
		{"a single-NUMA pod keeps off a wide pod's nodes",
			scene{allocated: []keys{onZones(`{"node":0},{"node":1}`)}}, plain("cpu=1", numaSpec, single), "!kept for multi-NUMA pods"},
		{"unless that is only preferred", scene{allocated: []keys{onZones(`{"node":0},{"node":1}`)}},
			plain("cpu=1", numaSpec, `{"numaTopologyPolicy":"SingleNUMANode","singleNUMANodeExclusive":"Preferred"}`), "numa0(cpu 1)"},
		{"zones are amplified", scene{node: keys{policy: "SingleNUMANode",
			extension.AnnotationAmplificationRatio: `{"cpu":1.5}`}, allocatable: "cpu=24"}, plain("cpu=12"), "numa0(cpu 12)"},
	})
}

func halfUsedCard() scene {
	return scene{devices: []scheduling.DeviceInfo{fixture.GPU(0, 0, ""), fixture.GPU(1, 0, "")}, allocated: []keys{hasDevices(
		`{"gpu":[{"minor":0,"resources":{"koordinator.sh/gpu-core":"50","koordinator.sh/gpu-memory-ratio":"50","koordinator.sh/gpu-memory":"8Gi"}}]}`)}}
}

func TestDevices(t *testing.T) {
	half, packing := halfUsedCard(), halfUsedCard()
	packing.most = true
	sick := twoByTwo()
	sick[0].Health, sick[1].Health, sick[2].Health = false, false, false
	virtual := twoByTwo()
	virtual[5].Labels = keys{"fabric": "ib"}
	virtual[5].VFGroups = []scheduling.VirtualFunctionGroup{{VFs: []scheduling.VirtualFunction{{Minor: 2, BusID: "c2"},
		{Minor: 1, BusID: "c1"}}}}
	with := func(allocated ...keys) scene { return scene{devices: twoByTwo(), allocated: allocated} }
	const pair = "nvidia.com/gpu=1 koordinator.sh/rdma=100"
	const batchCard = "kubernetes.io/batch-cpu=1000 nvidia.com/gpu=1"
	runCases(t, []placeCase{
		{"a share of the emptiest card", half, plain("koordinator.sh/gpu=25"), "gpu1(25/25/4096Mi)"},
		{"or of the fullest", packing, plain("kubernetes.io/gpu=25"), "gpu0(25/25/4096Mi)"},
		{"memory in bytes", packing, plain("koordinator.sh/gpu-memory=10Gi"), "gpu1(0/62/10240Mi)"},
		{"a share of each of two cards", half,
			plain("koordinator.sh/gpu.shared=2 koordinator.sh/gpu-core=60 koordinator.sh/gpu-memory-ratio=100"),
			"gpu0(30/50/8192Mi) gpu1(30/50/8192Mi)"},
		{"a whole card is not a used one", half, plain("nvidia.com/gpu=2"),
			"!needs 2 gpu with 100 percent of memory and 100 percent of compute and 1 of 2 have that free"},
		{"unhealthy cards are left out", scene{devices: sick}, plain("nvidia.com/gpu=1"), "gpu3"},
		{"and counted", scene{devices: sick}, plain("nvidia.com/gpu=2"), "!1 of 4 have that free (3 unhealthy)"},
		{"cards stay on one NUMA node", with(hasDevices(`{"gpu":[{"minor":0}]}`)), plain("nvidia.com/gpu=2"), "gpu2 gpu3"},
		{"or must", with(hasDevices(`{"gpu":[{"minor":0},{"minor":2}]}`)), plain("nvidia.com/gpu=2",
			hint, `{"gpu":{"requiredTopologyScope":"NUMANode"}}`), "!at most 1 under one switch and 1 on one NUMA node"},
		{"an ID outlasts a renumbering",
			with(hasDevices(`{"gpu":[{"minor":3,"id":"gpu-0"}]}`)), plain("nvidia.com/gpu=3"), "gpu1 gpu2 gpu3"},
		{"a GPU and a NIC under one switch", with(), plain(pair), "gpu1 rdma0"},
		{"the other switch when the first is taken", with(hasDevices(`{"gpu":[{"minor":1}]}`)), plain(pair), "gpu3 rdma1"},
		{"else one NUMA node", with(hasDevices(`{"gpu":[{"minor":0},{"minor":1},{"minor":3}]}`)), plain(pair), "gpu2 rdma1"},
		{"else anywhere", with(hasDevices(`{"gpu":[{"minor":0},{"minor":1}],"rdma":[{"minor":1}]}`)), plain(pair), "gpu2 rdma0"},
		{"unless SamePCIe is required",
			with(hasDevices(`{"gpu":[{"minor":1},{"minor":3}]}`)), plain(pair, jointSpec, samePCIe), "!SamePCIe is required"},
		{"which brings a NIC for each switch",
			with(), plain("nvidia.com/gpu=2 koordinator.sh/rdma=100", jointSpec, samePCIe), "gpu1 gpu3 rdma0 rdma1"},
		{"CPUs lie near the devices without a policy",
			with(hasCPUs("8-9"), hasDevices(`{"gpu":[{"minor":0},{"minor":1}]}`)), lsr("cpu=2 nvidia.com/gpu=1"), "10-11 gpu2"},
		{"the lowest free virtual function",
			scene{devices: virtual, allocated: []keys{hasDevices(`{"rdma":[{"minor":1,"resources":{"koordinator.sh/rdma":"1"},"extension":{"vfs":[{"minor":1,"busID":"c1"}]}}]}`)}},
			plain("koordinator.sh/rdma=1", hint, `{"rdma":{"vfSelector":{}}}`), "rdma1(0/1/0Mi)@c2"},
		{"a selector", scene{devices: virtual},
			plain("koordinator.sh/rdma=100", hint, `{"rdma":{"selector":{"matchLabels":{"fabric":"ib"}}}}`), "rdma1"},
		{"every NIC", with(), plain("koordinator.sh/rdma=1", hint, `{"rdma":{"allocateStrategy":"ApplyForAll"}}`),
			"rdma0(0/1/0Mi) rdma1(0/1/0Mi)"},
		{"a count of whole NICs", with(), plain("koordinator.sh/rdma=2",
			hint, `{"rdma":{"allocateStrategy":"RequestsAsCount","exclusivePolicy":"DeviceLevel"}}`), "rdma0 rdma1"},
		{"a device plugin may serve a node without a Device", scene{}, plain("nvidia.com/gpu=1"), ""},
		{"but not with a share", scene{}, plain("koordinator.sh/gpu=50"), "!no Device object"},
		{"the device plugin chooses beside its own cards", scene{devices: twoByTwo(), unknownGPUs: true}, plain("nvidia.com/gpu=1"), ""},
		{"no share is given there", scene{devices: twoByTwo(), unknownGPUs: true}, plain("koordinator.sh/gpu=50"), "!not known which cards"},
		{"but a NIC is", scene{devices: twoByTwo(), unknownGPUs: true}, plain("koordinator.sh/rdma=100"), "rdma0"},
		{"nobody knows the free cards where both have chosen",
			scene{devices: twoByTwo(), unknownGPUs: true, allocated: []keys{hasDevices(`{"gpu":[{"minor":1}]}`)}},
			plain("nvidia.com/gpu=1"), "!not known which cards"},
		{"the device plugin chooses batch's whole cards", with(), plain(batchCard), ""},
		{"but not beside an allocated one", with(hasDevices(`{"gpu":[{"minor":0},{"minor":1},{"minor":2}]}`)), plain(batchCard), "gpu3"},
		{"nor for a Reservation", with(), plain(batchCard, extension.AnnotationReservePod, "true"), "gpu0"},
		{"nor under a NUMA policy", with(), plain(batchCard, numaSpec, `{"numaTopologyPolicy":"SingleNUMANode"}`),
			"numa0(kubernetes.io/batch-cpu 1k) gpu0"},
		{"nor batch's share", with(), plain("kubernetes.io/batch-cpu=1000 koordinator.sh/gpu=100"), "gpu0"},
		{"compute without memory", half, plain("koordinator.sh/gpu-core=50"), "!request exactly one"},
		{"a card and a half", half, plain("koordinator.sh/gpu=150"), "!150 percent of a GPU is over 100"},
		{"two ways at once", half, plain("koordinator.sh/gpu=100 nvidia.com/gpu=1"), "!in two ways"},
		{"an unsupported policy", with(),
			plain("koordinator.sh/rdma=1", hint, `{"rdma":{"exclusivePolicy":"PCIeLevel"}}`), `!"PCIeLevel" is not one of DeviceLevel`},
	})
}

func TestScores(t *testing.T) {
	node, options := amplified().build(t)
	demand, _ := demandOf(lsr("cpu=4 memory=8Gi"))
	if got := node.Score(demand, options); got != 41 {
		t.Errorf("the amplified node scores %d, want 41", got)
	}
	node, options = scene{allocatable: "cpu=16 memory=64Gi kubernetes.io/batch-cpu=8000",
		requested: "kubernetes.io/batch-cpu=5000"}.build(t)
	options.Scoring.Strategy = extension.MostAllocated
	demand, _ = demandOf(plain("kubernetes.io/batch-cpu=1000"))
	if got := node.Score(demand, options); got != 25 {
		t.Errorf("a batch pod scores %d, want (0+0+75)/3", got)
	}
	node, options = halfUsedCard().build(t)
	demand, _ = demandOf(plain("koordinator.sh/gpu=25"))
	if got := node.DeviceScore(demand, options); got != 68 {
		t.Errorf("the cards score %d, want 68", got)
	}
}

func TestWithinDrawsOnlyOnWhatIsKept(t *testing.T) {
	node, options := scene{devices: twoByTwo()}.build(t)
	kept := &Allocation{CPUs: []int{4, 5, 14, 15},
		Devices: []DeviceShare{{Type: scheduling.GPU, Minor: 2, Share: Share{100, 100, 16 << 30}}}}
	demand, _ := demandOf(lsr("cpu=2 koordinator.sh/gpu=50"))
	if placed, rejection := node.Within(kept).Allocate(demand, options); summary(placed) != "14-15 gpu2(50/50/8192Mi)" {
		t.Errorf("got %q (%v)", summary(placed), rejection)
	}
}
