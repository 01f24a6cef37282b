package recommend

import (
	"fmt"
	"maps"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	analysis "headroom.dev/headroom/apis/analysis/v1alpha1"
	"headroom.dev/headroom/internal/limitrange"
	"headroom.dev/headroom/internal/podspec"
	"headroom.dev/headroom/internal/quotascope"
)

// autoscalerOf names a HorizontalPodAutoscaler that measures a container's use of a resource against its request, or returns "".
// A lower request would have it add replicas.
func (s *subject) autoscalerOf(container string, name corev1.ResourceName) string {
	measures := func(metric autoscalingv2.MetricSpec) bool {
		if m := metric.ContainerResource; m != nil {
			return m.Container == container && m.Name == name && m.Target.AverageUtilization != nil
		}
		return metric.Resource != nil && metric.Resource.Name == name && metric.Resource.Target.AverageUtilization != nil
	}
	for _, autoscaler := range s.surroundings.autoscalers {
		target := autoscaler.Spec.ScaleTargetRef
		scalesIt := s.workload != nil && target.Kind == s.workload.GetKind() && target.Name == s.workload.GetName()
		if scalesIt && slices.ContainsFunc(autoscaler.Spec.Metrics, measures) {
			return autoscaler.Name
		}
	}
	return ""
}

// raiseToMinimum raises a recommendation to what the LimitRanges demand of a container.
func raiseToMinimum(recommended *analysis.ContainerStatus, ranges []corev1.LimitRange) {
	for _, item := range limitrange.Items(ranges) {
		for _, list := range []corev1.ResourceList{recommended.Resources, recommended.Limits} {
			for name, amount := range list {
				if item.Type == corev1.LimitTypeContainer && amount.Cmp(item.Min[name]) < 0 {
					list[name] = item.Min[name]
				}
			}
		}
	}
}

// pods returns the workload's pod as the API server would default it, before and after the change.
func (c change) pods() (before, after *corev1.Pod) {
	before = &corev1.Pod{Spec: *c.template.Spec.DeepCopy()}
	after = before.DeepCopy()
	for container := range podspec.Containers(after) {
		if resources, changed := c.resources[container.Name]; changed {
			container.Resources = *resources.DeepCopy()
		}
	}
	limitrange.ApplyDefaults(c.surroundings.limitRanges, before)
	limitrange.ApplyDefaults(c.surroundings.limitRanges, after)
	return before, after
}

// refusal says why the API server would refuse the workload's new pods, or is empty. It adds their growth to grown if not.
func (c change) refusal(grown map[quotaEntry]resource.Quantity) string {
	before, after := c.pods()
	for container := range podspec.Containers(after) {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			limit, limited := container.Resources.Limits[name]
			if limited && limit.Cmp(container.Resources.Requests[name]) < 0 {
				return fmt.Sprintf("container %s would request more %s than a LimitRange's default limit", container.Name, name)
			}
		}
	}
	if violation := limitrange.Violation(c.surroundings.limitRanges, after); violation != "" {
		return "its pods would break " + violation
	}
	totals := map[quotaEntry]resource.Quantity{}
	for i := range c.surroundings.quotas {
		quota := &c.surroundings.quotas[i]
		was, next := quotascope.Usage(quota, before), quotascope.Usage(quota, after)
		for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
			growth := next[name].DeepCopy()
			growth.Sub(was[name])
			if growth.Sign() <= 0 {
				continue
			}
			entry := quotaEntry{quota.UID, name}
			growth.Mul(c.replicas)
			growth.Add(grown[entry])
			totals[entry] = growth.DeepCopy()
			growth.Add(quota.Status.Used[name])
			if growth.Cmp(quota.Spec.Hard[name]) > 0 {
				return fmt.Sprintf("its pods would exceed %s of ResourceQuota %s", name, quota.Name)
			}
		}
	}
	maps.Copy(grown, totals)
	return ""
}

// quotaEntry is one entry of a ResourceQuota's spec.hard.
type quotaEntry struct {
	quota types.UID
	name  corev1.ResourceName
}
