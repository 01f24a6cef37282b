package policy

import (
	"fmt"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/apis/podqos"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/hooks"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

const featureBurst setting.Feature = "CPUBurst"

// burstable is a pod with CPU limits that it may run above.
type burstable struct {
	*inventory.Pod
	config     slo.CPUBurstConfig
	whole      limited // its cgroup is "" if the pod as a whole has no limit
	containers []limited
}

// limited is a cgroup with a CPU limit: base by the rules in hooks, and native by the kubelet.
type limited struct {
	name, id     string
	cgroup       cgroup.Path
	base, native int64
}

// burstables returns the pods whose policy includes the given kind of burst.
func burstables(in Input, kind slo.CPUBurstPolicy, d *Decision) (pods []burstable) {
	quota := func(result hooks.Result, demand hooks.Demand) (base, native int64) {
		native = demand.Kubernetes().Quota
		if ruled := result.Resources.CPU.Quota; ruled != nil && native > 0 {
			return *ruled, native
		}
		return native, native
	}
	for _, pod := range in.Running() {
		config, err := podqos.CPUBurst(pod.Annotations, in.SLO.CPUBurstStrategy.CPUBurstConfig)
		d.warn(pod, err)
		if config.Policy != kind && config.Policy != slo.CPUBurstAuto {
			continue
		}
		named := extension.ExplicitQoS(pod.Pod)
		if named == extension.QoSLSE || named == extension.QoSLSR || pod.Facts.QoS == extension.QoSBE ||
			pod.Facts.Unmanaged || !hooks.KubeletQuotaHolds(&in.Rules, pod.Facts) {
			continue
		}
		b := burstable{Pod: pod, config: config}
		if base, native := quota(hooks.ForPod(&in.Rules, pod.Facts), pod.Facts.Total); base > 0 {
			b.whole = limited{cgroup: pod.Cgroup, base: base, native: native}
		}
		for _, c := range pod.Containers {
			if base, native := quota(hooks.ForContainer(&in.Rules, pod.Facts, c.Name), pod.Facts.Containers[c.Name]); base > 0 {
				b.containers = append(b.containers, limited{name: c.Name, id: c.ID, cgroup: c.Cgroup, base: base, native: native})
			}
		}
		pods = append(pods, b)
	}
	return pods
}

// KernelBurst lets a container spend quota that it left unused in earlier periods.
func KernelBurst(in Input) (d Decision) {
	for _, pod := range burstables(in, slo.CPUBurstOnly, &d) {
		percent := *pod.config.CPUBurstPercent
		set := func(l limited, burst int64) int64 {
			// The kernel refuses a burst above the quota, and so any quota under the burst,
			// whether we write that quota or the kubelet does.
			burst = min(burst, l.base, l.native)
			if burst > 0 {
				d.add(setting.Setting{
					Key: setting.Key{Control: setting.CPUBurst, Cgroup: l.cgroup}, Value: setting.Number(burst), Native: "0",
					Feature: featureBurst, Reason: fmt.Sprintf("may burst by %d%% of its limit, up to one quota", percent),
					Transient: true, // it would block a resize downwards
				})
			}
			return burst
		}
		var sum int64
		for _, container := range pod.containers {
			sum += set(container, container.base*min(percent, 100)/100)
		}
		set(pod.whole, sum)
	}
	return d
}
