package contention

import (
	"math"
	"time"
)

const (
	// warmUpReadings is the readings that a baseline needs, and correlationReadings those kept for correlation.
	warmUpReadings, correlationReadings = 15, 30
	// A reading is abnormal this many standard deviations above the mean, and by at least a margin. The bar is low
	// because interference that stays under it is learned as normal, while a false alarm only throttles one batch pod
	// for a short test.
	deviations     = 2.5
	pressureMargin = 0.02 // a share of time
	cpiMargin      = 0.15 // a share of the mean
	// minLearningRate gives a baseline a memory of about 50 readings.
	minLearningRate = 0.02
)

type point struct {
	at    time.Time
	value float64
}

// baseline is what is normal for one signal: one pod's waiting for one resource, or one container's cycles per instruction.
type baseline struct {
	count          int
	mean, variance float64
	recent         []point
	// abnormalStreak counts the latest readings that were abnormal.
	abnormalStreak int
	seen           time.Time
}

func (b *baseline) observe(r reading, at time.Time, learn bool) {
	p := point{at, r.observed}
	b.recent = append(b.recent[max(len(b.recent)-correlationReadings+1, 0):], p)
	margin := pressureMargin
	if r.symptom == kindCPI {
		margin = cpiMargin * b.mean
	}
	if r.harmful && b.count >= warmUpReadings && p.value > b.mean+max(deviations*math.Sqrt(b.variance), margin) {
		b.abnormalStreak++
		return
	}
	b.abnormalStreak = 0
	if learn {
		b.learn(p.value)
	}
}

func (b *baseline) learn(value float64) {
	b.count++
	rate, difference := max(1/float64(b.count), minLearningRate), value-b.mean
	b.mean += rate * difference
	b.variance = (1 - rate) * (b.variance + rate*difference*difference)
}

func meanOf(points []point) (mean float64) {
	for _, p := range points {
		mean += p.value / float64(len(points))
	}
	return mean
}

// correlation is Pearson's, and 0 where either series is flat.
func correlation(a, b []point) float64 {
	meanA, meanB := meanOf(a), meanOf(b)
	var both, spreadA, spreadB float64
	for i := range a {
		x, y := a[i].value-meanA, b[i].value-meanB
		both, spreadA, spreadB = both+x*y, spreadA+x*x, spreadB+y*y
	}
	if spreadA < 1e-12 || spreadB < 1e-12 {
		return 0
	}
	return both / math.Sqrt(spreadA*spreadB)
}
