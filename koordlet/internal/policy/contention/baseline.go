package contention

import (
	"math"
	"time"
)

const (
	// warmUp is the readings that a baseline needs, and window those kept for correlation.
	warmUp, window = 15, 30
	// A reading is abnormal this many standard deviations above the mean, and by at least a margin. The bar is low
	// because interference that stays under it is learned as normal, while a false alarm costs only an experiment.
	deviations     = 2.5
	pressureMargin = 0.02
	cpiMargin      = 0.15
	// minLearningRate gives a baseline a memory of about 50 readings.
	minLearningRate = 0.02
)

type point struct {
	at    time.Time
	value float64
}

// baseline is what is normal for one signal.
type baseline struct {
	count          int
	mean, variance float64
	recent         []point
	// streak counts the latest readings that were abnormal.
	streak int
	seen   time.Time
}

func (b *baseline) observe(k kind, p point, learn bool) {
	b.recent = append(b.recent[max(len(b.recent)-window+1, 0):], p)
	margin := pressureMargin
	if k == kindCPI {
		margin = cpiMargin * b.mean
	}
	if b.count >= warmUp && p.value > b.mean+max(deviations*math.Sqrt(b.variance), margin) {
		b.streak++
		return
	}
	b.streak = 0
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
