package policy

import (
	"headroom.dev/headroom/hooks"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// Resources is the third delivery of the rules in hooks: it sets the cgroups of pods, which no hook
// reaches, and those of containers that started without a hook or have been overwritten since.
func Resources(in Input) (d Decision) {
	node := &in.Rules
	whole := wholeNode{node.CPUs.String(), node.MemoryNodes.String()}
	for _, pod := range in.Pods {
		for _, problem := range pod.Facts.Problems {
			d.warn(pod, problem)
		}
		if err := node.Pools.Refused[pod.Facts.UID]; err != nil {
			d.Warnings = append(d.Warnings, Warning{Pod: pod.Pod, Reason: "AllocationRefused", Message: err.Error()})
		}
		if pod.Cgroup != "" {
			d.add(podResources(in, pod, whole)...)
		}
	}
	if node.KubeletOwnsCPUs {
		d.Conditions = append(d.Conditions, sample.Capability{
			Type: string(hooks.RuleCPUSet), Reason: "KubeletStaticPolicy",
			Message: "the kubelet's static CPU manager owns the containers' cpusets, so the koordlet writes none",
		})
	}
	return d
}

// wholeNode is the cpuset that Kubernetes gives a container.
type wholeNode struct{ cpus, mems string }

func podResources(in Input, pod *inventory.Pod, whole wholeNode) (settings []setting.Setting) {
	node, facts := &in.Rules, pod.Facts
	shared, ruled, quotaSet := hooks.ForContainer(node, facts, ""), map[string]hooks.Result{}, false
	for name, demand := range facts.Containers {
		ruled[name] = hooks.ForContainer(node, facts, name)
		quotaSet = quotaSet || (demand.NativeLimit.MilliCPU > 0 && ruled[name].Resources.CPU.Quota != nil)
	}

	// The runtime and systemd each keep what a hook once gave a container, and write it again at
	// an update or a reload. So a value that has ever been set is held at Kubernetes' own afterwards.
	everSet := func(control setting.Control, setNow bool) bool {
		mark := setting.Key{Control: setting.Mark, Cgroup: pod.Cgroup, Item: string(control)}
		if !setNow && (!in.Holds(mark) || !in.Complete) {
			return false
		}
		settings = append(settings, setting.Setting{Key: mark, Value: setting.Yes})
		return true
	}
	hold := func(control setting.Control, feature hooks.Rule, native string, cgroups ...cgroup.Path) {
		for _, p := range cgroups {
			settings = append(settings, setting.Setting{
				Key: setting.Key{Control: control, Cgroup: p}, Value: native, Native: native,
				Feature: setting.Feature(feature), Reason: "is back to what Kubernetes gave it",
			})
		}
	}
	if !node.KubeletOwnsCPUs && everSet(setting.CPUs, shared.Resources.CPU.Cpus != "") {
		hold(setting.CPUs, hooks.RuleCPUSet, whole.cpus, pod.Leaves()...)
	}
	if !node.KubeletOwnsCPUs && !node.KubeletOwnsMemory && everSet(setting.Mems, shared.Resources.CPU.Mems != "") {
		hold(setting.Mems, hooks.RuleCPUSet, whole.mems, pod.Leaves()...)
	}
	if everSet(setting.CPUQuota, quotaSet) && hooks.KubeletQuotaHolds(node, facts) && !facts.Unmanaged {
		for _, container := range pod.Containers {
			if demand := facts.Containers[container.Name]; demand.NativeLimit.MilliCPU > 0 {
				hold(setting.CPUQuota, hooks.RuleNormalization, setting.Limit(demand.Kubernetes().Quota), container.Cgroup)
			}
		}
	}

	values := func(p cgroup.Path, result hooks.Result, demand hooks.Demand) {
		settings = append(settings, settingsOf(p, result, demand.Kubernetes(), node, whole)...)
	}
	values(pod.Cgroup, hooks.ForPod(node, facts), facts.Total)
	for _, container := range pod.Containers {
		result, inSpec := ruled[container.Name]
		if !inSpec {
			result = shared
		}
		values(container.Cgroup, result, facts.Containers[container.Name])
	}
	for _, other := range pod.Others {
		values(other, shared, hooks.Demand{})
	}
	return settings
}

// ContainerSettings returns the settings for hooks.ForStart's result, which has no CPU set.
func ContainerSettings(node *hooks.Node, p cgroup.Path, result hooks.Result) []setting.Setting {
	return settingsOf(p, result, hooks.Demand{}.Kubernetes(), node, wholeNode{})
}

func settingsOf(p cgroup.Path, result hooks.Result, native hooks.Values, node *hooks.Node, whole wholeNode) (settings []setting.Setting) {
	add := func(control setting.Control, field hooks.Field, value, native string) {
		cause := result.Causes[field]
		settings = append(settings, setting.Setting{
			Key: setting.Key{Control: control, Cgroup: p}, Value: value, Native: native,
			Feature: setting.Feature(cause.Rule), Reason: cause.Reason,
		})
	}
	cpu := result.Resources.CPU
	if cpu.Shares != nil {
		add(setting.CPUShares, hooks.FieldShares, setting.Number(*cpu.Shares), setting.Number(native.Shares))
	}
	if cpu.Quota != nil {
		if node.KubeletSetsNoQuota {
			native.Quota = hooks.Unlimited
		}
		add(setting.CPUQuota, hooks.FieldQuota, setting.Limit(*cpu.Quota), setting.Limit(native.Quota))
	}
	if cpu.Cpus != "" {
		add(setting.CPUs, hooks.FieldCPUs, cpu.Cpus, whole.cpus)
	}
	if cpu.Mems != "" {
		add(setting.Mems, hooks.FieldMems, cpu.Mems, whole.mems)
	}
	if limit := result.Resources.Memory.Limit; limit != nil {
		add(setting.MemoryLimit, hooks.FieldMemoryLimit, setting.Limit(*limit), setting.Limit(native.MemoryLimit))
	}
	return settings
}
