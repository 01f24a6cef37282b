package backtest

import (
	"context"
	"math"
	"slices"
	"time"

	"headroom.dev/headroom/internal/forecast"
	"headroom.dev/headroom/internal/sizing"
	"headroom.dev/headroom/internal/trace"
)

var horizons = [...]time.Duration{forecast.ShortTerm, forecast.LongTerm}

// stepsBetweenForecasts makes the short horizons follow one another without overlap.
const stepsBetweenForecasts = int64(forecast.ShortTerm / forecast.Step)

// replica is one series being replayed. The models get samples only through feed,
// which never goes past the present; what lies ahead is read only to score them.
type replica struct {
	timeline
	fed       int
	requested float64
	usage     forecast.Usage
	profile   sizing.Profile
	baselines *baselines
}

func (r *replica) feed(resource trace.Resource, step int64, window time.Duration) {
	for ; r.fed < len(r.samples) && r.samples[r.fed].Seconds/stepSeconds <= step; r.fed++ {
		s := r.samples[r.fed]
		at := time.Unix(s.Seconds, 0)
		r.requested = s.Requested
		r.usage.Observe(at, s.Used, s.Used)
		r.profile.Observe(at, window, s.Used, s.Used)
	}
	if value := r.at(step); !math.IsNaN(value) {
		r.baselines.observe(step, value)
	}
}

// nodeReplay replays one resource of one node.
type nodeReplay struct {
	options  Options
	resource trace.Resource
	tallies  *[len(horizons)]tally
	// members are the replicas that run and are past the warm-up.
	members   []*replica
	baselines *baselines
}

func replayNode(ctx context.Context, node []*trace.Series, resource trace.Resource, options Options) (*[len(horizons)]tally, error) {
	n := nodeReplay{options: options, resource: resource, tallies: new([len(horizons)]tally)}
	var replicas, running []*replica
	first, last := int64(math.MaxInt64), int64(0)
	for _, series := range node {
		if samples := series.Of(resource); len(samples) > 0 {
			r := &replica{timeline: newTimeline(samples, resource), baselines: newBaselines(resource)}
			replicas = append(replicas, r)
			first, last = min(first, r.first), max(last, r.last())
		}
	}
	for step := first; step <= last && ctx.Err() == nil; step++ {
		running = running[:0]
		for _, r := range replicas {
			r.feed(resource, step, options.Window)
			if step-r.first >= int64(options.WarmUp/forecast.Step) && !math.IsNaN(r.at(step)) {
				running = append(running, r)
			}
		}
		n.advance(running, step)
		if len(n.members) > 0 && step%stepsBetweenForecasts == 0 {
			n.scoreForecasts(step)
			n.scoreRecommendations(step)
		}
	}
	return n.tallies, ctx.Err()
}

// advance brings the node's baselines up to step. When the members change, the baselines are
// rebuilt from the past of the new set, so that, like ours, they aren't misled by the old one.
func (n *nodeReplay) advance(running []*replica, step int64) {
	from := step
	if !slices.Equal(running, n.members) {
		n.members, n.baselines = slices.Clone(running), newBaselines(n.resource)
		from = step - 2*vpaDays*stepsPerDay // older samples weigh next to nothing
		for _, m := range n.members {
			from = max(from, m.first)
		}
	}
	for ; from <= step && len(n.members) > 0; from++ {
		if sum := sumAt(n.members, from); !math.IsNaN(sum) {
			n.baselines.observe(from, sum)
		}
	}
}

func endOf(step int64) time.Time { return time.Unix((step+1)*stepSeconds-1, 0) }

func (n *nodeReplay) scoreForecasts(step int64) {
	group := make([]forecast.Member, len(n.members))
	for i, m := range n.members {
		group[i] = forecast.Member{History: &m.usage.CPU, Request: m.requested}
		if n.resource == trace.Memory {
			group[i].History = &m.usage.Memory
		}
	}
	koordinator, vpa := n.baselines.koordinatorPeak(), n.baselines.vpaTarget()
	outlook := forecast.Fit(group, endOf(step))
	byHorizon := func(risk forecast.Risk) [len(horizons)]float64 {
		peaks := outlook.Peaks(risk)
		return [...]float64{peaks.ShortTerm, peaks.LongTerm}
	}
	var swept [sweptRisks][len(horizons)]float64
	for j := range swept {
		swept[j] = byHorizon(sweptRisk(j))
	}
	for i, real := range peaksAfter(n.members, step) {
		if math.IsNaN(real) {
			continue
		}
		t := &n.tallies[i]
		t.ours.add(byHorizon(n.options.Risk)[i], real)
		for j := range t.byRisk {
			t.byRisk[j].add(swept[j][i], real)
		}
		t.koordinator = append(t.koordinator, outcome{koordinator, real})
		t.vpa = append(t.vpa, outcome{vpa, real})
	}
}

func (n *nodeReplay) scoreRecommendations(step int64) {
	for j, m := range n.members {
		m.profile.Expire(endOf(step), n.options.Window)
		size := m.profile.Size(endOf(step), n.options.Window)
		request, limit := size.CPURequest, size.CPULimit
		if n.resource == trace.Memory {
			request, limit = size.MemoryRequest, size.MemoryLimit
		}
		koordinator, vpa := m.baselines.koordinatorPeak(), m.baselines.vpaTarget()
		for i, real := range peaksAfter(n.members[j:j+1], step) {
			if math.IsNaN(real) {
				continue
			}
			t := &n.tallies[i].series
			t.request.add(request, real)
			t.limit.add(limit, real)
			t.koordinator.add(koordinator, real)
			t.vpa.add(vpa, real)
			if m.requested > 0 {
				t.requested.add(m.requested, real)
			}
		}
	}
}
