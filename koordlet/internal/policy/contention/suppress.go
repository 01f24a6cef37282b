package contention

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/cpuset"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/hooks"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/internal/topology"
	"headroom.dev/headroom/koordlet/internal/policy"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

const (
	featureSuppression setting.Feature = "CPUSuppression"

	// fullNodeShare is the CPU usage from which batch pods are taken to compete with each other.
	fullNodeShare = 0.8
	// minSharedCores is the usage under which batch has too little CPU for quotas to share it out.
	minSharedCores = 0.1
)

func byCPUSet(in policy.Input) bool {
	return in.SLO.ResourceUsedThresholdWithBE.CPUSuppressPolicy == slo.CPUSuppressByCPUSet && !in.NodeInfo.KubeletOwnsCPUs
}

// effectiveLimit is the cores that batch can really use. A cpuset rounds the budget (the cores that
// cpuSuppressThresholdPercent leaves to batch) up.
func effectiveLimit(in policy.Input, limit, budget float64) float64 {
	if byCPUSet(in) && limit >= budget {
		return float64(batchCPUs(in.Topology, in.NodeInfo.Pools, budget).Size())
	}
	return limit
}

// keepsCoresFree reports whether a limit that comes from the services' waiting is set as a cpuset first. While SIS_UTIL
// is on, a service's thread finds only a CPU that is really idle, and a quota leaves none of them idle for long.
func keepsCoresFree(in policy.Input, limit policy.Suppression) bool {
	return limit.Cause == policy.CausePressure && in.Kernel.SISUtilControl == "" && in.Kernel.CPUIdle &&
		!in.Kernel.GroupIdentity && !in.NodeInfo.KubeletOwnsCPUs
}

// suppress restricts batch to the threshold's budget as cpuSuppressPolicy says, and to a lower limit by CFS quota. Its
// settings are restored when the koordlet stops, or batch could stay at its minimum.
func suppress(
	in policy.Input, budget float64, limit policy.Suppression, throttled map[types.UID]bool,
) (settings []setting.Setting) {
	cores, usable := effectiveLimit(in, limit.Cores, budget), float64(in.NodeInfo.CPUs.Size())
	if keepsCoresFree(in, limit) {
		budget = cores
	}
	if byCPUSet(in) || keepsCoresFree(in, limit) {
		cpus := batchCPUs(in.Topology, in.NodeInfo.Pools, budget)
		settings = restrictCPUs(in, cpus, fmt.Sprintf("batch may use %.2f cores", budget))
		usable = float64(cpus.Size())
	}
	cgroups := batchCgroupsOf(in, throttled)
	reason := fmt.Sprintf("batch may use %.2f cores", cores)
	return append(settings, quotas(cgroups, distribute(cores, cgroups), usable, reason)...)
}

// shareByRequests is for batch that has no limit. The kernel gives busy batch pods equal parts, since their weights stay
// as the kubelet set them. So on a full node, a quota goes on those that would take more than their requests' part. The
// containers with the largest request have none, and take all that the services leave.
func shareByRequests(in policy.Input, load load, throttled map[types.UID]bool) []setting.Setting {
	full := load.batch >= minSharedCores && load.batch+load.services+load.system >= fullNodeShare*load.capacity
	if !full && len(throttled) == 0 {
		return nil
	}
	cgroups := batchCgroupsOf(in, throttled)
	var largest float64
	for _, c := range cgroups {
		if c.busy() {
			largest = max(largest, c.request)
		}
	}
	limits := distribute(max(load.capacity-load.services-load.system, load.batch), cgroups)
	for _, c := range cgroups {
		if !full || !c.busy() || c.request >= largest || limits[c.cgroup] > 2*c.used {
			limits[c.cgroup] = math.Inf(1)
		}
	}
	return quotas(cgroups, limits, float64(in.NodeInfo.CPUs.Size()), "shares the idle CPU with batch that requests more")
}

// batchCPUs picks whole cores, from each NUMA node in turn. The cores of LSR pods (which reserve CPUs but let batch run
// there), and partial cores, come last. A larger budget only adds CPUs, so batch does not move around and displace
// other pods' data from the CPU caches.
func batchCPUs(machine *topology.Topology, pools hooks.Pools, budget float64) cpuset.CPUSet {
	type core struct {
		// rank is 0 for a shared core, 1 for one of an LSR pod and 2 for a partial one. turn counts the earlier cores
		// of the same rank and NUMA node.
		cpus       cpuset.CPUSet
		rank, turn int
	}
	var cores []core
	turns := map[[2]int]int{}
	for _, threads := range slices.Backward(machine.Cores()) {
		c := core{cpus: threads.Intersection(pools.Batch)}
		switch {
		case c.cpus.IsEmpty():
			continue
		case !threads.IsSubsetOf(pools.Batch):
			c.rank = 2
		case !threads.IsSubsetOf(pools.Shared):
			c.rank = 1
		}
		first, _ := machine.CPU(c.cpus.List()[0])
		c.turn = turns[[2]int{c.rank, first.Node}]
		turns[[2]int{c.rank, first.Node}]++
		cores = append(cores, c)
	}
	slices.SortStableFunc(cores, func(a, b core) int { return cmp.Or(a.rank-b.rank, a.turn-b.turn) })
	var order []int
	for _, c := range cores {
		order = append(order, c.cpus.List()...)
	}
	if len(order) == 0 {
		return cpuset.New()
	}
	return cpuset.New(order[:min(max(int(math.Ceil(budget)), cores[0].cpus.Size()), len(order))]...)
}

func restrictCPUs(in policy.Input, allowed cpuset.CPUSet, reason string) (settings []setting.Setting) {
	if allowed.IsEmpty() || allowed.Equals(in.NodeInfo.Pools.Batch) {
		return nil
	}
	set := func(p cgroup.Path, cpus cpuset.CPUSet, restoreTo string) {
		settings = append(settings, setting.Setting{
			Key: setting.Key{Control: setting.CPUs, Cgroup: p}, Value: cpus.String(), RestoreTo: restoreTo,
			Feature: featureSuppression, Reason: reason, ChangesOften: true, Transient: true,
		})
	}
	for _, pod := range in.RunningPods() {
		if !isBatch(pod) {
			continue
		}
		// A pod that was given a NUMA node stays on it.
		own, _ := hooks.CPUsOf(&in.NodeInfo, pod.Info)
		cpus := own.Intersection(allowed)
		if cpus.IsEmpty() {
			cpus = batchCPUs(in.Topology, hooks.Pools{Batch: own, Shared: in.NodeInfo.Pools.Shared}, 0)
		}
		for _, leaf := range pod.LeafCgroups() {
			set(leaf, cpus, in.NodeInfo.CPUs.String())
		}
	}
	for _, app := range in.RunningHostApps() {
		if app.QoS == extension.QoSBE {
			set(app.Cgroup, allowed, "")
		}
	}
	return settings
}
