package hooks

import "k8s.io/utils/cpuset"

// Node is what the rules, which compute a container's resources, need to know about the node.
type Node struct {
	// CPUs are those that pods can use.
	CPUs cpuset.CPUSet
	// NUMA maps each NUMA node to its CPUs; MemoryNodes are those that have memory.
	NUMA        map[int]cpuset.CPUSet
	MemoryNodes cpuset.CPUSet

	// Reserved CPUs run no pod.
	Reserved cpuset.CPUSet
	// System CPUs run pods of QoS class SYSTEM and, unless SystemExclusive, other pods too.
	System          cpuset.CPUSet
	SystemExclusive bool

	// KubeletReserved CPUs stay in the pool that pods share, as they do under the kubelet alone, but no pod may own
	// one.
	KubeletReserved cpuset.CPUSet
	// KubeletExclusive CPUs were given to pods by the kubelet's static CPU manager.
	KubeletExclusive cpuset.CPUSet
	// KubeletOwnsCPUs and KubeletOwnsMemory say that the kubelet's static CPU or memory manager is on. The kubelet then
	// writes every container's set, and the rules write none.
	KubeletOwnsCPUs, KubeletOwnsMemory bool
	// KubeletSetsNoQuota says that the kubelet's cpuCFSQuota is off.
	KubeletSetsNoQuota bool

	// Unified says that the node has cgroup v2, whose files a runtime writes on request.
	Unified bool

	// NormalizationRatio divides CPU limits. 0 counts as 1.
	NormalizationRatio float64

	// Pools is AssignPools's result for the pods on the node.
	Pools Pools
}
