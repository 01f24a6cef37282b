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
	// A point of oom_score_adj weighs as a thousandth of the node's memory.
	batchOOMScore, serviceOOMScore, oomScoreStep = 1000, 400, 25
)

// OOMOrder has the kernel kill batch work before services (pods that are not batch), and low priorities before high.
//
// Without the memory.priority of Anolis (Alibaba's Linux), it caps oom_score_adj. The kubelet gives a Burstable pod
// with a small request 999, so once any pod has a priority, every service is brought under every batch pod.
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
		priority, ordered := priorities[pod.Cgroup]
		set := func(key setting.Key, value int64) {
			d.add(setting.Setting{Key: key, Value: setting.Number(value), Feature: featureOOMOrder,
				Reason: fmt.Sprintf("is %s with OOM priority %d", pod.Info.QoS, priority)})
		}
		switch {
		case in.Kernel.OOMPriority && ordered:
			set(setting.Key{Control: setting.MemoryFile, Cgroup: pod.Cgroup, Item: "use_priority_oom"}, 1)
			set(setting.Key{Control: setting.MemoryFile, Cgroup: pod.Cgroup, Item: "priority"}, priority)
		case !in.Kernel.OOMPriority && pod.Info.KubernetesQoS != corev1.PodQOSGuaranteed: // those are at -997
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
