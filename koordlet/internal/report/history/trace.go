package history

import (
	"math"
	"slices"
	"sort"
	"time"

	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

// tracedFields is CPU and the three memory policies.
const tracedFields = MemoryWithHotCache + 1

// tracePoint is one sample of the node and the system. NaN is absent.
type tracePoint struct {
	At     time.Duration
	Values [System + 1][tracedFields]float32
}

// Trace keeps one sample of the node and the system for percentiles, and drops those older than retention.
func (h *History) Trace(now time.Time, retention time.Duration, node, system Point) {
	point := tracePoint{At: now.Sub(h.epoch)}
	for kind, p := range [...]Point{Node: node, System: system} {
		for f := range tracedFields {
			point.Values[kind][f] = float32(math.NaN())
			if value, ok := p.Get(f); ok {
				point.Values[kind][f] = float32(value)
			}
		}
	}
	h.trace = append(h.traceSince(now, min(retention, MaxWindow)), point)
}

func (h *History) traceSince(now time.Time, window time.Duration) []tracePoint {
	start := now.Sub(h.epoch) - window
	return h.trace[sort.Search(len(h.trace), func(i int) bool { return h.trace[i].At > start }):]
}

// Distribution is the values of one field in a window, in ascending order.
type Distribution []float32

// Distribution returns the CPU or memory samples of Node or System in a window. It is empty until they cover half of it.
func (h *History) Distribution(kind Kind, f Field, now time.Time, window time.Duration) Distribution {
	points := h.traceSince(now, window)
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
