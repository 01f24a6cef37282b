package report

import (
	"math"
	"time"
)

const (
	// jitter is the share of its interval by which a report may be early or late, so that nodes that started together
	// drift apart.
	jitter = 0.1
	// A change in recent usage by these shares of the node brings the next report forward.
	significantCPU, significantMemory = 0.2, 0.1
	// maxReportsPerInterval is the most reports in one interval.
	maxReportsPerInterval = 4
	firstRetry            = 2 * time.Second
)

// load is the node's recent usage, as shares of its capacity, and whether it is evicting batch work.
type load struct {
	cpu, memory float64
	evicting    bool
}

// schedule decides when to report. The zero schedule is due.
type schedule struct {
	sentAt       time.Time
	jitterFactor float64 // multiplies the wait for the next report
	reported     load
	failures     int
}

func (s *schedule) due(now time.Time, interval time.Duration, current load) bool {
	wait := interval
	changed := math.Abs(current.cpu-s.reported.cpu) >= significantCPU ||
		math.Abs(current.memory-s.reported.memory) >= significantMemory
	switch {
	case s.sentAt.IsZero():
		return true
	case s.failures > 0:
		wait = min(firstRetry<<min(s.failures-1, 16), interval) // 16 keeps the shift from overflowing
	case current.evicting != s.reported.evicting:
		return true
	case changed:
		wait = max(interval/maxReportsPerInterval, minInterval)
	}
	return now.Sub(s.sentAt) >= time.Duration(float64(wait)*s.jitterFactor)
}

// sent records a report. random is from 0 to 1.
func (s *schedule) sent(now time.Time, current load, random float64) {
	s.sentAt, s.reported, s.jitterFactor = now, current, 1+jitter*(2*random-1)
}
