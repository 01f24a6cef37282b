package main

import (
	"fmt"
	"log"
	"slices"
	"sync"

	"headroom.dev/headroom/internal/testenv/verdict"
)

// tally is a kind of thing that the run did.
type tally int

const (
	faults tally = iota
	started
	allocations
	reserved
	migrated
	values
	tallies
)

// failure is a kind of thing that must not happen.
type failure string

const (
	restarts     failure = "services restarted"
	displaced    failure = "services displaced or lent resources counted"
	givenTwice   failure = "CPUs or GPUs given twice"
	wrongCgroups failure = "settlings with a wrong cgroup"
	yarnAdrift   failure = "failures of YARN"
	growth       failure = "things grown"
	crashes      failure = "crashes"
)

// findings gathers what the last line says. Any goroutine may call it.
type findings struct {
	mu      sync.Mutex
	counts  [tallies]int
	misses  map[failure][]string
	figures []string
}

func (f *findings) count(t tally, n int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.counts[t] += n
}

// miss counts a failure once, however often it is seen.
func (f *findings) miss(kind failure, format string, args ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.misses == nil {
		f.misses = map[failure][]string{}
	}
	if detail := fmt.Sprintf(format, args...); !slices.Contains(f.misses[kind], detail) {
		f.misses[kind] = append(f.misses[kind], detail)
		log.Printf("MISS, %s: %s", kind, detail)
	}
}

func (f *findings) figure(text string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.figures = append(f.figures, text)
}

func (f *findings) line() *verdict.Line {
	f.mu.Lock()
	defer f.mu.Unlock()
	line := &verdict.Line{}
	n := f.counts
	line.Add(min(n[faults], n[allocations], n[values]) > 0,
		"%d faults, %d pods started (%d with CPUs or GPUs, %d in a reservation, %d descheduled), %d cgroup values checked",
		n[faults], n[started], n[allocations], n[reserved], n[migrated], n[values])
	for _, kind := range []failure{restarts, displaced, givenTwice, wrongCgroups, yarnAdrift, crashes, growth} {
		line.Add(len(f.misses[kind]) == 0, "%d %s (target 0)", len(f.misses[kind]), kind)
	}
	for _, figure := range f.figures {
		line.Add(true, "%s", figure)
	}
	return line
}
