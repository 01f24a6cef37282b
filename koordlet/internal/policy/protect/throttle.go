package protect

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/hooks"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

const (
	// throttledCores is what a suspect or an antagonist keeps.
	throttledCores = 0.05
	// quotaStep is a hundredth of a core, the kernel's smallest quota.
	quotaStep = hooks.Period / 100
	// busyCores is the use from which a cgroup takes part of the allowance. It is under the smallest quota.
	busyCores = 0.005
	// growth is the room that a cgroup keeps above its use. One that wants more than it gets is then not taken for content.
	growth = 1.2
	// leastRequest and appRequest stand for the millicores of a container and of a host application that request none.
	leastRequest, appRequest = 10, 1000
)

// unit is a batch container or host application. Quotas go there, and not on besteffort, which holds pods that
// are not batch, nor on a pod's cgroup, whose every change the kubelet writes to the pod's status.
type unit struct {
	cgroup  cgroup.Path
	request float64
	// used is in cores, and infinite if unknown.
	used float64
	// limit is its own, in cores, and native is its quota without Headroom, if known.
	limit  float64
	native string
	// suspect means that it keeps no more than this, as part of a pod that may slow a service. Zero is no such cap.
	suspect float64
	exiting bool
}

func (u unit) busy() bool { return u.used >= busyCores }

func (u unit) demand() float64 { return min(u.used*growth, u.limit, cmp.Or(u.suspect, u.limit)) }

func unitsOf(in policy.Input, outside Outside, throttled map[types.UID]bool) (units []unit) {
	for _, pod := range in.Running() {
		if isBatch(pod) && !pod.Facts.Unmanaged {
			units = append(units, podUnits(in, pod, throttled[pod.Facts.UID])...)
		}
	}
	var tasks int64
	for _, listed := range outside.Tasks {
		for _, task := range listed {
			tasks += task.RequestMilliCPU
		}
	}
	for _, app := range in.RunningApps() {
		if app.QoS != extension.QoSBE {
			continue
		}
		request := cmp.Or(extension.Native(app.Spec.Resources).MilliCPU, tasks, appRequest)
		u := unit{cgroup: app.Cgroup, request: float64(request), used: math.Inf(1), limit: math.Inf(1)}
		if in.Fresh() && appUsage(in.Sample, app.Name).CPU != nil {
			u.used = appUsage(in.Sample, app.Name).CPU.Cores
		}
		units = append(units, u)
	}
	return units
}

func podUnits(in policy.Input, pod *inventory.Pod, suspect bool) (units []unit) {
	var measured *sample.Pod
	if in.Fresh() {
		measured = in.Sample.Pod(pod.Facts.UID)
	}
	add := func(p cgroup.Path, demand hooks.Demand, limit float64, native string) {
		u := unit{
			cgroup: p, request: float64(max(demand.Request.MilliCPU, leastRequest)), used: math.Inf(1),
			limit: limit, native: native, exiting: pod.DeletionTimestamp != nil,
		}
		if measured != nil {
			u.used = measured.LeafCores[p]
		}
		units = append(units, u)
	}
	for _, container := range pod.Containers {
		demand := pod.Facts.Containers[container.Name]
		add(container.Cgroup, demand, limitOf(in, pod, container.Name), setting.Limit(kubeletQuota(in, demand)))
	}
	// These are the sandbox, which is idle, and containers that the status does not name, as while the API server is away.
	for _, other := range pod.Others {
		if measured == nil || measured.LeafCores[other] < busyCores {
			continue
		}
		// It could be any of them, and must not be given more than its own limit.
		least := math.Inf(1)
		for name := range pod.Facts.Containers {
			least = min(least, limitOf(in, pod, name))
		}
		add(other, pod.Facts.Total, least, "")
	}
	if suspect && pod.DeletionTimestamp == nil {
		for i := range units {
			units[i].suspect = throttledCores / float64(len(units))
		}
	}
	return units
}

// limitOf returns a container's own limit in cores, which is infinite if it has none.
func limitOf(in policy.Input, pod *inventory.Pod, name string) float64 {
	ruled := hooks.ForContainer(&in.Rules, pod.Facts, name).Resources.CPU.Quota
	if quota := ptr.Deref(ruled, kubeletQuota(in, pod.Facts.Containers[name])); quota > 0 {
		return float64(quota) / hooks.Period
	}
	return math.Inf(1)
}

func kubeletQuota(in policy.Input, demand hooks.Demand) int64 {
	if in.Rules.KubeletSetsNoQuota {
		return hooks.Unlimited
	}
	return demand.Kubernetes().Quota
}

// shareOut divides cores among the units in proportion to their requests, and gives what one leaves to the others.
// Weights cannot do that, since those of pods have to stay as the kubelet set them.
//
// A unit that uses less than its proportion may still take it at once. So the parts can add up to
// more than the whole, and the use can until the next sample.
func shareOut(cores float64, units []unit) map[cgroup.Path]float64 {
	busy := slices.DeleteFunc(slices.Clone(units), func(u unit) bool { return !u.busy() })
	slices.SortStableFunc(busy, func(a, b unit) int { return cmp.Compare(a.demand()/a.request, b.demand()/b.request) })
	var requested, growing float64
	for _, u := range busy {
		requested += u.request
	}

	parts := make(map[cgroup.Path]float64, len(units))
	left, waiting := cores, requested
	for _, u := range busy {
		parts[u.cgroup] = min(u.demand(), left*u.request/waiting)
		left, waiting = left-parts[u.cgroup], waiting-u.request
		if u.demand() == u.used*growth {
			growing += u.request
		}
	}
	for _, u := range units {
		switch {
		case !u.busy():
			// Rounded up to a power of two, so that a cgroup which does nothing is not written to every second.
			proportion := cores * u.request / (requested + u.request)
			parts[u.cgroup] = math.Exp2(math.Ceil(math.Log2(proportion)))
		case u.demand() == u.used*growth:
			parts[u.cgroup] = max(parts[u.cgroup]+left*u.request/growing, cores*u.request/requested)
		}
	}
	return parts
}

// throttle holds the units to an allowance. usable is the CPUs that they can run on, which need no quota.
func throttle(units []unit, allowance, usable float64) (settings []setting.Setting) {
	parts := shareOut(allowance, units)
	shared := fmt.Sprintf("batch may use %.2f cores", allowance)
	for _, u := range units {
		cores, reason := parts[u.cgroup], shared
		if u.exiting {
			cores = max(cores, floorPerExit)
		}
		if u.suspect > 0 && u.suspect <= cores {
			cores, reason = u.suspect, "is suspected or known to slow a service"
		}
		steps := max(math.Round(cores*100), 1)
		if steps/100 >= min(u.limit, usable) {
			continue
		}
		settings = append(settings, setting.Setting{
			Key: setting.Key{Control: setting.CPUQuota, Cgroup: u.cgroup}, Value: setting.Number(int64(steps) * quotaStep), Native: u.native,
			Feature: featureSuppression, Reason: reason, Frequent: true, Transient: true,
		})
	}
	return settings
}
