// Package topologytest builds topologies for tests.
package topologytest

import (
	"k8s.io/utils/cpuset"

	"headroom.dev/headroom/internal/topology"
)

// New returns a machine with one NUMA node of 16 GiB per socket. CPUs are numbered as on x86:
// every core's first thread, then every core's second.
func New(sockets, coresPerSocket, threadsPerCore int) *topology.Topology {
	t := &topology.Topology{Offline: cpuset.New()}
	cores := sockets * coresPerSocket
	for id := range cores * threadsPerCore {
		socket := id % cores / coresPerSocket
		t.CPUs = append(t.CPUs, topology.CPU{ID: id, Core: id % cores, Socket: socket, Node: socket})
	}
	for id, cpus := range t.Sockets() {
		t.Nodes = append(t.Nodes, topology.NUMANode{ID: id, CPUs: cpus, MemoryBytes: 16 << 30})
		t.Caches = append(t.Caches, topology.Cache{Level: 3, Bytes: 32 << 20, CPUs: cpus})
		t.Online = t.Online.Union(cpus)
	}
	return t
}
