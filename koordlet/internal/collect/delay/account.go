package delay

import (
	"time"

	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

const (
	// learningTime is how fast a baseline follows the stalls while batch is quiet. decayTime is how fast it follows them
	// down while batch is not.
	learningTime = 20 * time.Second
	decayTime    = 10 * time.Minute
)

// account is one service's delay on one resource.
type account struct {
	latest *sample.Delay

	// stall is the last reading of the pod's pressure, which came at stallAt.
	stall   *sample.Stall
	stallAt time.Time
	// baseline is the share of time that the service stalls while batch is quiet. It is 0 until that has been seen.
	baseline float64
	learned  bool
}

// cause is what is known of why a service stalled. The zero cause is its own limit.
type cause struct {
	// weight is the part of the stalls above the baseline that is due to batch, 0 to 1.
	weight float64
	// batchQuiet says that batch left the resource alone, so that the stalls show the baseline.
	batchQuiet bool
}

// stallLine picks one line of a pressure file.
type stallLine func(*sample.Stall) sample.StallTime

func someStalled(s *sample.Stall) sample.StallTime { return s.Some }

func allStalled(s *sample.Stall) sample.StallTime {
	if s.Full == nil {
		return sample.StallTime{}
	}
	return *s.Full
}

// add records the delay since the reading before. While there is none, it returns the same pointer.
func (a *account) add(share float64, added time.Duration, traced bool) *sample.Delay {
	delay := sample.Delay{Share: share, Total: added, Traced: traced}
	if a.latest != nil {
		delay.Total += a.latest.Total
	}
	if a.latest == nil || *a.latest != delay {
		a.latest = new(delay)
	}
	return a.latest
}

// estimate returns the delay as of a reading of the pod's pressure, or nil without one. If the reading is new, it asks
// for the cause over the time that the reading covers.
func (a *account) estimate(
	stall *sample.Stall, line stallLine, now time.Time, causeOver func(window time.Duration) cause,
) *sample.Delay {
	if stall == nil {
		a.stall = nil
		return nil
	}
	if stall == a.stall {
		return a.latest
	}
	previous, window := a.stall, now.Sub(a.stallAt)
	a.stall = stall
	a.stallAt = now
	if previous == nil {
		return a.add(0, 0, false)
	}
	share, stalled := line(stall).Share, line(stall).Total-line(previous).Total
	if stalled < 0 {
		// The pod's I/O pressure has two readers, and this reading is older than the last.
		return a.add(0, 0, false)
	}
	if share > 0 && stalled > 0 {
		// A file that shows no stall is not read again, so the reading can cover less than the time since the last.
		window = time.Duration(float64(stalled) / share)
	}

	c := causeOver(window)
	switch {
	case c.batchQuiet && !a.learned:
		a.baseline = share
		a.learned = true
	case c.batchQuiet:
		a.baseline += (share - a.baseline) * min(window.Seconds()/learningTime.Seconds(), 1)
	case share < a.baseline:
		a.baseline += (share - a.baseline) * min(window.Seconds()/decayTime.Seconds(), 1)
	}
	blamed := c.weight * max(share-a.baseline, 0)
	return a.add(blamed, time.Duration(blamed*float64(window)), false)
}
