package policy

import (
	"fmt"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/hooks"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

const (
	// Each step multiplies a container's quota by one of these.
	raiseStep = 1.2
	lowerStep = 0.8
	// nearlyFullShare is the share of the NodeSLO's sharePoolThresholdPercent from which quotas are no longer raised.
	nearlyFullShare = 0.9
	// recoverBelowPercent is the usage, as a percentage of its limit, under which a container's quotaScale.overuse falls.
	recoverBelowPercent = 60
	// overuseCapFactor caps quotaScale.overuse at a multiple of the amount that ends a burst, so that it falls back to
	// zero in a bounded time.
	overuseCapFactor = 2

	// poolSmoothing is the time over which the load of the shared pool (the CPUs that no pod has exclusively) is
	// averaged.
	poolSmoothing = 5 * time.Second
)

// poolState is the shared CPU pool's load, relative to sharePoolThresholdPercent.
type poolState int

const (
	poolOverloaded poolState = iota // or unknown: lower the quotas
	poolNearlyFull                  // leave them as they are
	poolHasRoom
)

// quotaScale is how far one container's quota is raised.
type quotaScale struct {
	factor float64 // multiplies the quota; at least 1
	// overuse is how far and how long the container has run above its limit, less its time well under it. Its unit is
	// percent of the limit times seconds.
	overuse float64
	// handledThrottling is the throttling already acted on; containers are not read at every sample.
	handledThrottling *sample.Throttling
}

// quotaBurst is the policy's history: the pool's smoothed load, and each container's scale by container ID.
type quotaBurst struct {
	sampledAt time.Time
	load      float64 // share of the pool in use, from 0 to 1
	scales    map[string]quotaScale
}

// QuotaBurst raises the quota of a throttled container while the shared pool has room, and lowers the quota again when
// the pool has none.
func QuotaBurst() Policy {
	var state quotaBurst
	return func(in Input) (d Decision) {
		d, state = state.decide(in)
		return d
	}
}

func (q quotaBurst) decide(in Input) (d Decision, next quotaBurst) {
	pods := burstPods(in, slo.CFSQuotaBurstOnly, &Decision{})
	if len(pods) == 0 {
		return d, next
	}
	d.EverySample = true
	next = quotaBurst{sampledAt: q.sampledAt, load: q.load, scales: map[string]quotaScale{}}
	load, known := poolLoad(in)
	// The quotas move by one step for each new sample. While there is no fresh sample they move at every call, so that
	// raised quotas still fall back.
	advance, elapsed := !known, sample.Period
	switch {
	case known && q.sampledAt.IsZero():
		advance, next.sampledAt, next.load = true, in.Sample.At, load
	case known && in.Sample.At != q.sampledAt:
		advance, elapsed, next.sampledAt = true, min(in.Sample.At.Sub(q.sampledAt), poolSmoothing), in.Sample.At
		next.load += (load - q.load) * elapsed.Seconds() / poolSmoothing.Seconds()
	}
	pool := poolOverloaded
	if known {
		pool = poolStateAt(next.load, float64(*in.SLO.CPUBurstStrategy.SharePoolThresholdPercent)/100)
	}

	for _, pod := range pods {
		set := func(l limitedCgroup, extra int64) {
			d.add(setting.Setting{
				Key:   setting.Key{Control: setting.CPUQuota, Cgroup: l.cgroup},
				Value: setting.Number(l.normalizedQuota + extra), RestoreTo: setting.Number(l.kubeletQuota),
				Feature:   featureBurst,
				Reason:    fmt.Sprintf("was throttled while the shared pool was at %.0f%%", next.load*100),
				Transient: true, ChangesOften: true,
			})
		}
		var total int64
		for _, container := range pod.containers {
			scale, ok := q.scales[container.id]
			if !ok {
				scale.factor = 1
			}
			if advance {
				scale = scale.step(containerUsage(in.Sample, pod.Info.UID, container.id),
					container.normalizedQuota, pod.config, pool, elapsed)
			}
			next.scales[container.id] = scale
			if extra := int64(math.Round(float64(container.normalizedQuota) * (scale.factor - 1))); extra > 0 {
				set(container, extra)
				total += extra
			}
		}
		if total > 0 && pod.podCgroup.cgroup != "" {
			set(pod.podCgroup, total)
		}
	}
	return d, next
}

func poolStateAt(load, threshold float64) poolState {
	switch {
	case load >= threshold:
		return poolOverloaded
	case load >= nearlyFullShare*threshold:
		return poolNearlyFull
	default:
		return poolHasRoom
	}
}

func (scale quotaScale) step(
	usage sample.Usage, normalizedQuota int64, config slo.CPUBurstConfig, pool poolState, elapsed time.Duration,
) quotaScale {
	maxFactor := float64(max(*config.CFSQuotaBurstPercent, 100)) / 100
	exhausted := false
	if seconds := *config.CFSQuotaBurstPeriodSeconds; seconds >= 0 {
		// A burst ends at the overuse that running at the highest quota for cfsQuotaBurstPeriodSeconds would cause.
		maxOveruse := float64(seconds) * (maxFactor - 1) * 100
		if usage.CPU != nil {
			percent := usage.CPU.Cores * hooks.CFSPeriodMicros / float64(normalizedQuota) * 100
			if percent >= 100 || percent < recoverBelowPercent {
				scale.overuse = min(max(scale.overuse+(percent-100)*elapsed.Seconds(), 0), overuseCapFactor*maxOveruse)
			}
		}
		exhausted = scale.overuse >= maxOveruse
	}
	throttled := usage.Throttling != nil && usage.Throttling != scale.handledThrottling && usage.Throttling.Ratio > 0
	scale.handledThrottling = usage.Throttling
	switch {
	case pool == poolOverloaded || exhausted:
		scale.factor *= lowerStep
	case pool == poolHasRoom && throttled:
		scale.factor *= raiseStep
	}
	scale.factor = min(max(scale.factor, 1), maxFactor)
	return scale
}

// poolLoad returns the share of the shared pool in use. Batch pods (extension.QoSBE) do not count, because they yield
// the CPU.
func poolLoad(in Input) (load float64, known bool) {
	s, pool := in.Sample, in.NodeInfo.Pools.Shared.Size()
	if !in.HasFreshSample() || s.Node.CPU == nil || pool == 0 {
		return 0, false
	}
	cores := s.Node.CPU.Cores
	for i := range s.Pods {
		pod := &s.Pods[i]
		_, exclusive := in.NodeInfo.Pools.Exclusive[pod.UID]
		_, exclusiveByKubelet := in.CPUState.Exclusive[pod.UID]
		if pod.CPU != nil && (exclusive || exclusiveByKubelet || pod.QoS == extension.QoSBE) {
			cores -= pod.CPU.Cores
		}
	}
	return max(cores, 0) / float64(pool), true
}

// containerUsage returns what is known of a container, which may be nothing.
func containerUsage(s *sample.Sample, uid types.UID, id string) sample.Usage {
	if s == nil {
		return sample.Usage{}
	}
	if pod := s.Pod(uid); pod != nil {
		if i := slices.IndexFunc(pod.Containers, func(c sample.Container) bool { return c.ID == id }); i >= 0 {
			return pod.Containers[i].Usage
		}
	}
	return sample.Usage{}
}
