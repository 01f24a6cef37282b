package collect

import (
	"sync/atomic"
	"time"

	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

// staleAfter is the number of periods after which a reading is stale.
const staleAfter = 3

// reader reads one group of kernel files, such as those for disks. Its calls never overlap.
type reader[T any] interface {
	read(*inventory.Snapshot) T
	close()
}

// source runs a reader in its own goroutine, so that one that hangs does not delay the others. Only the collector's
// goroutine calls its methods.
type source[T any] struct {
	reader reader[T]
	period time.Duration
	due    time.Time
	done   chan struct{} // of the last read; nil before the first
	latest atomic.Pointer[reading[T]]
}

type reading[T any] struct {
	at    time.Time // when the read started
	value T
}

// anySource is a source of any type of reading.
type anySource interface {
	start(now time.Time, snapshot *inventory.Snapshot) <-chan struct{}
	busy() bool
	stop(timeout <-chan struct{})
}

// start begins a read if one is due and the last has ended. It returns a channel that closes when that read ends, or nil.
func (s *source[T]) start(now time.Time, snapshot *inventory.Snapshot) <-chan struct{} {
	if now.Before(s.due) || s.busy() {
		return nil
	}
	done := make(chan struct{})
	// A rate takes two readings, so the first read leaves the source due, and the second starts with the next sample.
	if s.done != nil {
		s.due = now.Add(s.period - sample.Period/2)
	}
	s.done = done
	go func() {
		defer close(done)
		s.latest.Store(&reading[T]{now, s.reader.read(snapshot)})
	}()
	return done
}

func (s *source[T]) busy() bool {
	select {
	case <-s.done:
		return false
	default:
		return s.done != nil
	}
}

// get returns the latest reading and when it started, or zeros if it is stale or there is none.
func (s *source[T]) get(now time.Time) (value T, at time.Time) {
	if latest := s.latest.Load(); latest != nil && now.Sub(latest.at) <= staleAfter*s.period {
		return latest.value, latest.at
	}
	return value, at
}

// stop closes the reader, unless it is still stuck in the kernel when timeout closes.
func (s *source[T]) stop(timeout <-chan struct{}) {
	if s.busy() {
		select {
		case <-s.done:
		case <-timeout:
			return
		}
	}
	s.reader.close()
}
