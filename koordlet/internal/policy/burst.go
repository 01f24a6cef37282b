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

// burstPod is a pod that has CPU limits, and is allowed to exceed them for short bursts.
type burstPod struct {
	*inventory.Pod
	config     slo.CPUBurstConfig
	podCgroup  limitedCgroup // its cgroup is "" if the pod as a whole has no limit
	containers []limitedCgroup
}

// limitedCgroup is a cgroup with a CFS quota. kubeletQuota is the one that the kubelet sets, and normalizedQuota is
// that scaled for the speed of the node's CPUs. Both are microseconds per CFS period.
type limitedCgroup struct {
	name, id                      string
	cgroup                        cgroup.Path
	normalizedQuota, kubeletQuota int64
}

// burstPods returns the pods whose policy includes the given kind of burst. It leaves out pods that ask for CPUs of
// their own (extension.QoSLSE and QoSLSR) and batch pods (QoSBE).
func burstPods(in Input, kind slo.CPUBurstPolicy, d *Decision) (pods []burstPod) {
	quota := func(result hooks.Result, requirements hooks.Requirements) (normalizedQuota, kubeletQuota int64) {
		kubeletQuota = requirements.KubeletValues().Quota
		if fromHooks := result.Resources.CPU.Quota; fromHooks != nil && kubeletQuota > 0 {
			return *fromHooks, kubeletQuota
		}
		return kubeletQuota, kubeletQuota
	}
	for _, pod := range in.RunningPods() {
		config, err := podqos.CPUBurst(pod.Annotations, in.SLO.CPUBurstStrategy.CPUBurstConfig)
		d.warn(pod, err)
		if config.Policy != kind && config.Policy != slo.CPUBurstAuto {
			continue
		}
		explicitQoS := extension.ExplicitQoS(pod.Pod)
		if explicitQoS == extension.QoSLSE || explicitQoS == extension.QoSLSR || pod.Info.QoS == extension.QoSBE ||
			pod.Info.Unmanaged || !hooks.KubeletQuotaAdjustable(&in.NodeInfo, pod.Info) {
			continue
		}
		b := burstPod{Pod: pod, config: config}
		if normalizedQuota, kubeletQuota := quota(hooks.ForPod(&in.NodeInfo, pod.Info), pod.Info.Total); normalizedQuota > 0 {
			b.podCgroup = limitedCgroup{cgroup: pod.Cgroup, normalizedQuota: normalizedQuota, kubeletQuota: kubeletQuota}
		}
		for _, c := range pod.Containers {
			result := hooks.ForContainer(&in.NodeInfo, pod.Info, c.Name)
			if normalizedQuota, kubeletQuota := quota(result, pod.Info.Containers[c.Name]); normalizedQuota > 0 {
				b.containers = append(b.containers, limitedCgroup{
					name: c.Name, id: c.ID, cgroup: c.Cgroup, normalizedQuota: normalizedQuota, kubeletQuota: kubeletQuota,
				})
			}
		}
		pods = append(pods, b)
	}
	return pods
}

// KernelBurst sets the kernel's CFS burst (cpu.max.burst), which lets a container spend quota that it left unused in
// earlier periods.
func KernelBurst(in Input) (d Decision) {
	for _, pod := range burstPods(in, slo.CPUBurstOnly, &d) {
		percent := *pod.config.CPUBurstPercent
		set := func(l limitedCgroup, burst int64) int64 {
			// The kernel refuses a burst above the quota, and so any quota under the burst,
			// whether we write that quota or the kubelet does.
			burst = min(burst, l.normalizedQuota, l.kubeletQuota)
			if burst > 0 {
				d.add(setting.Setting{
					Key:   setting.Key{Control: setting.CPUBurst, Cgroup: l.cgroup},
					Value: setting.Number(burst), RestoreTo: "0",
					Feature: featureBurst, Reason: fmt.Sprintf("may burst by %d%% of its limit, up to one quota", percent),
					Transient: true, // left behind by a stopped koordlet, it would block a resize downwards
				})
			}
			return burst
		}
		var sum int64
		for _, container := range pod.containers {
			sum += set(container, container.normalizedQuota*min(percent, 100)/100)
		}
		set(pod.podCgroup, sum)
	}
	return d
}
