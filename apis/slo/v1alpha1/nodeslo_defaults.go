package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"headroom.dev/headroom/apis/internal/overlay"
)

// WithDefaults returns a copy of the spec laid over the defaults; a nil spec gives the defaults.
//
// In the result every strategy, class and control block is present, with its enable and each field
// that has a default. A block that is off still shows the values it would have if it were on.
func (s *NodeSLOSpec) WithDefaults() NodeSLOSpec {
	spec := NodeSLOSpec{
		ResourceUsedThresholdWithBE: &ResourceThresholdStrategy{
			Enable:                          new(false),
			CPUSuppressThresholdPercent:     new(int64(65)),
			CPUSuppressPolicy:               CPUSuppressByCPUSet,
			MemoryEvictThresholdPercent:     new(int64(70)),
			CPUEvictBEUsageThresholdPercent: new(int64(90)),
			CPUEvictTimeWindowSeconds:       new(int64(1)),
			CPUEvictPolicy:                  EvictByRealLimit,
			StopContainersWhenRefused:       new(false),
			Pressure: &PressureStrategy{
				Enable: new(false), CPUPercent: new(int64(10)), MemoryPercent: new(int64(5)), IOPercent: new(int64(2)),
				MinBudgetPercent: new(int64(2)),
			},
			Interference: &InterferenceStrategy{Enable: new(false), ThrottleSeconds: new(int64(60)), EvictAfter: new(int64(3))},
			ColdReclaim:  &ColdReclaimStrategy{Enable: new(false), MebibytesPerSecond: new(int64(16))},
		},
		ResourceQOSStrategy: &ResourceQOSStrategy{
			Policies:    &ResourceQOSPolicies{CPUPolicy: CPUQOSGroupIdentity, NetQOSPolicy: NetQOSTC},
			LSRClass:    classDefaults{groupIdentity: 2, coreExpeller: true, wmarkMinAdj: -25, cacheEnd: 100}.controls(),
			LSClass:     classDefaults{groupIdentity: 2, coreExpeller: true, wmarkMinAdj: -25, cacheEnd: 100}.controls(),
			BEClass:     classDefaults{groupIdentity: -1, wmarkMinAdj: 50, cacheEnd: 30}.controls(),
			SystemClass: classDefaults{cacheEnd: 100}.controls(),
			CgroupRoot:  classDefaults{cacheEnd: 100}.controls(),
		},
		CPUBurstStrategy: &CPUBurstStrategy{
			CPUBurstConfig: CPUBurstConfig{
				Policy:                     CPUBurstNone,
				CPUBurstPercent:            new(int64(1000)),
				CFSQuotaBurstPercent:       new(int64(300)),
				CFSQuotaBurstPeriodSeconds: new(int64(-1)),
			},
			SharePoolThresholdPercent: new(int64(50)),
		},
		SystemStrategy: &SystemStrategy{TotalNetworkBandwidth: new(resource.MustParse("0"))},
	}
	if s != nil && s.ResourceUsedThresholdWithBE != nil && s.ResourceUsedThresholdWithBE.Enable != nil {
		// Batch that is throttled for the services also yields the CPU to them.
		spec.ResourceQOSStrategy.BEClass.CPUQOS.Enable = new(*s.ResourceUsedThresholdWithBE.Enable)
	}
	overlay.Apply(&spec, s.DeepCopy())
	if t := spec.ResourceUsedThresholdWithBE; t.MemoryEvictLowerPercent == nil {
		t.MemoryEvictLowerPercent = new(max(*t.MemoryEvictThresholdPercent-2, 0))
	}
	return spec
}

// classDefaults is what differs between the classes' defaults.
// +kubebuilder:object:generate=false
type classDefaults struct {
	groupIdentity, wmarkMinAdj, cacheEnd int64
	coreExpeller                         bool
}

func (c classDefaults) controls() *ResourceQOS {
	return &ResourceQOS{
		CPUQOS: &CPUQOSCfg{
			Enable:        new(false),
			GroupIdentity: new(c.groupIdentity),
			SchedIdle:     new(int64(0)),
			CoreExpeller:  new(c.coreExpeller),
		},
		MemoryQOS: &MemoryQOSCfg{
			Enable: new(false),
			MemoryQOS: MemoryQOS{
				MinLimitPercent:   new(int64(0)),
				LowLimitPercent:   new(int64(0)),
				ThrottlingPercent: new(int64(0)),
				OomKillGroup:      new(int64(0)),
				WmarkRatio:        new(int64(95)),
				WmarkScalePermill: new(int64(20)),
				WmarkMinAdj:       new(c.wmarkMinAdj),
				PriorityEnable:    new(int64(0)),
				Priority:          new(int64(0)),
			},
		},
		BlkIOQOS: &BlkIOQOSCfg{Enable: new(false)},
		ResctrlQOS: &ResctrlQOSCfg{
			Enable:               new(false),
			CATRangeStartPercent: new(int64(0)),
			CATRangeEndPercent:   new(c.cacheEnd),
			MBAPercent:           new(int64(100)),
		},
		NetworkQOS: &NetworkQOSCfg{
			Enable:         new(false),
			IngressRequest: new(intstr.FromInt32(0)),
			IngressLimit:   new(intstr.FromInt32(100)),
			EgressRequest:  new(intstr.FromInt32(0)),
			EgressLimit:    new(intstr.FromInt32(100)),
		},
	}
}
