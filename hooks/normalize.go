package hooks

import (
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"
)

// normalize divides a CPU limit by the node's normalization ratio, so that it is worth the same work on every node.
func normalize(result *Result, node *Node, pod *Pod, requirements Requirements) {
	hundredths := int64(math.Round(node.NormalizationRatio * 100))
	if hundredths <= 0 || hundredths == 100 || requirements.Limit.MilliCPU == 0 {
		return
	}
	if requirements.NativeLimit.MilliCPU > 0 && !KubeletQuotaAdjustable(node, pod) {
		return
	}
	quota := max((quotaOf(requirements.Limit.MilliCPU)*100+hundredths-1)/hundredths, minQuota)
	result.setQuota(quota, Cause{RuleNormalization,
		fmt.Sprintf("is limited to %dm on a node of ratio %.2f", requirements.Limit.MilliCPU, node.NormalizationRatio)})
}

// normalizePod keeps room for each container's quota, scaled or not. On cgroup v1 a container
// with more than its pod fails to start, and it arrives unscaled while the koordlet is down.
func normalizePod(result *Result, node *Node, pod *Pod) {
	normalize(result, node, pod, pod.Total)
	if quota := result.Resources.CPU.Quota; quota != nil {
		for _, container := range pod.Containers {
			*quota = max(*quota, container.KubeletValues().Quota)
		}
	}
}

// KubeletQuotaAdjustable reports whether the kubelet enforces the pod's CPU limits as CFS quotas, and those may be
// changed. During a resize they are left to the kubelet: cgroup v1 would refuse its writes wherever the koordlet had
// put a container's quota above its pod's.
func KubeletQuotaAdjustable(node *Node, pod *Pod) bool {
	hasKubeletCPUs := node.KubeletOwnsCPUs && pod.KubernetesQoS == corev1.PodQOSGuaranteed && hasWholeCPUs(pod)
	return !node.KubeletSetsNoQuota && !pod.Resizing && !hasKubeletCPUs
}

func hasWholeCPUs(pod *Pod) bool {
	for _, container := range pod.Containers {
		if request := container.NativeRequest.MilliCPU; request > 0 && request%1000 == 0 {
			return true
		}
	}
	return false
}
