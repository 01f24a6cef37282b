package policy

import (
	"headroom.dev/headroom/hooks"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// Resources applies package hooks' results by writing to cgroups. That covers pod cgroups, which no runtime hook
// reaches, and containers that started without a hook or have been overwritten since.
func Resources(in Input) (d Decision) {
	node := &in.NodeInfo
	allSets := defaultCPUSets{node.CPUs.String(), node.MemoryNodes.String()}
	for _, pod := range in.Pods {
		for _, problem := range pod.Info.Problems {
			d.warn(pod, problem)
		}
		if err := node.Pools.Rejected[pod.Info.UID]; err != nil {
			d.Warnings = append(d.Warnings, Warning{Pod: pod.Pod, Reason: "AllocationRefused", Message: err.Error()})
		}
		if pod.Cgroup != "" {
			d.add(podResources(in, pod, allSets)...)
		}
	}
	if node.KubeletOwnsCPUs {
		d.Conditions = append(d.Conditions, sample.Condition{
			Type: string(hooks.RuleCPUSet), Reason: "KubeletStaticPolicy",
			Message: "the kubelet's static CPU manager owns the containers' cpusets, so the koordlet writes none",
		})
	}
	return d
}

// defaultCPUSets is the cpuset that Kubernetes gives a container: all CPUs and all NUMA nodes.
type defaultCPUSets struct{ cpus, mems string }

func podResources(in Input, pod *inventory.Pod, allSets defaultCPUSets) (settings []setting.Setting) {
	node, info := &in.NodeInfo, pod.Info
	ofSandbox, fromHooks, quotaSet := hooks.ForContainer(node, info, ""), map[string]hooks.Result{}, false
	for name, requirements := range info.Containers {
		fromHooks[name] = hooks.ForContainer(node, info, name)
		quotaSet = quotaSet || (requirements.NativeLimit.MilliCPU > 0 && fromHooks[name].Resources.CPU.Quota != nil)
	}

	// The runtime and systemd each remember what a hook once gave a container, and write it again at an update or a
	// reload. So a value that has ever been set is kept afterwards at what Kubernetes would give. A JournalOnly setting
	// (one that is recorded on disk and not written to the kernel) remembers across restarts that it has been set.
	everSet := func(control setting.Control, setNow bool) bool {
		mark := setting.Key{Control: setting.JournalOnly, Cgroup: pod.Cgroup, Item: string(control)}
		if !setNow && (!in.Applied(mark) || !in.Synced) {
			return false
		}
		settings = append(settings, setting.Setting{Key: mark, Value: setting.Yes})
		return true
	}
	keepDefault := func(control setting.Control, feature hooks.Rule, kubeletValue string, cgroups ...cgroup.Path) {
		for _, p := range cgroups {
			settings = append(settings, setting.Setting{
				Key: setting.Key{Control: control, Cgroup: p}, Value: kubeletValue, RestoreTo: kubeletValue,
				Feature: setting.Feature(feature), Reason: "is back to what Kubernetes gave it",
			})
		}
	}
	if !node.KubeletOwnsCPUs && everSet(setting.CPUs, ofSandbox.Resources.CPU.Cpus != "") {
		keepDefault(setting.CPUs, hooks.RuleCPUSet, allSets.cpus, pod.LeafCgroups()...)
	}
	if !node.KubeletOwnsCPUs && !node.KubeletOwnsMemory && everSet(setting.Mems, ofSandbox.Resources.CPU.Mems != "") {
		keepDefault(setting.Mems, hooks.RuleCPUSet, allSets.mems, pod.LeafCgroups()...)
	}
	if everSet(setting.CPUQuota, quotaSet) && hooks.KubeletQuotaAdjustable(node, info) && !info.Unmanaged {
		for _, container := range pod.Containers {
			if requirements := info.Containers[container.Name]; requirements.NativeLimit.MilliCPU > 0 {
				keepDefault(setting.CPUQuota, hooks.RuleNormalization,
					setting.Limit(requirements.KubeletValues().Quota), container.Cgroup)
			}
		}
	}

	values := func(p cgroup.Path, result hooks.Result, requirements hooks.Requirements) {
		settings = append(settings, settingsOf(p, result, requirements.KubeletValues(), node, allSets)...)
	}
	values(pod.Cgroup, hooks.ForPod(node, info), info.Total)
	for _, container := range pod.Containers {
		result, inSpec := fromHooks[container.Name]
		if !inSpec {
			result = ofSandbox
		}
		values(container.Cgroup, result, info.Containers[container.Name])
	}
	for _, other := range pod.OtherCgroups {
		values(other, ofSandbox, hooks.Requirements{})
	}
	return settings
}

// ContainerSettings returns the settings for hooks.ForStart's result, which has no CPU set.
func ContainerSettings(node *hooks.Node, p cgroup.Path, result hooks.Result) []setting.Setting {
	return settingsOf(p, result, hooks.Requirements{}.KubeletValues(), node, defaultCPUSets{})
}

func settingsOf(
	p cgroup.Path, result hooks.Result, kubeletValue hooks.Values, node *hooks.Node, allSets defaultCPUSets,
) (settings []setting.Setting) {
	add := func(control setting.Control, field hooks.Field, value, kubeletValue string) {
		cause := result.Causes[field]
		settings = append(settings, setting.Setting{
			Key: setting.Key{Control: control, Cgroup: p}, Value: value, RestoreTo: kubeletValue,
			Feature: setting.Feature(cause.Rule), Reason: cause.Reason,
		})
	}
	cpu := result.Resources.CPU
	if cpu.Shares != nil {
		add(setting.CPUShares, hooks.FieldShares, setting.Number(*cpu.Shares), setting.Number(kubeletValue.Shares))
	}
	if cpu.Quota != nil {
		if node.KubeletSetsNoQuota {
			kubeletValue.Quota = hooks.Unlimited
		}
		add(setting.CPUQuota, hooks.FieldQuota, setting.Limit(*cpu.Quota), setting.Limit(kubeletValue.Quota))
	}
	if cpu.Cpus != "" {
		add(setting.CPUs, hooks.FieldCPUs, cpu.Cpus, allSets.cpus)
	}
	if cpu.Mems != "" {
		add(setting.Mems, hooks.FieldMems, cpu.Mems, allSets.mems)
	}
	if limit := result.Resources.Memory.Limit; limit != nil {
		add(setting.MemoryLimit, hooks.FieldMemoryLimit, setting.Limit(*limit), setting.Limit(kubeletValue.MemoryLimit))
	}
	return settings
}
