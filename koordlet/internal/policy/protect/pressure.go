package protect

import (
	"time"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
)

// Pressure is measured against its target, at 1. Above that batch is cut, by enough to land at aim
// if waiting is in proportion to batch's use. Under giveBackBelow it grows. Between the two nothing
// moves, and because a cut lands there, the allowance comes to rest instead of swinging.
const (
	aim           = 0.75
	giveBackBelow = 0.5
	deepestCut    = 0.25
	// giveBackPerSecond is a share of the node: from nothing to all of it in 20 s.
	giveBackPerSecond = 0.05
	// settleTime follows each cut before anything is given back.
	settleTime = 2 * time.Second
	// retreatTime is how long batch stays under a level at which it last hurt, unless the services' load falls.
	retreatTime = 20 * time.Second
	ownLife     = 10 * time.Minute
)

// controller turns the services' pressure into a ceiling on batch's CPU.
type controller struct {
	limiting bool
	cores    float64
	// excess is the latest pressure that is batch's fault.
	excess float64

	sinceCut time.Duration
	// hurtAt is batch's use at the last cut, and servicesAt the services'.
	hurtAt, servicesAt float64
	own                map[signal]ownPressure
}

// ownPressure is what a service has even with batch at its floor: wake-up latency, and other services.
type ownPressure struct {
	level float64
	// trust is how much longer that measurement counts.
	trust time.Duration
}

func (c *controller) step(readings []reading, config *slo.PressureStrategy, load load, floor, budget float64, elapsed time.Duration, hold bool) {
	excess, fresh, unproven := c.blame(readings, config, load, floor, elapsed)
	c.excess, c.sinceCut = excess, c.sinceCut+elapsed
	eased := load.services < 0.8*c.servicesAt
	switch {
	case unproven:
		// Nobody knows how much of it is batch's doing until batch has stood aside.
		c.limiting, c.cores, c.sinceCut, c.hurtAt = true, floor, 0, budget*2
	case fresh > 1:
		c.limiting, c.cores = true, max(load.batch*max(aim/fresh, deepestCut), floor)
		c.sinceCut, c.hurtAt, c.servicesAt = 0, load.batch, load.services
	case c.limiting && !hold && (excess < giveBackBelow || (eased && excess < aim)) && c.sinceCut > settleTime:
		next := c.cores + giveBackPerSecond*load.capacity*elapsed.Seconds()
		if c.sinceCut < retreatTime && !eased {
			next = max(min(next, 0.9*c.hurtAt), c.cores)
		}
		c.cores, c.limiting = next, next < budget
	}
}

// blame returns the worst pressure that batch can be causing, and the worst of it that has not been acted on.
// unproven means that a service is over its target and its own pressure is unknown.
func (c *controller) blame(readings []reading, config *slo.PressureStrategy, load load, floor float64, elapsed time.Duration) (worst, worstFresh float64, unproven bool) {
	targets := map[kind]int64{kindCPU: *config.CPUPercent, kindMemory: *config.MemoryPercent, kindIO: *config.IOPercent}
	own := make(map[signal]ownPressure, len(readings))
	for _, r := range readings {
		target := float64(targets[r.kind]) / 100
		if target == 0 {
			continue
		}
		base, trust := c.own[r.signal].level, max(c.own[r.signal].trust-elapsed, 0)
		innocent := load.batch <= 1.5*floor || (r.kind == kindIO && !load.batchDoesIO)
		switch {
		case r.fresh && innocent:
			base, trust = max(r.value, (base+r.value)/2), ownLife
		case r.fresh && r.value < base:
			base += (r.value - base) * 0.05
		}
		own[r.signal] = ownPressure{base, trust}
		if excess := (r.value - base) / target; !innocent {
			if worst = max(worst, excess); r.fresh {
				worstFresh, unproven = max(worstFresh, excess), unproven || (excess > 1 && trust == 0)
			}
		}
	}
	c.own = own
	return worst, worstFresh, unproven
}
