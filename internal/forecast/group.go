package forecast

import "time"

// Member is one pod of a group, for one resource.
type Member struct {
	// History is nil for a pod that has not been measured.
	History *History
	// Request is what the pod was promised, or zero.
	Request float64
}

// Peaks are the levels that usage is forecast to stay under, by horizon.
type Peaks struct {
	ShortTerm, LongTerm float64
}

// Outlook contains the forecasts of one group, for any risk.
type Outlook struct {
	cohorts []cohort
	// unmeasured is the sum of the requests of members without a recent value.
	unmeasured float64
}

// Pods rarely peak together, so their sum is forecast, not each alone. A sum reaches back
// only as far as its youngest pod, so pods are summed with those of about their own age:
// a newcomer does not cost the others their history.
type cohort struct {
	short, long model
	current     float64
	// claim is what the members would be given if nothing were known of them.
	// The doubted part of it belongs to members still on probation.
	claim, shortDoubted, longDoubted float64
}

const cohortCount = 5

func cohortOf(length time.Duration) int {
	bounds := [cohortCount - 1]time.Duration{ShortTerm, 2 * time.Hour, 24 * time.Hour, 72 * time.Hour}
	for i, bound := range bounds {
		if length < bound {
			return i
		}
	}
	return len(bounds)
}

// How much history a pod needs before its request stops mattering.
// Only a whole day shows what the next hours may bring.
const (
	shortProbation = ShortTerm
	longProbation  = 24 * time.Hour
)

// Fit forecasts the peak of the members' summed usage from now on.
func Fit(members []Member, now time.Time) Outlook {
	var (
		outlook   Outlook
		cohorts   [cohortCount]cohort
		histories [cohortCount][]*History
	)
	step := stepOf(now)
	for _, m := range members {
		if m.History == nil || unknown(m.History.valueAt(step)) {
			outlook.unmeasured += m.Request
			continue
		}
		current, length := float64(m.History.valueAt(step)), m.History.Length()
		claim := max(m.Request, current)
		if m.Request == 0 {
			claim = 2 * current
		}
		i := cohortOf(length)
		histories[i] = append(histories[i], m.History)
		c := &cohorts[i]
		c.current += current
		c.claim += claim
		c.shortDoubted += claim * max(0, 1-length.Seconds()/shortProbation.Seconds())
		c.longDoubted += claim * max(0, 1-length.Seconds()/longProbation.Seconds())
	}
	for i, c := range cohorts {
		if len(histories[i]) > 0 {
			sum := sharedSum(histories[i], step)
			c.short, c.long = fitModel(sum, ShortTerm), fitModel(sum, LongTerm)
			outlook.cohorts = append(outlook.cohorts, c)
		}
	}
	return outlook
}

// sharedSum adds histories up over the steps that all of them reach.
func sharedSum(histories []*History, step int64) []float64 {
	steps := maxSteps
	for _, h := range histories {
		steps = min(steps, h.stepsUpTo(step))
	}
	sum := make([]float64, steps)
	for _, h := range histories {
		h.addTo(sum, step)
	}
	return sum
}

// Peaks returns the levels that usage will exceed with the given risk. They never rise
// with the risk, and present usage <= ShortTerm <= LongTerm.
func (o Outlook) Peaks(risk Risk) Peaks {
	short, long := o.unmeasured, o.unmeasured
	for _, c := range o.cohorts {
		short += c.peak(c.short, c.shortDoubted, risk)
		long += c.peak(c.long, c.longDoubted, risk)
	}
	return Peaks{ShortTerm: short, LongTerm: max(short, long)}
}

func (c cohort) peak(m model, doubted float64, risk Risk) float64 {
	peak := max(m.peak(float64(risk)/100), c.current)
	if peak < c.claim {
		peak += (c.claim - peak) * doubted / c.claim
	}
	return peak
}
