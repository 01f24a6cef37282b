package protect

import (
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/cpuset"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/hooks"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/internal/topology"
	"headroom.dev/headroom/koordlet/internal/inventory"
	"headroom.dev/headroom/koordlet/internal/policy"
	"headroom.dev/headroom/koordlet/internal/setting"
)

const (
	featureSuppression setting.Feature = "CPUSuppression"

	// throttledCores is what a suspect or an antagonist keeps.
	throttledCores = 0.05
	// quotaStep is a hundredth of a core, the kernel's smallest quota.
	quotaStep = hooks.Period / 100
)

func byCPUSet(in policy.Input) bool {
	return in.SLO.ResourceUsedThresholdWithBE.CPUSuppressPolicy == slo.CPUSuppressByCPUSet && !in.Rules.KubeletOwnsCPUs
}

// realLimit is the cores that batch can really use. A cpuset rounds the budget up.
func realLimit(in policy.Input, allowance, budget float64) float64 {
	if byCPUSet(in) && allowance >= budget {
		return float64(batchCPUs(in.Topology, in.Rules.Pools, budget).Size())
	}
	return allowance
}

// suppress holds batch to the threshold's budget by the configured means, and to a lower allowance by quota.
func suppress(in policy.Input, budget, allowance float64, throttled map[types.UID]bool) (settings []setting.Setting) {
	if in.Layout.Kubepods == "" {
		return nil
	}
	if byCPUSet(in) {
		settings = confine(in, batchCPUs(in.Topology, in.Rules.Pools, budget), fmt.Sprintf("batch may use %.2f cores", budget))
		if allowance >= budget {
			allowance = float64(in.Rules.CPUs.Size())
		}
	}
	return append(settings, throttle(in, allowance, throttled)...)
}

// batchCPUs takes whole cores, from each NUMA node in turn. Those of LSR pods and parts of cores come last.
// A larger budget only ever adds CPUs, so batch does not wander through the services' caches.
func batchCPUs(machine *topology.Topology, pools hooks.Pools, budget float64) cpuset.CPUSet {
	type core struct {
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
	slices.SortStableFunc(cores, func(a, b core) int { return (a.rank-b.rank)<<16 + a.turn - b.turn })
	var order []int
	for _, c := range cores {
		order = append(order, c.cpus.List()...)
	}
	if len(order) == 0 {
		return cpuset.New()
	}
	return cpuset.New(order[:min(max(int(math.Ceil(budget)), cores[0].cpus.Size()), len(order))]...)
}

func confine(in policy.Input, allowed cpuset.CPUSet, reason string) (settings []setting.Setting) {
	if allowed.IsEmpty() || allowed.Equals(in.Rules.Pools.Batch) {
		return nil
	}
	set := func(p cgroup.Path, cpus cpuset.CPUSet, native string) {
		settings = append(settings, setting.Setting{
			Key: setting.Key{Control: setting.CPUs, Cgroup: p}, Value: cpus.String(), Native: native,
			Feature: featureSuppression, Reason: reason, Frequent: true,
		})
	}
	for _, pod := range in.Running() {
		if !isBatch(pod) {
			continue
		}
		// A pod that was given a NUMA node stays on it.
		own, _ := hooks.CPUsOf(&in.Rules, pod.Facts)
		cpus := own.Intersection(allowed)
		if cpus.IsEmpty() {
			cpus = batchCPUs(in.Topology, hooks.Pools{Batch: own, Shared: in.Rules.Pools.Shared}, 0)
		}
		for _, leaf := range pod.Leaves() {
			set(leaf, cpus, in.Rules.CPUs.String())
		}
	}
	for _, app := range in.RunningApps() {
		if app.QoS == extension.QoSBE {
			set(app.Cgroup, allowed, "")
		}
	}
	return settings
}

// unit is a cgroup that takes a part of the allowance.
type unit struct {
	cgroup cgroup.Path
	cores  float64
	// pod is nil for besteffort and for a host application.
	pod *inventory.Pod
}

func takesQuota(pod *inventory.Pod) bool { return isBatch(pod) && !pod.Facts.Unmanaged }

// unitsOf returns besteffort as one unit, so that the kernel shares it out, unless something else lives in it.
func unitsOf(in policy.Input) (units []unit) {
	home := in.Layout.Class(corev1.PodQOSBestEffort)
	whole := !slices.ContainsFunc(in.Running(), func(pod *inventory.Pod) bool { return !takesQuota(pod) && home.Contains(pod.Cgroup) }) &&
		!slices.ContainsFunc(in.RunningApps(), func(app inventory.HostApp) bool { return app.QoS != extension.QoSBE && home.Contains(app.Cgroup) })
	if whole {
		units = append(units, unit{cgroup: home})
		if in.Sample != nil && in.Sample.BestEffort.CPU != nil {
			units[0].cores = in.Sample.BestEffort.CPU.Cores
		}
	}
	for _, pod := range in.Running() {
		if takesQuota(pod) && (!whole || !home.Contains(pod.Cgroup)) {
			units = append(units, unit{cgroup: pod.Cgroup, pod: pod})
			if in.Sample != nil {
				units[len(units)-1].cores = coresOf(in.Sample, pod.Facts.UID)
			}
		}
	}
	for _, app := range in.RunningApps() {
		if app.QoS == extension.QoSBE && (!whole || !home.Contains(app.Cgroup)) {
			units = append(units, unit{cgroup: app.Cgroup})
			if in.Sample != nil && appUsage(in.Sample, app.Name).CPU != nil {
				units[len(units)-1].cores = appUsage(in.Sample, app.Name).CPU.Cores
			}
		}
	}
	return units
}

// shareOut divides cores fairly: a unit that uses less than an even share gets that and room to grow, and the rest split what is left.
func shareOut(cores float64, units []unit) map[cgroup.Path]float64 {
	shares := map[cgroup.Path]float64{}
	slices.SortStableFunc(units, func(a, b unit) int { return int(math.Round((a.cores - b.cores) * 1000)) })
	for i, u := range units {
		share := cores / float64(len(units)-i)
		if i < len(units)-1 {
			share = min(share, u.cores*1.5+throttledCores)
		}
		shares[u.cgroup], cores = share, cores-share
	}
	return shares
}

func throttle(in policy.Input, allowance float64, throttled map[types.UID]bool) (settings []setting.Setting) {
	set := func(p cgroup.Path, quota int64, native, reason string) {
		settings = append(settings, setting.Setting{
			Key: setting.Key{Control: setting.CPUQuota, Cgroup: p}, Value: setting.Number(quota), Native: native,
			Feature: featureSuppression, Reason: reason, Frequent: true,
		})
	}
	quotaOf := func(cores float64) int64 { return max(int64(math.Round(cores*100)), 1) * quotaStep }
	reason := fmt.Sprintf("batch may use %.2f cores", allowance)

	var shares map[cgroup.Path]float64
	if allowance < float64(in.Rules.CPUs.Size()) {
		units := unitsOf(in)
		shares = shareOut(allowance, units)
		for _, u := range units {
			if u.cgroup == in.Layout.Class(corev1.PodQOSBestEffort) {
				set(u.cgroup, quotaOf(shares[u.cgroup]), setting.Max, reason)
			} else if u.pod == nil {
				set(u.cgroup, quotaOf(shares[u.cgroup]), "", reason)
			}
		}
	}
	for _, pod := range in.Running() {
		if !takesQuota(pod) {
			continue
		}
		own := pod.Facts.Total.Kubernetes().Quota
		if ruled := hooks.ForPod(&in.Rules, pod.Facts).Resources.CPU.Quota; ruled != nil {
			own = *ruled
		}
		hold := func(cores float64, reason string) bool {
			quota := quotaOf(cores)
			if in.Rules.BatchQuotaOnPods {
				quota = max(quota, largestNativeQuota(in, pod))
			}
			if own >= 0 && quota >= own {
				return false
			}
			own = quota
			set(pod.Cgroup, quota, setting.Limit(pod.Facts.Total.Kubernetes().Quota), reason)
			return true
		}
		above, nested := shares[pod.Cgroup.Parent()]
		if cores, ok := shares[pod.Cgroup]; ok {
			hold(cores, reason)
		} else if nested && in.Rules.BatchQuotaOnPods && own > 0 {
			hold(above, reason) // on cgroup v1 a pod's own quota has to fit under besteffort's
		}
		if throttled[pod.Facts.UID] && pod.DeletionTimestamp == nil && (!nested || above >= throttledCores) &&
			hold(throttledCores, "is suspected or known to slow a service") {
			settings[len(settings)-1].Transient = true // nobody would end its trial
		}
	}
	return settings
}

// largestNativeQuota is the least that cgroup v1 accepts for a pod with a container that the kubelet limits.
func largestNativeQuota(in policy.Input, pod *inventory.Pod) (largest int64) {
	for name, demand := range pod.Facts.Containers {
		largest = max(largest, demand.Kubernetes().Quota)
		if ruled := hooks.ForContainer(&in.Rules, pod.Facts, name).Resources.CPU.Quota; ruled != nil {
			largest = max(largest, *ruled)
		}
	}
	return largest
}
