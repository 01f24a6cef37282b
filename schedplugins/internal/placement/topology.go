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
	maxThreads = 8  // a core's threads are the bits of a byte
	maxZones   = 64 // a set of zones is the bits of a word
)

// Layout is how a machine's CPUs lie in cores, NUMA nodes and sockets. Like machines can share one.
type Layout struct {
	cores   []core   // by first CPU
	threads []thread // by CPU ID
	nodeIDs []int    // by zone, which is an index
	sockets []zones
	// threadsPerCore is the most that a core has, and uniform is whether all have as many.
	threadsPerCore int
	uniform        bool
}

type core struct {
	cpus []int
	zone int
}

func (c *core) all() uint8 { return uint8(1<<len(c.cpus) - 1) }

// thread has no bit for a CPU that is not online.
type thread struct {
	core int32
	bit  uint8
}

// zones is a set of indexes into Layout.nodeIDs.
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
		l.nodeIDs = append(l.nodeIDs, cpu.Node)
	}
	slices.Sort(l.nodeIDs)
	l.nodeIDs = slices.Clone(slices.Compact(l.nodeIDs))
	if len(l.nodeIDs) > maxZones {
		return nil, fmt.Errorf("%d NUMA nodes are over the limit of %d", len(l.nodeIDs), maxZones)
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
func (l *Layout) zoneOf(nodeID int) int { return slices.Index(l.nodeIDs, nodeID) }

func (l *Layout) allZones() zones { return 1<<len(l.nodeIDs) - 1 }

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
	// shared counts the CPUs of the shared pool while no pod has its own.
	shared int
	// allocatable is by zone, and counted says which resources the zones list.
	allocatable []Amounts
	counted     [resourceCount]bool
	kubelet     kubeletPolicy
}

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
		allocatable: make([]Amounts, len(layout.nodeIDs)),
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
				t.allocatable[zone][r], t.counted[r] = r.Amount(entry.Allocatable), true
			}
		}
	}
	if !t.counted[CPU] {
		t.counted[CPU] = true
		for i, c := range layout.cores {
			t.allocatable[c.zone][CPU] += 1000 * int64(bits.OnesCount8(c.all()&^t.reserved[i]))
		}
	}
	return t
}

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
		t.shared += bits.OnesCount8(c.all() &^ t.reserved[i])
	}
	// The kubelet's reserved CPUs are given to no pod, but stay in the shared pool.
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

// HasPolicy reports whether the kubelet's settings affect every pod.
func (t *Topology) HasPolicy() bool { return t != nil && t.kubelet.numa != extension.NUMANone }

// NodePolicy is the CPU and NUMA settings in a Node's labels and annotations.
type NodePolicy struct {
	// Err names one that cannot be read, and is taken as absent.
	Err error

	numa                  extension.NUMAPolicy
	bind                  extension.CPUBindPolicy
	strategy              extension.AllocateStrategy
	cpuRatio, memoryRatio ratio
}

// ReadNodePolicy reads a Node.
func ReadNodePolicy(node *corev1.Node) (policy NodePolicy) {
	var numaErr, bindErr, strategyErr error
	policy.numa, numaErr = extension.ReadNodeNUMAPolicy(node.Labels)
	policy.bind, bindErr = extension.ReadNodeCPUBindPolicy(node.Labels)
	policy.strategy, strategyErr = extension.ReadNUMAAllocateStrategy(node.Labels)
	ratios, ratioErr := extension.ReadAmplificationRatios(node.Annotations)
	policy.cpuRatio = ratio(ratios[corev1.ResourceCPU])
	policy.memoryRatio = ratio(ratios[corev1.ResourceMemory])
	policy.Err = cmp.Or(numaErr, bindErr, strategyErr, ratioErr)
	return policy
}

// HasPolicy reports whether the settings can affect a pod that asks for no CPU set or NUMA alignment.
func (r NodePolicy) HasPolicy() bool {
	return r.numa != extension.NUMANone || r.bind != extension.BindDefault || r.cpuRatio > 1
}
