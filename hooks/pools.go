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
	// Shared is where services without CPUs of their own run.
	Shared cpuset.CPUSet
	// Batch is Shared and the CPUs of LSR pods.
	Batch cpuset.CPUSet
	// Bound holds the CPUs of LSE and LSR pods. No two sets overlap.
	Bound map[types.UID]cpuset.CPUSet
	// Refused says why a pod's allocation is not in force. Such a pod runs in its class's pool.
	Refused map[types.UID]error
}

// Divide checks the scheduler's allocations against the node and against each other.
// The order of pods does not matter.
func Divide(node *Node, pods []*Pod) Pools {
	open := node.CPUs.Difference(node.KubeletExclusive)
	open = orElse(open.Difference(node.withheld()), orElse(open, node.CPUs))
	pools := Pools{Shared: open, Batch: open, Bound: map[types.UID]cpuset.CPUSet{}, Refused: map[types.UID]error{}}

	claimants := slices.DeleteFunc(slices.Clone(pods), func(pod *Pod) bool { return pod.Allocation == nil })
	slices.SortFunc(claimants, earlier)
	for _, pod := range claimants {
		if err := check(node, pod, pools.Shared); err != nil {
			pools.Refused[pod.UID] = fmt.Errorf("annotation %s is not applied: %w", extension.AnnotationResourceStatus, err)
			continue
		}
		cpus := pod.Allocation.CPUSet.CPUSet
		if cpus.IsEmpty() {
			continue
		}
		pools.Bound[pod.UID] = cpus
		pools.Shared = pools.Shared.Difference(cpus)
		if pod.QoS == extension.QoSLSE {
			pools.Batch = pools.Batch.Difference(cpus)
		}
	}
	return pools
}

// withheld is the CPUs that are in no pool.
func (n *Node) withheld() cpuset.CPUSet {
	if n.SystemExclusive {
		return n.Reserved.Union(n.System)
	}
	return n.Reserved
}

// earlier puts pods in order of admission, and those still waiting for it last.
func earlier(a, b *Pod) int {
	if a.Admitted.IsZero() != b.Admitted.IsZero() {
		return b.Admitted.Compare(a.Admitted)
	}
	return cmp.Or(a.Admitted.Compare(b.Admitted), cmp.Compare(a.UID, b.UID))
}

func check(node *Node, pod *Pod, free cpuset.CPUSet) error {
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
	reserved := cpus.Intersection(node.withheld().Union(node.KubeletReserved))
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
