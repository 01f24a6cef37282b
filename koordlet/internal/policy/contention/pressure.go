package contention

import (
	"time"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
)

// Pressure is the PSI stall time of the services (pods that are not batch), scaled so that the configured target is 1.
// Above 1, batch's CPU limit is cut by enough to reach setpoint if stalls are in proportion to batch's usage. Under
// increaseBelow the limit grows. Between the two it stays, and because a cut lands there, it settles instead of
// oscillating.
const (
	setpoint          = 0.75
	increaseBelow     = 0.5
	minDecreaseFactor = 0.25
	// increasePerSecond is a share of the node's CPUs: from none to all in 20 s.
	increasePerSecond = 0.05
	// increaseDelay is how long after a cut the limit starts to grow.
	increaseDelay = 2 * time.Second
	// backoffTime is how long the limit stays under batch's usage at the last cut, unless the services' load drops.
	backoffTime = 20 * time.Second
	// loadDropShare is the share of their usage at the last cut under which the services' load has dropped.
	loadDropShare = 0.8
	// backoffShare is the share of batch's usage at the last cut that the limit stays under for backoffTime.
	backoffShare = 0.9
	// Within nearMinimumFactor times its minimum, batch is taken to cause no stalls.
	nearMinimumFactor = 1.5
	// baselineDecay is how far a baseline moves towards a reading that is under it.
	baselineDecay = 0.05
	baselineTTL   = 10 * time.Minute
)

// pressureController is the feedback controller from the services' PSI to a limit on batch's CPU.
type pressureController struct {
	limiting bool
	cores    float64
	// excess is the latest pressure that is attributed to batch.
	excess float64

	sinceCut time.Duration
	// batchAtCut and servicesAtCut are their CPU usage at the last cut.
	batchAtCut, servicesAtCut float64
	baselines                 map[signal]baselinePressure
}

// baselinePressure is a service's stall time with batch at its minimum: wake-up latency, and other services.
type baselinePressure struct {
	level float64
	// ttl is how much longer that measurement is valid.
	ttl time.Duration
}

func (c *pressureController) step(
	readings []reading, config *slo.PressureStrategy, load load, minCores, budget float64,
	elapsed time.Duration, pauseIncrease bool,
) {
	excess, fresh, noBaseline := c.excessPressure(readings, config, load, minCores, elapsed)
	c.excess, c.sinceCut = excess, c.sinceCut+elapsed
	loadDropped := load.services < loadDropShare*c.servicesAtCut
	switch {
	case noBaseline:
		// Cut batch to its minimum, in order to measure the baseline. batchAtCut is put above the budget so that no
		// backoff follows.
		c.limiting, c.cores, c.sinceCut, c.batchAtCut = true, minCores, 0, budget*2
	case fresh > 1:
		c.limiting, c.cores = true, max(load.batch*max(setpoint/fresh, minDecreaseFactor), minCores)
		c.sinceCut, c.batchAtCut, c.servicesAtCut = 0, load.batch, load.services
	case c.limiting && !pauseIncrease && (excess < increaseBelow || (loadDropped && excess < setpoint)) &&
		c.sinceCut > increaseDelay:
		next := c.cores + increasePerSecond*load.capacity*elapsed.Seconds()
		if c.sinceCut < backoffTime && !loadDropped {
			next = max(min(next, backoffShare*c.batchAtCut), c.cores)
		}
		c.cores, c.limiting = next, next < budget
	}
}

// excessPressure returns the worst pressure above a baseline, and the worst among the readings that are new in this
// sample. noBaseline means that a service is over its target and has no valid baseline.
func (c *pressureController) excessPressure(
	readings []reading, config *slo.PressureStrategy, load load, minCores float64, elapsed time.Duration,
) (worst, worstFresh float64, noBaseline bool) {
	targets := map[symptom]int64{kindCPU: *config.CPUPercent, kindMemory: *config.MemoryPercent, kindIO: *config.IOPercent}
	baselines := make(map[signal]baselinePressure, len(readings))
	for _, r := range readings {
		target := float64(targets[r.symptom]) / 100
		if target == 0 {
			continue
		}
		baselineLevel, ttl := c.baselines[r.signal].level, max(c.baselines[r.signal].ttl-elapsed, 0)
		notFromBatch := load.batch <= nearMinimumFactor*minCores || (r.symptom == kindIO && !load.batchDoesIO)
		switch {
		case r.fresh && notFromBatch:
			baselineLevel, ttl = max(r.value, (baselineLevel+r.value)/2), baselineTTL
		case r.fresh && r.value < baselineLevel:
			baselineLevel += (r.value - baselineLevel) * baselineDecay
		}
		baselines[r.signal] = baselinePressure{baselineLevel, ttl}
		if notFromBatch {
			continue
		}
		excess := (r.value - baselineLevel) / target
		worst = max(worst, excess)
		if r.fresh {
			worstFresh = max(worstFresh, excess)
			noBaseline = noBaseline || (excess > 1 && ttl == 0)
		}
	}
	c.baselines = baselines
	return worst, worstFresh, noBaseline
}
