package policy

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/apis/podqos"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

const (
	featureOOMOrder setting.Feature = "OOMOrder"

	highestOOMPriority = 12 // the top of memory.priority's range
	// These are values of oom_score_adj, of which one point counts as much as using a thousandth of the node's memory.
	batchOOMScore, serviceOOMScore, oomScoreStep = 1000, 400, 25
)

// OOMOrder has the kernel's OOM killer take batch work (extension.QoSBE) before services (all other pods), and low OOM
// priorities before high. A pod's OOM priority is the priority field of its memory QoS settings.
//
// On kernels without the memory.priority of Anolis (Alibaba's Linux), it caps oom_score_adj. The kubelet gives 999 to a
// Burstable pod with a small request, so once any pod has an OOM priority, every service gets a lower value than every
// batch pod.
func OOMOrder(in Input) (d Decision) {
	priorities := map[cgroup.Path]int64{}
	for _, pod := range in.RunningPods() {
		// MemoryQoS reports a malformed annotation.
		config, _ := podqos.Memory(pod.Annotations, in.Class(pod.Info.QoS).MemoryQOS)
		if valueOf(config.PriorityEnable) == 1 {
			priorities[pod.Cgroup] = min(max(valueOf(config.Priority), 0), highestOOMPriority)
		}
	}
	if len(priorities) == 0 {
		return d
	}
	for _, pod := range in.RunningPods() {
		priority, hasPriority := priorities[pod.Cgroup]
		set := func(key setting.Key, value int64) {
			d.add(setting.Setting{Key: key, Value: setting.Number(value), Feature: featureOOMOrder,
				Reason: fmt.Sprintf("is %s with OOM priority %d", pod.Info.QoS, priority)})
		}
		switch {
		case in.Kernel.OOMPriority && hasPriority:
			set(setting.Key{Control: setting.MemoryFile, Cgroup: pod.Cgroup, Item: "use_priority_oom"}, 1)
			set(setting.Key{Control: setting.MemoryFile, Cgroup: pod.Cgroup, Item: "priority"}, priority)
		case !in.Kernel.OOMPriority && pod.Info.KubernetesQoS != corev1.PodQOSGuaranteed: // Guaranteed pods have -997
			score := int64(serviceOOMScore)
			if pod.Info.QoS == extension.QoSBE {
				score = batchOOMScore
			}
			for _, container := range pod.Containers {
				set(setting.Key{Control: setting.OOMScore, Cgroup: container.Cgroup}, score-priority*oomScoreStep)
			}
		}
	}
	return d
}
