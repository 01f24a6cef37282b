package backtest

import (
	"fmt"
	"math"
	"slices"
	"time"

	"headroom.dev/headroom/internal/forecast"
	"headroom.dev/headroom/internal/trace"
)

const (
	stepSeconds = int64(forecast.Step / time.Second)
	stepsPerDay = int64(24 * time.Hour / forecast.Step)
	maxDays     = 400
	// maxGapSteps is the longest gap through which a series counts as still running.
	maxGapSteps = int64(90 * time.Minute / forecast.Step)
)

// timeline is what really happened to one series, by five-minute step: the truth that
// forecasts are scored against. As in the forecaster, a step holds its mean CPU or its highest memory.
type timeline struct {
	samples []trace.Sample
	first   int64
	values  []float64 // NaN while the series is not running
}

func newTimeline(samples []trace.Sample, resource trace.Resource) timeline {
	t := timeline{samples: samples, first: samples[0].Seconds / stepSeconds}
	var merged float64
	for _, s := range samples {
		step, newest := s.Seconds/stepSeconds, len(t.values)-1
		if step == t.last() {
			merged++
			if resource == trace.CPU {
				t.values[newest] += (s.Used - t.values[newest]) / merged
			} else {
				t.values[newest] = max(t.values[newest], s.Used)
			}
			continue
		}
		filler := math.NaN()
		if newest >= 0 && step-t.last() <= maxGapSteps {
			filler = t.values[newest]
		}
		for t.last() < step-1 {
			t.values = append(t.values, filler)
		}
		t.values, merged = append(t.values, s.Used), 1
	}
	return t
}

func (t timeline) last() int64 { return t.first + int64(len(t.values)) - 1 }

func (t timeline) at(step int64) float64 {
	if step < t.first || step > t.last() {
		return math.NaN()
	}
	return t.values[step-t.first]
}

// measureSpan returns the days that a trace covers, and refuses one that can't be laid out in steps.
func measureSpan(series []*trace.Series) (float64, error) {
	const maxSteps = 100_000_000
	first, last := int64(math.MaxInt64), int64(0)
	var steps, gaps, longGaps int64
	for _, s := range series {
		for _, samples := range [][]trace.Sample{s.CPU, s.Memory} {
			if len(samples) == 0 {
				continue
			}
			start, end := samples[0].Seconds, samples[len(samples)-1].Seconds
			first, last, steps = min(first, start), max(last, end), steps+(end-start)/stepSeconds
			for i, sample := range samples[1:] {
				gaps++
				if sample.Seconds-samples[i].Seconds > int64(forecast.ShortTerm/time.Second) {
					longGaps++
				}
			}
		}
	}
	days := float64(last-first) / (24 * 3600)
	switch {
	case longGaps > gaps/2:
		return 0, fmt.Errorf("most samples are over %s apart; give times in seconds, and use a step of %s",
			shortDuration(forecast.ShortTerm), shortDuration(forecast.Step))
	case days > maxDays:
		return 0, fmt.Errorf("the times run from %d to %d, over %d days; look for a stray row, or split the trace", first, last, maxDays)
	case steps > maxSteps:
		return 0, fmt.Errorf("the series add up to over %d steps; split the trace by series", maxSteps)
	}
	return days, nil
}

// sumAt is NaN if any of the timelines is not running.
func sumAt(members []*replica, step int64) float64 {
	var sum float64
	for _, m := range members {
		sum += m.at(step)
	}
	return sum
}

// peaksAfter returns the real peak of each horizon after step, or NaN if a member leaves within it.
func peaksAfter(members []*replica, step int64) (peaks [len(horizons)]float64) {
	var sums [forecast.LongTerm / forecast.Step]float64
	for i := range sums {
		sums[i] = sumAt(members, step+1+int64(i))
	}
	for i, horizon := range horizons {
		peaks[i] = slices.Max(sums[:horizon/forecast.Step])
	}
	return peaks
}
