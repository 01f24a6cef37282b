package hooks

import (
	"fmt"
	"strconv"

	"github.com/containerd/cgroups/v3/cgroup2"
)

// setLentResources turns lent resources into cgroup values. Those are the batch and mid extended resources, such as
// kubernetes.io/batch-cpu, which the kubelet does not enforce.
func setLentResources(result *Result, requirements Requirements) {
	if request := requirements.Request.MilliCPU; request != requirements.NativeRequest.MilliCPU {
		result.setShares(sharesOf(request), Cause{RuleLent, fmt.Sprintf("requests %dm of lent CPU", request)})
	}
	if limit := requirements.Limit.MilliCPU; limit != requirements.NativeLimit.MilliCPU {
		result.setQuota(quotaOf(limit), Cause{RuleLent, fmt.Sprintf("is limited to %dm of lent CPU", limit)})
	}
	if limit := requirements.Limit.Memory; limit != requirements.NativeLimit.Memory {
		result.setMemoryLimit(limit, Cause{RuleLent, fmt.Sprintf("is limited to %d bytes of lent memory", limit)})
	}
}

// setPodLentLimits sets the pod's limits and leaves its weight alone. From 1.36 the kubelet
// reports the weight of a pod's cgroup as a request for cpu, which the scheduler counts.
func setPodLentLimits(result *Result, pod *Pod) {
	requirements := pod.Total
	requirements.Request = requirements.NativeRequest
	setLentResources(result, requirements)
}

// extractLent removes the values that stand for lent resources from a container's result, and returns them.
//
// A runtime reports the shares, quota and memory limit that it was given, and the kubelet puts them in
// the pod's status as cpu and memory. There they count against the node and against ResourceQuotas.
func extractLent(result *Result, requirements Requirements) Result {
	lent, cpu := Unchanged(), result.Resources.CPU
	if cpu.Shares != nil {
		lent.setShares(*cpu.Shares, result.Causes[FieldShares])
		cpu.Shares, result.Causes[FieldShares] = nil, Cause{}
	}
	if cpu.Quota != nil && requirements.NativeLimit.MilliCPU == 0 {
		lent.setQuota(*cpu.Quota, result.Causes[FieldQuota])
		cpu.Quota, result.Causes[FieldQuota] = nil, Cause{}
	}
	if memory := result.Resources.Memory; memory.Limit != nil {
		lent.setMemoryLimit(*memory.Limit, result.Causes[FieldMemoryLimit])
		memory.Limit, result.Causes[FieldMemoryLimit] = nil, Cause{}
	}
	return lent
}

// unifiedFiles states lent values as cgroup v2 files, which the kubelet does not read back.
func unifiedFiles(lent Result, period int64) map[string]string {
	files := map[string]string{}
	if shares := lent.Resources.CPU.Shares; shares != nil {
		files["cpu.weight"] = strconv.FormatUint(cgroup2.ConvertCPUSharesToCgroupV2Value(*shares), 10)
	}
	if quota := lent.Resources.CPU.Quota; quota != nil && *quota != Unlimited {
		files["cpu.max"] = fmt.Sprintf("%d %d", QuotaFor(*quota, period), period)
	}
	if limit := lent.Resources.Memory.Limit; limit != nil {
		files["memory.max"] = strconv.FormatInt(*limit, 10)
	}
	return files
}
