package backtest

import (
	"math"
	"slices"

	"headroom.dev/headroom/internal/trace"
)

// The margins that the baselines ship with.
const (
	koordinatorMargin = 1.1
	vpaMargin         = 1.15
)

// baselines are the two models that ours is compared with, over one series.
// Neither knows of horizons. Their minimum sizes are left out, as a trace has no
// fixed unit; that only lowers their excess.
type baselines struct {
	resource         trace.Resource
	koordinator, vpa histogram
	// The VPA models memory by daily peaks, the unfinished day among them.
	days []dailyPeak
}

type dailyPeak struct {
	start int64
	peak  float64
}

const vpaDays = 8

func newBaselines(resource trace.Resource) *baselines {
	b := &baselines{resource: resource}
	b.koordinator.halfLife, b.vpa.halfLife = stepsPerDay, stepsPerDay
	if resource == trace.CPU {
		b.koordinator.halfLife /= 2
	}
	return b
}

func (b *baselines) observe(step int64, value float64) {
	b.koordinator.add(step, value)
	if b.resource == trace.CPU {
		b.vpa.add(step, value)
		return
	}
	if len(b.days) == 0 || step-b.days[len(b.days)-1].start >= stepsPerDay {
		b.days = append(b.days[max(0, len(b.days)+1-vpaDays):], dailyPeak{start: step})
	}
	today := &b.days[len(b.days)-1]
	today.peak = max(today.peak, value)
}

func (b *baselines) koordinatorPeak() float64 {
	if b.resource == trace.CPU {
		return b.koordinator.percentile(0.95) * koordinatorMargin
	}
	return b.koordinator.percentile(0.98) * koordinatorMargin
}

func (b *baselines) vpaTarget() float64 {
	if b.resource == trace.Memory {
		b.vpa = histogram{halfLife: stepsPerDay, weights: b.vpa.weights[:0]}
		for _, day := range b.days {
			b.vpa.add(day.start, day.peak)
		}
	}
	return b.vpa.percentile(0.9) * vpaMargin
}

// histogram has buckets that grow by 5% and weights that decay. A percentile is its bucket's upper edge.
type histogram struct {
	halfLife int64 // steps
	origin   int64 // the step at which a sample weighs 1
	first    int   // the bucket of weights[0]
	weights  []float64
	total    float64
}

const (
	bucketGrowth = 1.05
	smallest     = 1e-6
)

func (h *histogram) add(step int64, value float64) {
	bucket := int(math.Floor(math.Log(max(value, smallest)) / math.Log(bucketGrowth)))
	if len(h.weights) == 0 {
		h.origin, h.first = step, bucket
	}
	if bucket < h.first {
		h.weights, h.first = slices.Insert(h.weights, 0, make([]float64, h.first-bucket)...), bucket
	}
	for bucket-h.first >= len(h.weights) {
		h.weights = append(h.weights, 0)
	}
	// A trace spans at most maxDays, so the weights stay below 2^1024.
	weight := math.Exp2(float64(step-h.origin) / float64(h.halfLife))
	h.weights[bucket-h.first] += weight
	h.total += weight
}

func (h *histogram) percentile(p float64) float64 {
	i := len(h.weights) - 1
	for above := h.weights[i]; i > 0 && above <= (1-p)*h.total; above += h.weights[i] {
		i--
	}
	return math.Pow(bucketGrowth, float64(h.first+i+1))
}
