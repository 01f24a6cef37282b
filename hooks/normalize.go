package hooks

import (
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"
)

// normalize makes a CPU limit buy the same work on every node.
func normalize(result *Result, node *Node, pod *Pod, demand Demand) {
	hundredths := int64(math.Round(node.NormalizationRatio * 100))
	if hundredths <= 0 || hundredths == 100 || demand.Limit.MilliCPU == 0 {
		return
	}
	if demand.NativeLimit.MilliCPU > 0 && !KubeletQuotaHolds(node, pod) {
		return
	}
	quota := max((quotaOf(demand.Limit.MilliCPU)*100+hundredths-1)/hundredths, minQuota)
	result.setQuota(quota, Cause{RuleNormalization,
		fmt.Sprintf("is limited to %dm on a node of ratio %.2f", demand.Limit.MilliCPU, node.NormalizationRatio)})
}

// normalizePod keeps room for each container's quota, scaled or not. On cgroup v1 a container
// with more than its pod fails to start, and it arrives unscaled while the koordlet is down.
func normalizePod(result *Result, node *Node, pod *Pod) {
	normalize(result, node, pod, pod.Total)
	if quota := result.Resources.CPU.Quota; quota != nil {
		for _, container := range pod.Containers {
			*quota = max(*quota, container.Kubernetes().Quota)
		}
	}
}

// KubeletQuotaHolds reports whether the pod's cpu limits are in force as quotas that may be
// adjusted. During a resize they are left to the kubelet: cgroup v1 would refuse its writes
// wherever ours had put a container above its pod.
func KubeletQuotaHolds(node *Node, pod *Pod) bool {
	pinned := node.KubeletOwnsCPUs && pod.KubernetesQoS == corev1.PodQOSGuaranteed && hasWholeCPUs(pod)
	return !node.KubeletSetsNoQuota && !pod.Resizing && !pinned
}

func hasWholeCPUs(pod *Pod) bool {
	for _, container := range pod.Containers {
		if request := container.NativeRequest.MilliCPU; request > 0 && request%1000 == 0 {
			return true
		}
	}
	return false
}
