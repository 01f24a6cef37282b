package hooks

import (
	"k8s.io/utils/cpuset"

	"headroom.dev/headroom/apis/extension"
)

// setCPUSet sets cpuset.cpus and cpuset.mems. A set that would be the whole node is left unset.
func setCPUSet(result *Result, node *Node, pod *Pod) {
	if node.KubeletOwnsCPUs {
		return
	}
	cpus, reason := CPUsOf(node, pod)
	if !cpus.IsEmpty() && !cpus.Equals(node.CPUs) {
		result.Resources.CPU.Cpus, result.Causes[FieldCPUs] = cpus.String(), Cause{RuleCPUSet, reason}
	}
	if mems := memoryNodesOf(node, pod); !mems.IsEmpty() && !mems.Equals(node.MemoryNodes) && !node.KubeletOwnsMemory {
		result.Resources.CPU.Mems = mems.String()
		result.Causes[FieldMems] = Cause{RuleCPUSet, "was allocated memory on these NUMA nodes"}
	}
}

// CPUsOf returns the CPUs on which a pod runs, and why.
func CPUsOf(node *Node, pod *Pod) (cpus cpuset.CPUSet, reason string) {
	if exclusive, ok := node.Pools.Exclusive[pod.UID]; ok {
		return exclusive, "was allocated these CPUs"
	}
	if system := node.System.Intersection(node.CPUs); pod.QoS == extension.QoSSystem && !system.IsEmpty() {
		if node.SystemExclusive {
			return system, "runs on the SYSTEM CPUs"
		}
		// CPUs that the system only shares can be allocated to a pod, and SYSTEM pods then keep off them.
		if free := system.Intersection(node.Pools.Shared.Union(node.Reserved)); !free.IsEmpty() {
			return free, "runs on the SYSTEM CPUs"
		}
	}
	cpus, reason = node.Pools.Shared, "runs in the shared pool"
	if pod.QoS == extension.QoSBE {
		cpus, reason = node.Pools.Batch, "runs in the batch pool"
	}
	local := cpuset.New()
	for _, zone := range zonesOf(node, pod) {
		allocated := extension.Native(zone.Resources).Add(extension.Lent(zone.Resources))
		if allocated.MilliCPU > 0 || len(zone.Resources) == 0 {
			local = local.Union(node.NUMA[int(zone.Node)].Intersection(cpus))
		}
	}
	if local.IsEmpty() {
		return cpus, reason
	}
	return local, reason + " of its NUMA nodes"
}

// memoryNodesOf returns the NUMA nodes in a pod's allocation. An allocation of CPUs alone names none: nobody has
// checked that the memory next to those CPUs is enough, and the kernel prefers that memory anyway.
func memoryNodesOf(node *Node, pod *Pod) cpuset.CPUSet {
	var nodes []int
	for _, zone := range zonesOf(node, pod) {
		nodes = append(nodes, int(zone.Node))
	}
	return cpuset.New(nodes...).Intersection(node.MemoryNodes)
}

// zonesOf returns the NUMA part of an allocation that AssignPools did not refuse.
func zonesOf(node *Node, pod *Pod) []extension.NUMANodeResource {
	if pod.Allocation == nil || node.Pools.Rejected[pod.UID] != nil {
		return nil
	}
	return pod.Allocation.NUMANodeResources
}

// removeQuota removes the CFS quota of a pod that its exclusive CPUs already limit.
func removeQuota(result *Result, node *Node, pod *Pod, requirements Requirements) {
	if _, exclusive := node.Pools.Exclusive[pod.UID]; exclusive && requirements.Limit.MilliCPU > 0 {
		result.setQuota(Unlimited, Cause{RuleCPUSet, "is limited by its own CPUs instead"})
	}
}
