package hooks

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/cpuset"

	"headroom.dev/headroom/apis/extension"
)

// Pools is a node's CPUs divided among its pods. Shared and Batch are never empty on a node with CPUs.
type Pools struct {
	// Shared is where pods run that are not batch (QoS class BE) and have no CPUs of their own.
	Shared cpuset.CPUSet
	// Batch is where batch pods run: Shared, and the CPUs of LSR pods.
	Batch cpuset.CPUSet
	// Exclusive has the CPUs of each pod of QoS class LSE (latency-sensitive, exclusive) or LSR (reserved, but shared
	// with batch). No two sets overlap.
	Exclusive map[types.UID]cpuset.CPUSet
	// Rejected says why a pod's allocation is not applied. Such a pod runs in its class's pool.
	Rejected map[types.UID]error
}

// AssignPools checks the scheduler's allocations against the node and against each other.
// The order of pods does not matter.
func AssignPools(node *Node, pods []*Pod) Pools {
	usable := node.CPUs.Difference(node.KubeletExclusive)
	usable = orElse(usable.Difference(node.UnpooledCPUs()), orElse(usable, node.CPUs))
	pools := Pools{Shared: usable, Batch: usable, Exclusive: map[types.UID]cpuset.CPUSet{}, Rejected: map[types.UID]error{}}

	allocated := slices.DeleteFunc(slices.Clone(pods), func(pod *Pod) bool { return pod.Allocation == nil })
	slices.SortFunc(allocated, compareAdmission)
	for _, pod := range allocated {
		if err := validateAllocation(node, pod, pools.Shared); err != nil {
			pools.Rejected[pod.UID] = fmt.Errorf("annotation %s is not applied: %w",
				extension.AnnotationResourceStatus, err)
			continue
		}
		cpus := pod.Allocation.CPUSet.CPUSet
		if cpus.IsEmpty() {
			continue
		}
		pools.Exclusive[pod.UID] = cpus
		pools.Shared = pools.Shared.Difference(cpus)
		if pod.QoS == extension.QoSLSE {
			pools.Batch = pools.Batch.Difference(cpus)
		}
	}
	return pools
}

// UnpooledCPUs is the CPUs that are in no pool.
func (n *Node) UnpooledCPUs() cpuset.CPUSet {
	if n.SystemExclusive {
		return n.Reserved.Union(n.System)
	}
	return n.Reserved
}

// compareAdmission puts pods in order of admission, and those still waiting for it last.
func compareAdmission(a, b *Pod) int {
	if a.Admitted.IsZero() != b.Admitted.IsZero() {
		return b.Admitted.Compare(a.Admitted)
	}
	return cmp.Or(a.Admitted.Compare(b.Admitted), cmp.Compare(a.UID, b.UID))
}

func validateAllocation(node *Node, pod *Pod, free cpuset.CPUSet) error {
	if node.KubeletOwnsCPUs {
		return errors.New("the kubelet's static CPU manager owns this node's cpusets; set its cpuManagerPolicy to none")
	}
	named := cpuset.New()
	for _, zone := range pod.Allocation.NUMANodeResources {
		cpus, ok := node.NUMA[int(zone.Node)]
		if !ok {
			return fmt.Errorf("this machine has no NUMA node %d", zone.Node)
		}
		named = named.Union(cpus)
	}
	cpus := pod.Allocation.CPUSet.CPUSet
	reserved := cpus.Intersection(node.UnpooledCPUs().Union(node.KubeletReserved))
	switch {
	case cpus.IsEmpty():
		return nil
	case pod.QoS != extension.QoSLSE && pod.QoS != extension.QoSLSR:
		return fmt.Errorf("only LSE and LSR pods own CPUs, and this one is %s", pod.QoS)
	case int64(cpus.Size()-1)*1000 >= pod.Total.NativeRequest.MilliCPU:
		return fmt.Errorf("it has %d CPUs, and the pod requests %dm", cpus.Size(), pod.Total.NativeRequest.MilliCPU)
	case !cpus.IsSubsetOf(node.CPUs):
		return fmt.Errorf("CPUs %s are absent or offline; pods can use %s", cpus.Difference(node.CPUs), node.CPUs)
	case !named.IsEmpty() && !cpus.IsSubsetOf(named):
		return fmt.Errorf("CPUs %s are outside the NUMA nodes that it names", cpus.Difference(named))
	case !reserved.IsEmpty():
		return fmt.Errorf("CPUs %s are reserved for the system", reserved)
	case !cpus.IsSubsetOf(free):
		return fmt.Errorf("CPUs %s belong to an earlier pod", cpus.Difference(free))
	case cpus.Equals(free):
		return errors.New("it would leave no CPU for the node's other pods")
	default:
		return nil
	}
}

func orElse(preferred, fallback cpuset.CPUSet) cpuset.CPUSet {
	if preferred.IsEmpty() {
		return fallback
	}
	return preferred
}
