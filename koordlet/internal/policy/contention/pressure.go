package contention

import (
	"maps"
	"math"
	"time"
)

// A service's excess is the delay that batch adds to it, over its budget. Batch has no limit until a service has been
// above 1 for long enough to use up its tolerance. Then batch's CPU is cut by enough to reach cutTo, if delay is in
// proportion to batch's usage. The limit grows again as far as that proportion leaves the service under growTo. While the
// average is between growTo and 1 it stays, so it settles instead of oscillating.
const (
	cutTo, growTo     = 0.8, 0.9
	minDecreaseFactor = 0.25
	// toleranceSeconds is how many seconds' worth of its budget a service may be over before batch is cut. So 3 times the
	// budget brings a cut in 1 s, and a stray slow second brings none.
	toleranceSeconds = 2
	// maxOverrunSeconds is the most that has to be made up for. The limit does not grow until it has been, so that the
	// budget holds on average when delay comes in bursts.
	maxOverrunSeconds = 6
	// averagingTime smooths the figures by which the limit grows.
	averagingTime = 4 * time.Second
	// increasePerSecond is a share of the node's CPUs: from none to all in 20 s.
	increasePerSecond = 0.05
	// increaseDelay is how long after a cut the limit starts to grow.
	increaseDelay = 2 * time.Second
	// bindingShare is the share of its limit that batch uses while the limit is what holds it back.
	bindingShare = 0.9
	// Within nearMinimumFactor times its minimum, batch has no more CPU to give up.
	nearMinimumFactor = 1.5
	// unrelievedDecay is how far the unrelieved level moves towards a reading that is under it.
	unrelievedDecay = 0.05
)

// pressureController is the feedback controller from the delay that batch adds to services to a limit on batch's CPU.
type pressureController struct {
	limiting bool
	cores    float64
	// excess is the latest of the worst-off service.
	excess float64

	sinceCut time.Duration
	// averageBatch is batch's usage, and averageThreshold what it may use without this controller, in cores.
	averageBatch, averageThreshold float64
	// budgets has the signals that have had any delay lately.
	budgets map[signal]*budgetState
}

// budgetState is how one signal has fared against its budget.
type budgetState struct {
	averageExcess float64
	// overrun is the seconds' worth of budget by which the service is over, up to maxOverrunSeconds.
	overrun float64
	// sinceFresh is the time that its next fresh reading covers.
	sinceFresh time.Duration
	// unrelieved is the share of time stalled on memory that stays with batch at its minimum. Batch still holds its
	// memory then, so the delay is its own, but keeping its CPU low would help nobody.
	unrelieved float64
	// listed says that the signal was among the latest readings.
	listed bool
}

// step takes one sample's readings. threshold is the cores that batch may use without this controller.
func (c *pressureController) step(
	readings []reading, load load, minCores, threshold float64, elapsed time.Duration, pauseIncrease bool,
) {
	smoothing := min(elapsed.Seconds()/averagingTime.Seconds(), 1)
	// Batch can pass its limit for a moment, and a new limit is a fraction of the old one then.
	used := load.batch
	if c.limiting {
		used = min(used, c.cores)
	}
	c.averageBatch += (used - c.averageBatch) * smoothing
	c.averageThreshold += (threshold - c.averageThreshold) * smoothing
	c.sinceCut += elapsed
	worst := c.observe(readings, load.batch <= nearMinimumFactor*minCores, elapsed, smoothing)
	c.excess = worst.excess

	switch {
	case worst.excessToCut > 0:
		c.cores = max(used*max(cutTo/worst.excessToCut, minDecreaseFactor), minCores)
		c.limiting = true
		c.sinceCut = 0
	case !c.limiting || c.sinceCut <= increaseDelay:
	case worst.averageExcess > 1 && worst.excess > 1:
		c.cores = max(min(c.cores, c.averageBatch*growTo/worst.averageExcess), minCores)
	case !pauseIncrease && worst.excess <= 1 && worst.overrun < toleranceSeconds/2:
		affordable := math.Inf(1)
		if binding := used >= bindingShare*c.cores; binding && worst.averageExcess > 0 {
			affordable = c.averageBatch * growTo / worst.averageExcess
		}
		c.cores = max(c.cores, min(affordable, c.cores+increasePerSecond*load.capacity*elapsed.Seconds()))
		// A burst of other work lowers the threshold for a moment, which must not lift the limit.
		c.limiting = c.cores < max(threshold, c.averageThreshold)
	}
}

// worstCase has the highest of each figure over all services.
type worstCase struct {
	excess, averageExcess, overrun float64
	// excessToCut is among the services that have used up their tolerance, and 0 if none has.
	excessToCut float64
}

func (c *pressureController) observe(
	readings []reading, batchAtMinimum bool, elapsed time.Duration, smoothing float64,
) (worst worstCase) {
	if c.budgets == nil {
		c.budgets = map[signal]*budgetState{}
	}
	for _, r := range readings {
		state := c.budgets[r.signal]
		if r.budget == 0 || (state == nil && r.delay == 0) {
			continue
		}
		if state == nil {
			state = &budgetState{}
			c.budgets[r.signal] = state
		}
		state.listed = true
		excess, mustCut := state.observe(r, batchAtMinimum, elapsed)
		state.averageExcess += (excess - state.averageExcess) * smoothing
		worst.excess = max(worst.excess, excess)
		worst.averageExcess = max(worst.averageExcess, state.averageExcess)
		worst.overrun = max(worst.overrun, state.overrun)
		if mustCut {
			worst.excessToCut = max(worst.excessToCut, excess)
		}
	}
	maps.DeleteFunc(c.budgets, func(_ signal, state *budgetState) bool { return !state.listed })
	for _, state := range c.budgets {
		state.listed = false
	}
	return worst
}

func (s *budgetState) observe(r reading, batchAtMinimum bool, elapsed time.Duration) (excess float64, mustCut bool) {
	s.sinceFresh += elapsed
	if r.fresh && r.symptom == kindMemory {
		if batchAtMinimum {
			s.unrelieved = max(r.delay, (s.unrelieved+r.delay)/2)
		} else if r.delay < s.unrelieved {
			s.unrelieved += (r.delay - s.unrelieved) * unrelievedDecay
		}
	}
	excess = max(r.delay-s.unrelieved, 0) / r.budget
	if !r.fresh {
		return excess, false
	}
	s.overrun = min(max(s.overrun+(excess-1)*s.sinceFresh.Seconds(), 0), maxOverrunSeconds)
	s.sinceFresh = 0
	return excess, excess > 1 && s.overrun >= toleranceSeconds
}
