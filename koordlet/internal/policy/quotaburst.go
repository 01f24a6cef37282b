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
	raiseStep = 1.2
	lowerStep = 0.8
	// poolSmoothing is the time over which the pool's load is averaged.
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
	factor float64
	// debt is the usage above its limit that the container has not yet made up for, in percent-seconds.
	debt float64
	// seen is the throttling already acted on; containers are not read at every sample.
	seen *sample.Throttling
}

// quotaBurst is the policy's history: the pool's smoothed load, and each container's scale by container ID.
type quotaBurst struct {
	at     time.Time
	load   float64
	scales map[string]quotaScale
}

// QuotaBurst raises the quota of a throttled container while the shared pool has room, and takes it back when it has
// none.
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
	next = quotaBurst{at: q.at, load: q.load, scales: map[string]quotaScale{}}
	load, known := poolLoad(in)
	// Each sample is one step. Without samples each decision is, so that quota still comes back.
	step, elapsed := !known, sample.Period
	switch {
	case known && q.at.IsZero():
		step, next.at, next.load = true, in.Sample.At, load
	case known && in.Sample.At != q.at:
		step, elapsed, next.at = true, min(in.Sample.At.Sub(q.at), poolSmoothing), in.Sample.At
		next.load += (load - q.load) * elapsed.Seconds() / poolSmoothing.Seconds()
	}
	available := poolOverloaded
	if known {
		available = poolStateAt(next.load, float64(*in.SLO.CPUBurstStrategy.SharePoolThresholdPercent)/100)
	}

	for _, pod := range pods {
		set := func(l limitedCgroup, extra int64) {
			d.add(setting.Setting{
				Key:   setting.Key{Control: setting.CPUQuota, Cgroup: l.cgroup},
				Value: setting.Number(l.base + extra), RestoreTo: setting.Number(l.native),
				Feature:   featureBurst,
				Reason:    fmt.Sprintf("was throttled while the shared pool was at %.0f%%", next.load*100),
				Transient: true, Volatile: true,
			})
		}
		var total int64
		for _, container := range pod.containers {
			b, ok := q.scales[container.id]
			if !ok {
				b.factor = 1
			}
			if step {
				b = b.step(containerUsage(in.Sample, pod.Info.UID, container.id),
					container.base, pod.config, available, elapsed)
			}
			next.scales[container.id] = b
			if extra := int64(math.Round(float64(container.base) * (b.factor - 1))); extra > 0 {
				set(container, extra)
				total += extra
			}
		}
		if total > 0 && pod.whole.cgroup != "" {
			set(pod.whole, total)
		}
	}
	return d, next
}

func poolStateAt(load, threshold float64) poolState {
	switch {
	case load >= threshold:
		return poolOverloaded
	case load >= 0.9*threshold:
		return poolNearlyFull
	default:
		return poolHasRoom
	}
}

func (b quotaScale) step(
	usage sample.Usage, base int64, config slo.CPUBurstConfig, available poolState, elapsed time.Duration,
) quotaScale {
	highest := float64(max(*config.CFSQuotaBurstPercent, 100)) / 100
	exhausted := false
	if seconds := *config.CFSQuotaBurstPeriodSeconds; seconds >= 0 {
		credit := float64(seconds) * (highest - 1) * 100
		if usage.CPU != nil {
			if percent := usage.CPU.Cores * hooks.Period / float64(base) * 100; percent >= 100 || percent < 60 {
				b.debt = min(max(b.debt+(percent-100)*elapsed.Seconds(), 0), 2*credit)
			}
		}
		exhausted = b.debt >= credit
	}
	throttled := usage.Throttling != nil && usage.Throttling != b.seen && usage.Throttling.Ratio > 0
	b.seen = usage.Throttling
	switch {
	case available == poolOverloaded || exhausted:
		b.factor *= lowerStep
	case available == poolHasRoom && throttled:
		b.factor *= raiseStep
	}
	b.factor = min(max(b.factor, 1), highest)
	return b
}

// poolLoad returns the share of the shared pool in use. Batch does not count, because it yields.
func poolLoad(in Input) (load float64, known bool) {
	s, pool := in.Sample, in.NodeInfo.Pools.Shared.Size()
	if !in.HasFreshSample() || s.Node.CPU == nil || pool == 0 {
		return 0, false
	}
	cores := s.Node.CPU.Cores
	for i := range s.Pods {
		pod := &s.Pods[i]
		_, bound := in.NodeInfo.Pools.Exclusive[pod.UID]
		_, pinned := in.CPUState.Exclusive[pod.UID]
		if pod.CPU != nil && (bound || pinned || pod.QoS == extension.QoSBE) {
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
