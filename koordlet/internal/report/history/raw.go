package history

import (
	"math"
	"slices"
	"sort"
	"time"

	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

// rawFields is CPU and the three ways to count memory that nodeMemoryCollectPolicy chooses from.
const rawFields = MemoryWithHotCache + 1

// rawSample is one sample of the node and the system (what runs outside pods), not averaged. NaN marks a missing value.
type rawSample struct {
	At     time.Duration // after History.epoch
	Values [System + 1][rawFields]float32
}

// AddRaw keeps one sample of the node and the system for percentiles, and drops those older than retention.
func (h *History) AddRaw(now time.Time, retention time.Duration, node, system Point) {
	point := rawSample{At: now.Sub(h.epoch)}
	for kind, p := range [...]Point{Node: node, System: system} {
		for f := range rawFields {
			point.Values[kind][f] = float32(math.NaN())
			if value, ok := p.Get(f); ok {
				point.Values[kind][f] = float32(value)
			}
		}
	}
	h.raw = append(h.rawSince(now, min(retention, MaxWindow)), point)
}

func (h *History) rawSince(now time.Time, window time.Duration) []rawSample {
	start := now.Sub(h.epoch) - window
	return h.raw[sort.Search(len(h.raw), func(i int) bool { return h.raw[i].At > start }):]
}

// Distribution is the values of one field in a window, in ascending order.
type Distribution []float32

// Distribution returns the CPU or memory samples of Node or System in a window. It is empty until the samples cover
// half of the window.
func (h *History) Distribution(kind Kind, f Field, now time.Time, window time.Duration) Distribution {
	points := h.rawSince(now, window)
	values := make(Distribution, 0, len(points))
	for i := range points {
		if value := points[i].Values[kind][f]; !math.IsNaN(float64(value)) {
			values = append(values, value)
		}
	}
	if time.Duration(len(values))*sample.Period < window/2 {
		return nil
	}
	slices.Sort(values)
	return values
}

// Mean is the average of a Distribution that is not empty.
func (d Distribution) Mean() float64 {
	var sum float64
	for _, value := range d {
		sum += float64(value)
	}
	return sum / float64(len(d))
}

// Percentile is the highest value with at most that percentage of the samples at or below it, or else the lowest.
func (d Distribution) Percentile(percent int) float64 {
	return float64(d[max(len(d)*percent/100-1, 0)])
}
