package profile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/podspec"
	"headroom.dev/headroom/internal/quotascope"
	"headroom.dev/headroom/manager/internal/quotas"
)

// quotaRefusal says why a ResourceQuota would refuse the changed pod for something that the change caused, or returns "".
// A profile moves a pod into the scopes BestEffort and PriorityClass, whose quotas may be full.
func quotaRefusal(quota *corev1.ResourceQuota, original, changed *corev1.Pod) string {
	after := quotascope.Usage(quota, changed)
	if after == nil {
		return ""
	}
	before, lent := quotascope.Usage(quota, original), quotas.HardLimits(quota)
	for _, name := range slices.Sorted(maps.Keys(quota.Status.Hard)) {
		if before == nil && lacksRequired(changed, name) {
			return fmt.Sprintf("ResourceQuota %s would require its %s", quota.Name, name)
		}
		usage, counted := after[name]
		// A pod waits for room under a cap on lent resources.
		isCap := slices.ContainsFunc(lent, func(limit *quotas.Limit) bool { return limit.Resource == name })
		if !counted || isCap || (before != nil && usage.Cmp(before[name]) <= 0) {
			continue
		}
		used, known := quota.Status.Used[name]
		total := used.DeepCopy()
		total.Add(usage)
		if !known || (!usage.IsZero() && total.Cmp(quota.Status.Hard[name]) > 0) {
			return fmt.Sprintf("ResourceQuota %s would count its %s, and has no room for that", quota.Name, name)
		}
	}
	return ""
}

// lacksRequired reports whether a quota on this name refuses the pod for a container that does not specify it.
func lacksRequired(pod *corev1.Pod, quotaName corev1.ResourceName) bool {
	bare, isLimit := strings.CutPrefix(strings.TrimPrefix(string(quotaName), "requests."), "limits.")
	name := corev1.ResourceName(bare)
	if (name != corev1.ResourceCPU && name != corev1.ResourceMemory) || resourcehelper.IsPodLevelResourcesSet(pod) {
		return false
	}
	for container := range podspec.Containers(pod) {
		list := container.Resources.Requests
		if isLimit {
			list = container.Resources.Limits
		}
		if _, specified := list[name]; !specified {
			return true
		}
	}
	return false
}

// readCharges leaves out the status that a new pod comes with, as the API server does.
func readCharges(pod *corev1.Pod) quotas.Pod {
	return quotas.ReadPod(&corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, extension.DesiredRequests(pod))
}

// neverFits says why a pod would wait for ever under a cap on lent resources, or returns "".
func neverFits(all []corev1.ResourceQuota, pod *corev1.Pod) string {
	charged := readCharges(pod)
	for _, claim := range quotas.NewLimits(all, nil).Claims(&charged) {
		if !claim.Fits(0) {
			return quotas.Exceeded{Claim: claim, Who: "on lent resources it"}.Error()
		}
	}
	return ""
}

// CapObstacle is for a converted pod that may not wait at all, and so not at the gate of a full cap on lent resources.
func CapObstacle(all []corev1.ResourceQuota, pod *corev1.Pod) *Obstacle {
	charged := readCharges(pod)
	for i := range all {
		for _, claim := range quotas.NewLimits(all[i:i+1], nil).Claims(&charged) {
			if used := extension.QuotaUnits(claim.Resource, all[i].Status.Used[claim.Resource]); !claim.Fits(used) {
				return Obstaclef("ResourceQuota", "%v", quotas.Exceeded{Claim: claim, Who: "on lent resources it", Used: used})
			}
		}
	}
	return nil
}
