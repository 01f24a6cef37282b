package sloconfig

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
)

// hostApplications is the settings of host-application-config.
type hostApplications struct {
	Applications []slo.HostApplicationSpec `json:"applications"`
}

// HostApplications returns the applications that run on a node, as they were written.
func (c *Config) HostApplications(nodeLabels map[string]string) []slo.HostApplicationSpec {
	return c.applications.forNode(nodeLabels).Applications
}

// NodeSLO returns the spec of a node's NodeSLO. An annotation that is bad is left out and reported.
func (c *Config) NodeSLO(node *metav1.ObjectMeta) (spec slo.NodeSLOSpec, errs field.ErrorList) {
	written := slo.NodeSLOSpec{
		ResourceUsedThresholdWithBE: new(c.thresholdFor(node)),
		CPUBurstStrategy:            new(c.burst.forNode(node.Labels)),
		SystemStrategy:              new(c.system.forNode(node.Labels)),
		HostApplications:            c.HostApplications(node.Labels),
	}
	spec = written.WithDefaults()
	// The defaults of every control of every class would bury the few that are on.
	spec.ResourceQOSStrategy = new(c.qos.forNode(node.Labels)).DeepCopy()

	for i := range spec.HostApplications {
		app := &spec.HostApplications[i]
		app.QoS, app.Priority = extension.ParseQoSClass(string(app.QoS)), app.PriorityClass()
	}
	if bandwidth, err := extension.ReadNetworkBandwidth(node.Annotations); err != nil {
		errs = append(errs, field.Invalid(field.NewPath("annotations"), field.OmitValueType{}, err.Error()))
	} else if bandwidth != nil {
		spec.SystemStrategy.TotalNetworkBandwidth = bandwidth
	}
	return spec, errs
}

func checkThreshold(c checker, written *slo.ResourceThresholdStrategy) {
	s := (&slo.NodeSLOSpec{ResourceUsedThresholdWithBE: written}).WithDefaults().ResourceUsedThresholdWithBE
	within(c, "cpuSuppressThresholdPercent", s.CPUSuppressThresholdPercent, 0, 100)
	within(c, "cpuSuppressMinPercent", s.CPUSuppressMinPercent, 0, 100)
	oneOf(c, "cpuSuppressPolicy", s.CPUSuppressPolicy, slo.CPUSuppressByCPUSet, slo.CPUSuppressByCFSQuota)

	within(c, "memoryEvictThresholdPercent", s.MemoryEvictThresholdPercent, 0, 100)
	within(c, "memoryEvictLowerPercent", written.MemoryEvictLowerPercent, 0, 100)
	below(c, "memoryEvictLowerPercent", written.MemoryEvictLowerPercent, "memoryEvictThresholdPercent", s.MemoryEvictThresholdPercent)

	const lower, upper = "cpuEvictBESatisfactionLowerPercent", "cpuEvictBESatisfactionUpperPercent"
	within(c, lower, s.CPUEvictBESatisfactionLowerPercent, 1, 60)
	within(c, upper, s.CPUEvictBESatisfactionUpperPercent, 1, 99)
	if l, u := s.CPUEvictBESatisfactionLowerPercent, s.CPUEvictBESatisfactionUpperPercent; l != nil && u != nil && *u < *l {
		c.invalid(upper, *u, "must be at least %s, which is %d", lower, *l)
	}
	needs(c, lower, s.CPUEvictBESatisfactionLowerPercent, upper, s.CPUEvictBESatisfactionUpperPercent)
	needs(c, upper, s.CPUEvictBESatisfactionUpperPercent, lower, s.CPUEvictBESatisfactionLowerPercent)
	within(c, "cpuEvictBEUsageThresholdPercent", s.CPUEvictBEUsageThresholdPercent, 0, 100)
	within(c, "cpuEvictTimeWindowSeconds", s.CPUEvictTimeWindowSeconds, 1, 3600)
	oneOf(c, "cpuEvictPolicy", s.CPUEvictPolicy, slo.EvictByRealLimit, slo.EvictByAllocatable)

	within(c, "cpuEvictThresholdPercent", s.CPUEvictThresholdPercent, 0, 100)
	within(c, "cpuEvictLowerPercent", s.CPUEvictLowerPercent, 0, 100)
	below(c, "cpuEvictLowerPercent", s.CPUEvictLowerPercent, "cpuEvictThresholdPercent", s.CPUEvictThresholdPercent)
	needs(c, "cpuEvictLowerPercent", s.CPUEvictLowerPercent, "cpuEvictThresholdPercent", s.CPUEvictThresholdPercent)

	byAllocatable := func(resource string, threshold, lower *int64) {
		thresholdName, lowerName := resource+"AllocatableEvictThresholdPercent", resource+"AllocatableEvictLowerPercent"
		within(c, thresholdName, threshold, 0, maxPercent)
		within(c, lowerName, lower, 0, maxPercent)
		below(c, lowerName, lower, thresholdName, threshold)
		needs(c, thresholdName, threshold, lowerName, lower)
		needs(c, lowerName, lower, thresholdName, threshold)
	}
	byAllocatable("cpu", s.CPUAllocatableEvictThresholdPercent, s.CPUAllocatableEvictLowerPercent)
	byAllocatable("memory", s.MemoryAllocatableEvictThresholdPercent, s.MemoryAllocatableEvictLowerPercent)
	within(c, "allocatableEvictPriorityThreshold", s.AllocatableEvictPriorityThreshold, -1_000_000_000, 7999)

	within(c, "pressure.cpuPercent", s.Pressure.CPUPercent, 1, 100)
	within(c, "pressure.memoryPercent", s.Pressure.MemoryPercent, 1, 100)
	within(c, "pressure.ioPercent", s.Pressure.IOPercent, 1, 100)
	within(c, "pressure.minBudgetPercent", s.Pressure.MinBudgetPercent, 0, 100)
	within(c, "interference.throttleSeconds", s.Interference.ThrottleSeconds, 5, 86400)
	within(c, "interference.evictAfter", s.Interference.EvictAfter, 0, 100)
	within(c, "coldReclaim.mebibytesPerSecond", s.ColdReclaim.MebibytesPerSecond, 1, 1024)
}

func checkBurst(c checker, s *slo.CPUBurstStrategy) {
	oneOf(c, "policy", s.Policy, slo.CPUBurstNone, slo.CPUBurstOnly, slo.CFSQuotaBurstOnly, slo.CPUBurstAuto)
	within(c, "cpuBurstPercent", s.CPUBurstPercent, 0, maxPercent)
	within(c, "cfsQuotaBurstPercent", s.CFSQuotaBurstPercent, 100, maxPercent)
	within(c, "cfsQuotaBurstPeriodSeconds", s.CFSQuotaBurstPeriodSeconds, -1, unbounded)
	within(c, "sharePoolThresholdPercent", s.SharePoolThresholdPercent, 0, 100)
}

func checkSystem(c checker, s *slo.SystemStrategy) {
	within(c, "minFreeKbytesFactor", s.MinFreeKbytesFactor, 1, 10000)
	within(c, "watermarkScaleFactor", s.WatermarkScaleFactor, 10, 400)
	within(c, "memcgReapBackGround", s.MemcgReapBackGround, 0, 1)
	within(c, "schedGroupIdentityEnabled", s.SchedGroupIdentityEnabled, 0, 1)
	within(c, "schedIdleSaverWmark", s.SchedIdleSaverWmark, 0, unbounded)
	within(c, "pageCacheLimitEnabled", s.PageCacheLimitEnabled, 0, 1)
	if bandwidth := s.TotalNetworkBandwidth; bandwidth != nil && bandwidth.Sign() < 0 {
		c.invalid("totalNetworkBandwidth", bandwidth.String(), "must not be negative")
	}
}

func checkApplications(c checker, s *hostApplications) {
	names := map[string]bool{}
	for i, app := range s.Applications {
		at := c.at.Child("applications").Index(i)
		c.add(app.Validate(at)...)
		if names[app.Name] {
			c.add(field.Duplicate(at.Child("name"), app.Name))
		}
		names[app.Name] = true
	}
}
