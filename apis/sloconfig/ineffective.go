package sloconfig

import (
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
)

// ineffectiveSettings warns of settings that look like protection, and do nothing because another is missing.
func ineffectiveSettings(l *layers[slo.ResourceThresholdStrategy], lends bool) (warnings []string) {
	all := l.all()
	warn := func(ineffective bool, name, missing string) {
		warning := fmt.Sprintf("%s: %s has no effect without %s", KeyThreshold, name, missing)
		if ineffective && !slices.Contains(warnings, warning) {
			warnings = append(warnings, warning)
		}
	}
	// An enable that is written anywhere, even as false, is a choice: a staged rollout or a stop.
	forgotten := !lends && !slices.ContainsFunc(all, func(s slo.ResourceThresholdStrategy) bool { return s.Enable != nil })
	for _, s := range all {
		const enable, highest = `"enable": true in the strategy itself`, "allocatableEvictPriorityThreshold"
		warn(forgotten && s.Pressure != nil && isTrue(s.Pressure.Enable), "pressure.enable", enable)
		warn(forgotten && s.Interference != nil && isTrue(s.Interference.Enable), "interference.enable", enable)
		warn(forgotten && s.ColdReclaim != nil && isTrue(s.ColdReclaim.Enable), "coldReclaim.enable", enable)
		if !ptr.Deref(s.Enable, lends) {
			continue
		}
		warn(s.CPUEvictThresholdPercent != nil && s.EvictEnabledPriorityThreshold == nil, "cpuEvictThresholdPercent",
			"evictEnabledPriorityThreshold")
		if s.AllocatableEvictPriorityThreshold == nil {
			warn(s.CPUAllocatableEvictThresholdPercent != nil, "cpuAllocatableEvictThresholdPercent", highest)
			warn(s.MemoryAllocatableEvictThresholdPercent != nil, "memoryAllocatableEvictThresholdPercent", highest)
		}
	}
	return warnings
}
