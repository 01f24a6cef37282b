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

	sinceCut     time.Duration
	averageBatch float64 // in cores
	// budgets has the signals that have had any delay lately.
	budgets map[signal]*budgetState
}

// budgetState is how one signal has fared against its budget.
type budgetState struct {
	averageExcess float64
	// overrun is the seconds' worth of budget by which the service is over, up to toleranceSeconds.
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
	c.averageBatch += (load.batch - c.averageBatch) * smoothing
	c.sinceCut += elapsed
	overBudget, averageExcess := c.observe(readings, load.batch <= nearMinimumFactor*minCores, elapsed, smoothing)

	switch {
	case overBudget > 0:
		cores := max(load.batch*max(cutTo/overBudget, minDecreaseFactor), minCores)
		if !c.limiting || cores < c.cores {
			c.cores = cores
		}
		c.limiting = true
		c.sinceCut = 0
	case !c.limiting || c.sinceCut <= increaseDelay:
	case averageExcess > 1 && c.excess > 1:
		c.cores = max(min(c.cores, c.averageBatch*growTo/averageExcess), minCores)
	case !pauseIncrease && c.excess <= 1:
		affordable := math.Inf(1)
		if binding := load.batch >= bindingShare*c.cores; binding && averageExcess > 0 {
			affordable = c.averageBatch * growTo / averageExcess
		}
		c.cores = max(c.cores, min(affordable, c.cores+increasePerSecond*load.capacity*elapsed.Seconds()))
		c.limiting = c.cores < threshold
	}
}

// observe sets c.excess. It returns the worst excess among the services that have used up their tolerance, or 0, and
// the worst average excess among all.
func (c *pressureController) observe(
	readings []reading, batchAtMinimum bool, elapsed time.Duration, smoothing float64,
) (overBudget, averageExcess float64) {
	if c.budgets == nil {
		c.budgets = map[signal]*budgetState{}
	}
	c.excess = 0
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
		c.excess = max(c.excess, excess)
		averageExcess = max(averageExcess, state.averageExcess)
		if mustCut {
			overBudget = max(overBudget, excess)
		}
	}
	maps.DeleteFunc(c.budgets, func(_ signal, state *budgetState) bool { return !state.listed })
	for _, state := range c.budgets {
		state.listed = false
	}
	return overBudget, averageExcess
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
	s.overrun = min(max(s.overrun+(excess-1)*s.sinceFresh.Seconds(), 0), toleranceSeconds)
	s.sinceFresh = 0
	return excess, excess > 1 && s.overrun == toleranceSeconds
}
