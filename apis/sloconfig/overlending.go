package sloconfig

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
)

// usualCPUReclaimPercent is the most CPU that is lent without a warning.
const usualCPUReclaimPercent = 200

// Overlending names the thresholds by which a node lends what it cannot give.
func (c *Config) Overlending(node *metav1.ObjectMeta) []string {
	colocation, _ := c.Colocation(node) // the overcommit controller reports a bad override
	return overlending(colocation, c.threshold.forNode(node.Labels))
}

// overlendingWarnings is Overlending for the cluster and for each override. An override is
// paired with the other key's override of the same selector, or else with the cluster's settings.
func (c *Config) overlendingWarnings() []string {
	if !isTrue(c.colocation.cluster.Enable) {
		return nil
	}
	warnings := overlending(c.colocation.cluster.withDefaults(), c.threshold.cluster)
	for _, o := range c.colocation.overrides {
		warnings = append(warnings, overlending(o.settings.withDefaults(), c.threshold.forSelector(o.selector))...)
	}
	for _, o := range c.threshold.overrides {
		warnings = append(warnings, overlending(c.colocation.forSelector(o.selector).withDefaults(), o.settings)...)
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}

func overlending(colocation ColocationStrategy, written slo.ResourceThresholdStrategy) (warnings []string) {
	if !*colocation.Enable {
		return nil
	}
	warn := func(format string, args ...any) {
		warnings = append(warnings, KeyColocation+": "+fmt.Sprintf(format, args...))
	}
	cpu, memory := *colocation.CPUReclaimThresholdPercent, *colocation.MemoryReclaimThresholdPercent
	threshold := protect(colocation, written)
	evicts := isTrue(threshold.Enable)

	if evictAt := *threshold.MemoryEvictThresholdPercent; memory > 100 {
		warn("memoryReclaimThresholdPercent is %d, so a node lends memory that it does not have; the default is 65", memory)
	} else if evicts && memory > evictAt {
		warn("memoryReclaimThresholdPercent is %d and memoryEvictThresholdPercent is %d, so batch is evicted for using what it was lent; "+
			"keep the first below the second", memory, evictAt)
	}
	if evictAt := threshold.CPUEvictThresholdPercent; cpu > usualCPUReclaimPercent {
		warn("cpuReclaimThresholdPercent is %d, so busy batch pods get less than half of the CPU that they were lent; the default is 60", cpu)
	} else if evicts && evictAt != nil && threshold.EvictEnabledPriorityThreshold != nil && cpu > *evictAt {
		warn("cpuReclaimThresholdPercent is %d and cpuEvictThresholdPercent is %d, so batch is evicted for using what it was lent; "+
			"keep the first below the second", cpu, *evictAt)
	}
	return warnings
}
