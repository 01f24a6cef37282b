// Package topology describes a machine's sockets, NUMA nodes, cores, threads and caches.
package topology

import (
	"slices"

	"k8s.io/utils/cpuset"
)

// Topology is a machine's online CPUs and its memory. It is not changed after Read.
type Topology struct {
	CPUs    []CPU      // by ID
	Nodes   []NUMANode // by ID; one node, 0, on a kernel without NUMA
	Caches  []Cache    // by level, then first CPU
	Online  cpuset.CPUSet
	Offline cpuset.CPUSet // present and not online
}

// CPU is one hardware thread. Cores and sockets are numbered from 0 across the machine, as lscpu numbers them.
type CPU struct {
	ID     int
	Core   int
	Socket int
	Node   int
}

// NUMANode is a memory node and the online CPUs next to it, of which it may have none.
type NUMANode struct {
	ID          int
	CPUs        cpuset.CPUSet
	MemoryBytes int64 // huge pages included
	HugePages   []HugePages
	Distances   []int // to each of Topology.Nodes; empty if unknown
}

// HugePages is a node's pool of one page size.
type HugePages struct {
	PageBytes int64
	Count     int64
}

// Cache is one data or unified cache.
type Cache struct {
	Level int
	Bytes int64 // 0 if the firmware does not say
	CPUs  cpuset.CPUSet
}

// CPU finds an online CPU.
func (t *Topology) CPU(id int) (CPU, bool) {
	i, found := slices.BinarySearchFunc(t.CPUs, id, func(c CPU, id int) int { return c.ID - id })
	if !found {
		return CPU{}, false
	}
	return t.CPUs[i], true
}

// Cores returns the threads of each core, indexed by CPU.Core.
func (t *Topology) Cores() []cpuset.CPUSet {
	return t.groupBy(func(c CPU) int { return c.Core })
}

// Sockets returns the threads of each socket, indexed by CPU.Socket.
func (t *Topology) Sockets() []cpuset.CPUSet {
	return t.groupBy(func(c CPU) int { return c.Socket })
}

func (t *Topology) groupBy(key func(CPU) int) []cpuset.CPUSet {
	var ids [][]int
	for _, cpu := range t.CPUs {
		k := key(cpu)
		for len(ids) <= k {
			ids = append(ids, nil)
		}
		ids[k] = append(ids[k], cpu.ID)
	}
	sets := make([]cpuset.CPUSet, len(ids))
	for i, group := range ids {
		sets[i] = cpuset.New(group...)
	}
	return sets
}
