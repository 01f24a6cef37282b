package report

import (
	"fmt"
	"slices"
	"time"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/koordlet/internal/report/history"
)

const (
	minInterval = 5 * time.Second
	maxInterval = time.Hour
	minWindow   = 10 * time.Second
	maxWindows  = 8
	// minRetention keeps enough samples for the default percentile windows, even while the spec asks for shorter ones.
	minRetention = 30 * time.Minute
)

// collectPolicy is a NodeMetric's spec, with its defaults and within its limits.
type collectPolicy struct {
	interval time.Duration   // between reports
	window   time.Duration   // of the averages
	windows  []time.Duration // of the percentiles
	memory   slo.NodeMemoryCollectPolicy
	// problems lists what in the spec is not followed as written.
	problems []string
}

func collectPolicyOf(metric *slo.NodeMetric) collectPolicy {
	p := collectPolicy{
		interval: time.Minute,
		window:   5 * time.Minute,
		windows:  []time.Duration{5 * time.Minute, 10 * time.Minute, 30 * time.Minute},
		memory:   slo.UsageWithoutPageCache,
	}
	if metric == nil || metric.Spec.CollectPolicy == nil {
		return p
	}
	spec := metric.Spec.CollectPolicy
	if spec.ReportIntervalSeconds != nil {
		p.interval = p.clamp("reportIntervalSeconds", float64(*spec.ReportIntervalSeconds), minInterval, maxInterval)
	}
	if spec.AggregateDurationSeconds != nil {
		p.window = p.clamp("aggregateDurationSeconds", float64(*spec.AggregateDurationSeconds),
			minWindow, history.MaxWindow)
	}
	if spec.NodeAggregatePolicy != nil {
		p.windows = nil
		durations := spec.NodeAggregatePolicy.Durations
		if len(durations) > maxWindows {
			p.problems = append(p.problems,
				fmt.Sprintf("nodeAggregatePolicy.durations has %d windows; the first %d are used",
					len(durations), maxWindows))
		}
		for _, duration := range durations[:min(len(durations), maxWindows)] {
			window := p.clamp("nodeAggregatePolicy.durations", duration.Seconds(), minWindow, history.MaxWindow)
			if !slices.Contains(p.windows, window) {
				p.windows = append(p.windows, window)
			}
		}
	}
	if spec.NodeMemoryCollectPolicy != nil {
		p.memory = *spec.NodeMemoryCollectPolicy
	}
	return p
}

func (p *collectPolicy) clamp(field string, seconds float64, low, high time.Duration) time.Duration {
	bounded := min(max(seconds, low.Seconds()), high.Seconds())
	if bounded != seconds {
		p.problems = append(p.problems,
			fmt.Sprintf("%s: %.0f s is outside %.0f to %.0f; %.0f is used", field,
				seconds, low.Seconds(), high.Seconds(), bounded))
	}
	return time.Duration(bounded * float64(time.Second))
}

func (p *collectPolicy) retention() time.Duration {
	return slices.Max(append([]time.Duration{minRetention}, p.windows...))
}

// memoryField is the value that the policy asks for. Hot (recently used) page cache can be told from the rest only if
// cold memory is measured, which hasCold says.
func (p *collectPolicy) memoryField(hasCold bool) history.Field {
	switch {
	case p.memory == slo.UsageWithPageCache:
		return history.MemoryWithCache
	case p.memory == slo.UsageWithHotPageCache && hasCold:
		return history.MemoryWithHotCache
	default:
		return history.MemoryWithoutCache
	}
}
