package placement

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/cpuset"

	"headroom.dev/headroom/apis/extension"
)

const (
	maxThreads = 8  // hardware threads of one core, which are the bits of a byte
	maxZones   = 64 // zones (NUMA nodes) of one machine, which are the bits of a uint64
)

// Layout is how a machine's CPUs lie in cores, NUMA nodes and sockets. Machines with identical hardware can share one.
type Layout struct {
	cores   []core   // sorted by their first CPU
	threads []thread // indexed by CPU ID
	numaIDs []int    // the kernel's ID of each NUMA node; a zone is an index into this
	sockets []zones  // the zones of each socket
	// threadsPerCore is the most that a core has, and uniform is whether all have as many.
	threadsPerCore int
	uniform        bool
}

type core struct {
	cpus []int
	zone int
}

// all returns a mask with a bit for each of the core's threads.
func (c *core) all() uint8 { return uint8(1<<len(c.cpus) - 1) }

// thread locates a logical CPU: the index of its core, and its bit in that core's masks. bit is 0 for a CPU ID that the
// machine does not have online.
type thread struct {
	core int32
	bit  uint8
}

// zones is a set of indexes into Layout.numaIDs.
type zones uint64

func (z zones) has(zone int) bool { return z>>zone&1 != 0 }
func (z zones) size() int         { return bits.OnesCount64(uint64(z)) }

func (z zones) each(yield func(int) bool) {
	for ; z != 0 && yield(bits.TrailingZeros64(uint64(z))); z &= z - 1 {
	}
}

// ReadLayout reads the CPUs of a NodeResourceTopology.
func ReadLayout(annotations map[string]string) (*Layout, error) {
	described, err := extension.ReadCPUTopology(annotations)
	if err != nil {
		return nil, err
	}
	if described == nil || len(described.Detail) == 0 {
		return nil, fmt.Errorf("annotation %s lists no CPUs", extension.AnnotationCPUTopology)
	}
	cpus := slices.SortedFunc(slices.Values(described.Detail),
		func(a, b extension.CPUInfo) int { return cmp.Compare(a.ID, b.ID) })
	if cpus[0].ID < 0 || cpus[len(cpus)-1].ID > extension.MaxCPUID {
		return nil, fmt.Errorf("annotation %s has a CPU outside 0 to %d", extension.AnnotationCPUTopology, extension.MaxCPUID)
	}
	l := &Layout{threads: make([]thread, cpus[len(cpus)-1].ID+1)}
	for _, cpu := range cpus {
		l.numaIDs = append(l.numaIDs, cpu.Node)
	}
	slices.Sort(l.numaIDs)
	l.numaIDs = slices.Clone(slices.Compact(l.numaIDs))
	if len(l.numaIDs) > maxZones {
		return nil, fmt.Errorf("%d NUMA nodes are over the limit of %d", len(l.numaIDs), maxZones)
	}

	coreIndex, socketIndex := map[extension.CPUInfo]int{}, map[int]int{}
	for _, cpu := range cpus {
		key := extension.CPUInfo{Core: cpu.Core, Socket: cpu.Socket, Node: cpu.Node}
		if _, seen := coreIndex[key]; !seen {
			coreIndex[key] = len(l.cores)
			l.cores = append(l.cores, core{zone: l.zoneOf(cpu.Node)})
		}
		if _, seen := socketIndex[cpu.Socket]; !seen {
			socketIndex[cpu.Socket] = len(l.sockets)
			l.sockets = append(l.sockets, 0)
		}
		c := &l.cores[coreIndex[key]]
		if l.threads[cpu.ID].bit != 0 || len(c.cpus) == maxThreads {
			return nil, fmt.Errorf("annotation %s lists CPU %d twice, or on a core of over %d threads",
				extension.AnnotationCPUTopology, cpu.ID, maxThreads)
		}
		l.threads[cpu.ID] = thread{int32(coreIndex[key]), 1 << len(c.cpus)}
		c.cpus = append(c.cpus, cpu.ID)
		l.sockets[socketIndex[cpu.Socket]] |= 1 << c.zone
		l.threadsPerCore = max(l.threadsPerCore, len(c.cpus))
	}
	l.uniform = len(cpus) == l.threadsPerCore*len(l.cores)
	return l, nil
}

// zoneOf returns -1 for a NUMA node that has no CPUs.
func (l *Layout) zoneOf(numaID int) int { return slices.Index(l.numaIDs, numaID) }

func (l *Layout) allZones() zones { return 1<<len(l.numaIDs) - 1 }

func (l *Layout) thread(cpu int) thread {
	if cpu < 0 || cpu >= len(l.threads) {
		return thread{}
	}
	return l.threads[cpu]
}

// Topology is what a NodeResourceTopology says.
type Topology struct {
	// Err says why the object cannot be used. Nothing else is set then.
	Err error

	*Layout
	// reserved has, for each core, the threads that are never allocated.
	reserved []uint8
	// sharedPoolSize counts the CPUs that pods without exclusive CPUs run on, before any pod is given exclusive ones.
	sharedPoolSize int
	// allocatable is indexed by zone, and reported says which resources the object lists for its zones.
	allocatable []Amounts
	reported    [resourceCount]bool
	kubelet     kubeletPolicy
}

// kubeletPolicy is the kubelet's own settings: the static CPU manager, its option full-pcpus-only, and the topology
// manager's policy.
type kubeletPolicy struct {
	static, fullCores bool
	numa              extension.NUMAPolicy
}

// ReadTopology reads a NodeResourceTopology. readLayout is ReadLayout or a cache of it.
func ReadTopology(object *nrt.NodeResourceTopology, readLayout func(map[string]string) (*Layout, error)) *Topology {
	layout, err := readLayout(object.Annotations)
	if err != nil {
		return &Topology{Err: err}
	}
	t := &Topology{
		Layout:      layout,
		reserved:    make([]uint8, len(layout.cores)),
		allocatable: make([]Amounts, len(layout.numaIDs)),
	}
	if err := t.readReservedCPUs(object.Annotations); err != nil {
		return &Topology{Err: err}
	}
	for _, policy := range []extension.NUMAPolicy{extension.NUMABestEffort, extension.NUMARestricted,
		extension.NUMASingleNode} {
		if slices.ContainsFunc(object.TopologyPolicies, func(p string) bool { return strings.HasPrefix(p, string(policy)) }) {
			t.kubelet.numa = policy
		}
	}
	for _, listed := range object.Zones {
		id, err := strconv.Atoi(strings.TrimPrefix(listed.Name, "node-"))
		zone := layout.zoneOf(id)
		if err != nil || listed.Type != "Node" || zone < 0 {
			continue
		}
		for _, entry := range listed.Resources {
			if r, ok := ResourceNamed(corev1.ResourceName(entry.Name)); ok {
				t.allocatable[zone][r], t.reported[r] = r.Amount(entry.Allocatable), true
			}
		}
	}
	if !t.reported[CPU] {
		t.reported[CPU] = true
		for i, c := range layout.cores {
			t.allocatable[c.zone][CPU] += 1000 * int64(bits.OnesCount8(c.all()&^t.reserved[i]))
		}
	}
	return t
}

// readReservedCPUs marks the CPUs that no pod can be given: those of the node's reservation annotation, those kept for
// node daemons (extension.QoSSystem), and those that the kubelet has pinned or reserved.
func (t *Topology) readReservedCPUs(annotations map[string]string) error {
	manager, managerErr := extension.ReadCPUManagerPolicy(annotations)
	reservation, reservationErr := extension.ReadNodeReservation(annotations)
	system, systemErr := extension.ReadSystemQoSResource(annotations)
	pinned, pinnedErr := extension.ReadPodCPUAllocs(annotations)
	if err := errors.Join(managerErr, reservationErr, systemErr, pinnedErr); err != nil {
		return err
	}
	if reservation != nil {
		t.reserve(reservation.ReservedCPUs.CPUSet)
	}
	if system != nil && system.Exclusive() {
		t.reserve(system.CPUSet.CPUSet)
	}
	for _, pod := range pinned {
		if pod.ManagedByKubelet {
			t.reserve(pod.CPUSet.CPUSet)
		}
	}
	for i, c := range t.cores {
		t.sharedPoolSize += bits.OnesCount8(c.all() &^ t.reserved[i])
	}
	// The kubelet's reserved CPUs are given to no pod, but pods without exclusive CPUs still run on them.
	if manager != nil {
		t.reserve(manager.ReservedCPUs.CPUSet)
		t.kubelet.static = manager.Policy == "static"
		t.kubelet.fullCores = t.kubelet.static && manager.Options["full-pcpus-only"] == "true"
	}
	return nil
}

func (t *Topology) reserve(cpus cpuset.CPUSet) {
	for _, cpu := range cpus.UnsortedList() {
		thread := t.thread(cpu)
		t.reserved[thread.core] |= thread.bit
	}
}

// HasKubeletNUMAPolicy reports whether the kubelet's topology manager has a policy, which affects every pod.
func (t *Topology) HasKubeletNUMAPolicy() bool {
	return t != nil && t.kubelet.numa != extension.NUMANone
}

// NodePolicy is the CPU and NUMA settings in a Node's labels and annotations.
type NodePolicy struct {
	// Err describes the first setting that cannot be read. Such a setting counts as not set.
	Err error

	numa     extension.NUMAPolicy
	bind     extension.CPUBindPolicy    // how exclusive CPUs lie on cores; if set, eligible pods get some without asking
	strategy extension.AllocateStrategy // whether to prefer full NUMA nodes or empty ones
	// cpuRatio and memoryRatio are the factors by which the node advertises more than it has.
	cpuRatio, memoryRatio amplification
}

// ReadNodePolicy reads a Node.
func ReadNodePolicy(node *corev1.Node) (policy NodePolicy) {
	var numaErr, bindErr, strategyErr error
	policy.numa, numaErr = extension.ReadNodeNUMAPolicy(node.Labels)
	policy.bind, bindErr = extension.ReadNodeCPUBindPolicy(node.Labels)
	policy.strategy, strategyErr = extension.ReadNUMAAllocateStrategy(node.Labels)
	ratios, ratioErr := extension.ReadAmplificationRatios(node.Annotations)
	policy.cpuRatio = amplification(ratios[corev1.ResourceCPU])
	policy.memoryRatio = amplification(ratios[corev1.ResourceMemory])
	policy.Err = cmp.Or(numaErr, bindErr, strategyErr, ratioErr)
	return policy
}

// AffectsAllPods reports whether the settings can affect even a pod that asks for no exclusive CPUs or NUMA alignment.
func (r NodePolicy) AffectsAllPods() bool {
	return r.numa != extension.NUMANone || r.bind != extension.BindDefault || r.cpuRatio > 1
}
