package plan

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"headroom.dev/headroom/descheduler/internal/config"
)

// pool is the measured nodes of one of LowNodeLoad's pools.
type pool struct {
	*config.Pool
	args    *config.LowNodeLoad
	profile int
	nodes   []*node
	// lows are the targets that were below the low thresholds when the round began.
	lows *targets
}

// formPools puts each node in the first pool that selects it, and sets its thresholds.
func (r *round) formPools() (pools []*pool) {
	for _, n := range r.nodes {
		// A node in no pool takes pods up to the scheduler's default thresholds.
		n.high = n.share([4]float64{65, 95, 100, 100})
		for i := 0; i < len(r.config.Profiles) && n.pool == nil; i++ {
			profile := &r.config.Profiles[i]
			if profile.LowNodeLoad == nil || !profile.NodeSelector.Matches(labels.Set(n.Labels)) {
				continue
			}
			if own := profile.LowNodeLoad.PoolOf(labels.Set(n.Labels)); own != nil {
				at := slices.IndexFunc(pools, func(p *pool) bool { return p.Pool == own })
				if at < 0 {
					at = len(pools)
					pools = append(pools, &pool{Pool: own, args: profile.LowNodeLoad, profile: i})
				}
				n.pool = pools[at]
				n.pool.nodes = append(n.pool.nodes, n)
			}
		}
	}
	for _, p := range pools {
		low, high := p.thresholds()
		for _, n := range p.nodes {
			n.low, n.high = n.share(low), n.share(high)
		}
	}
	return pools
}

// thresholds returns percentages. A figure without a low threshold is low whenever it is not high.
func (p *pool) thresholds() (low, high [4]float64) {
	lows := [4]*float64{p.Low.CPU, p.Low.Memory, p.ProdLow.CPU, p.ProdLow.Memory}
	highs := [4]*float64{p.High.CPU, p.High.Memory, p.ProdHigh.CPU, p.ProdHigh.Memory}
	for figure := range low {
		base, sign := 0.0, 1.0
		if *p.UseDeviationThresholds {
			for _, n := range p.nodes {
				base += n.percent(n.measured, figure) / float64(len(p.nodes))
			}
			sign = -1
		}
		high[figure] = min(base+ptr.Deref(highs[figure], 100), 100)
		low[figure] = high[figure]
		if lows[figure] != nil {
			low[figure] = max(base+sign**lows[figure], 0)
		}
	}
	return low, high
}

func (n *node) share(percents [4]float64) (l load) {
	for figure, percent := range percents {
		l[figure] = int64(float64(n.capacity[figure]) * percent / 100)
	}
	return l
}

// streak counts a node's hot or normal reports in a row.
type streak struct {
	hot, normal       uint32
	sustained         bool
	reported, lastHot time.Time
}

// after returns the streak that follows from a report. Seeing one report twice proves nothing.
func (s streak) after(reported time.Time, hot bool, p *pool, interval time.Duration) streak {
	if reported.Equal(s.reported) {
		return s
	}
	// Reports are seen once a round, so the wait for the next round is no gap.
	if reported.Sub(s.reported) > max(p.args.DetectorCacheTimeout.Duration, 2*interval) {
		s = streak{}
	}
	s.reported = reported
	if hot {
		s.hot, s.normal, s.lastHot = s.hot+1, 0, reported
		s.sustained = s.sustained || s.hot >= p.Anomaly.ConsecutiveAbnormalities
		return s
	}
	s.hot, s.normal = 0, s.normal+1
	s.sustained = s.sustained && s.normal < p.Anomaly.ConsecutiveNormalities && reported.Sub(s.lastHot) <= p.Anomaly.Timeout.Duration
	return s
}

// observe adds this round to the history, whether or not any time window is open.
func (r *round) observe() {
	for _, n := range r.nodes {
		r.observeFindings(n)
		if n.pool == nil || r.previous == nil {
			continue
		}
		s := r.previous.streaks[n.Name].after(n.report.Updated, n.hot(n.measured), n.pool, r.config.Interval.Duration)
		if s.sustained || s.hot > 0 {
			r.next.streaks[n.Name] = s
		}
	}
}
