package hooks

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
)

// lend turns batch and mid resources, which the kubelet only counts, into cgroup values.
func lend(result *Result, demand Demand) {
	if request := demand.Request.MilliCPU; request != demand.NativeRequest.MilliCPU {
		result.setShares(sharesOf(request), Cause{RuleLent, fmt.Sprintf("requests %dm of lent CPU", request)})
	}
	if limit := demand.Limit.MilliCPU; limit != demand.NativeLimit.MilliCPU {
		result.setQuota(quotaOf(limit), Cause{RuleLent, fmt.Sprintf("is limited to %dm of lent CPU", limit)})
	}
	if limit := demand.Limit.Memory; limit != demand.NativeLimit.Memory {
		result.setMemoryLimit(limit, Cause{RuleLent, fmt.Sprintf("is limited to %d bytes of lent memory", limit)})
	}
}

func leaveQuotaToPod(result *Result, node *Node, pod *Pod, demand Demand) {
	if node.BatchQuotaOnPods && pod.QoS == extension.QoSBE && demand.Limit.MilliCPU != demand.NativeLimit.MilliCPU {
		result.setQuota(Unlimited, Cause{RuleLent, "is limited by its pod's quota, which suppression moves"})
	}
}

func lendToPod(result *Result, pod *Pod) {
	demand := pod.Total
	if pod.KubernetesQoS != corev1.PodQOSBestEffort {
		// A native sidecar has put this pod among the services, where lent CPU must not weigh against theirs.
		demand.Request = demand.NativeRequest
	}
	lend(result, demand)
}
