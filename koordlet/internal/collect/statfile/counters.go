package statfile

import "time"

// Counters turns up to four running totals, read together, into rates.
type Counters struct {
	at     time.Time
	totals [4]uint64
}

// Rates records the totals and returns their growth per second. There is none for the first reading,
// nor when a total has gone down, which means that it was reset.
func (c *Counters) Rates(now time.Time, totals ...uint64) (rates [4]float64, ok bool) {
	seconds := now.Sub(c.at).Seconds()
	ok = !c.at.IsZero() && seconds > 0
	for i, total := range totals {
		ok = ok && total >= c.totals[i]
		rates[i] = float64(total-c.totals[i]) / seconds
		c.totals[i] = total
	}
	c.at = now
	if !ok {
		return [4]float64{}, false
	}
	return rates, true
}

// Unchanged records a reading for which the totals are known not to have grown.
func (c *Counters) Unchanged(now time.Time) { c.at = now }
