package main

import (
	"fmt"
	"math"
)

// ratio is an estimate with its 95% confidence interval. The bounds are NaN if a side had one value, and all three if it had none.
type ratio struct{ estimate, low, high float64 }

func (r ratio) known() bool { return !math.IsNaN(r.estimate) }

func (r ratio) String() string {
	switch {
	case !r.known():
		return "-"
	case math.IsNaN(r.low):
		return fmt.Sprintf("%.2f", r.estimate)
	}
	return fmt.Sprintf("%.2f (%.2f-%.2f)", r.estimate, r.low, r.high)
}

// ratioOfGeometricMeans is for latencies, whose noise multiplies. Its interval is Welch's, on the logarithms.
func ratioOfGeometricMeans(above, below []float64) ratio {
	a, b := summarize(logarithms(above)), summarize(logarithms(below))
	return around(math.Exp(a.mean-b.mean), a, b)
}

// ratioOfMeans is for throughputs, which may be zero. Its interval is Welch's, on the relative errors of the means.
func ratioOfMeans(above, below []float64) ratio {
	a, b := summarize(above), summarize(below)
	estimate := a.mean / b.mean
	a.squaredError /= a.mean * a.mean
	b.squaredError /= b.mean * b.mean
	return around(estimate, a, b)
}

// around takes the squared errors to be those of the logarithms of the ratio's two sides.
func around(estimate float64, a, b summary) ratio {
	sum := a.squaredError + b.squaredError
	switch {
	case math.IsNaN(sum):
		return ratio{estimate, math.NaN(), math.NaN()}
	case sum == 0:
		return ratio{estimate, estimate, estimate}
	}
	// The Welch-Satterthwaite equation.
	freedom := sum * sum / (a.squaredError*a.squaredError/(a.count-1) + b.squaredError*b.squaredError/(b.count-1))
	factor := math.Exp(studentT(freedom) * math.Sqrt(sum))
	return ratio{estimate, estimate / factor, estimate * factor}
}

// studentT is the 97.5th percentile of Student's t. Degrees of freedom are rounded down, to 20 at most, which widens an interval.
func studentT(freedom float64) float64 {
	table := []float64{
		12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228,
		2.201, 2.179, 2.160, 2.145, 2.131, 2.120, 2.110, 2.101, 2.093, 2.086,
	}
	return table[min(max(int(freedom+1e-9), 1), len(table))-1]
}

type summary struct {
	count, mean float64
	// squaredError is the variance of the mean.
	squaredError float64
}

func summarize(values []float64) summary {
	s := summary{count: float64(len(values))}
	for _, value := range values {
		s.mean += value
	}
	s.mean /= s.count
	for _, value := range values {
		s.squaredError += (value - s.mean) * (value - s.mean)
	}
	s.squaredError /= s.count * (s.count - 1)
	return s
}

func logarithms(values []float64) []float64 {
	logs := make([]float64, len(values))
	for i, value := range values {
		logs[i] = math.Log(value)
	}
	return logs
}

func geometricMean(values []float64) float64 { return math.Exp(summarize(logarithms(values)).mean) }
