package perf

import (
	"slices"
	"time"

	"k8s.io/utils/cpuset"

	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

const (
	// opensPerRound bounds the descriptors opened in one call of Round, each of which interrupts a CPU.
	opensPerRound = 256
	// maxAge is how long a cgroup that waits for its next turn keeps its last value.
	maxAge = 10 * time.Minute
)

// Target is a cgroup to count.
type Target struct {
	Dir string
	// Busy is false for a cgroup that hardly runs. It gets no turn, as its cycles per instruction would be noise.
	Busy bool
}

// Rotation counts many cgroups within a budget of descriptors. When they do not all fit, they take turns.
// It is not safe for concurrent use.
type Rotation struct {
	events Events
	budget int
	cpus   cpuset.CPUSet
	round  int
	turns  map[string]*turn
}

// turn is one cgroup's state in the rotation.
type turn struct {
	counter  *Counter // nil while waiting
	openedIn int      // the round in which it last began to be counted
	latest   *sample.CPI
}

// NewRotation returns a Rotation that keeps at most budget descriptors open.
func NewRotation(events Events, budget int) *Rotation {
	return &Rotation{events: events, budget: budget}
}

// Slots is how many cgroups can be counted at once.
func (r *Rotation) Slots(cpus cpuset.CPUSet) int {
	return r.budget / (descriptorsPerCPU * max(cpus.Size(), 1))
}

// Round reads what is being counted, gives the next turns, and returns each target's latest value by directory.
func (r *Rotation) Round(targets []Target, cpus cpuset.CPUSet, now time.Time) map[string]*sample.CPI {
	r.round++
	results := map[string]*sample.CPI{}
	turns := make(map[string]*turn, len(targets))
	var counting []*turn
	var waiting []string
	for _, target := range targets {
		t := r.turns[target.Dir]
		delete(r.turns, target.Dir)
		if t == nil {
			t = &turn{}
		}
		turns[target.Dir] = t
		if t.counter != nil {
			t.latest = t.counter.Read(now)
			if !cpus.Equals(r.cpus) {
				t.stop()
			}
		}
		if t.latest != nil && now.Sub(t.latest.At) < maxAge {
			results[target.Dir] = t.latest
		}
		if t.counter != nil {
			counting = append(counting, t)
		} else if target.Busy {
			waiting = append(waiting, target.Dir)
		}
	}
	r.Close() // the turns still in r.turns are of cgroups that have gone
	r.turns, r.cpus = turns, cpus

	slices.SortStableFunc(counting, func(a, b *turn) int { return a.openedIn - b.openedIn })
	slices.SortStableFunc(waiting, func(a, b string) int { return turns[a].openedIn - turns[b].openedIn })
	free := r.Slots(cpus) - len(counting)
	opens := max(opensPerRound/(descriptorsPerCPU*max(cpus.Size(), 1)), 1)
	for _, dir := range waiting[:min(len(waiting), opens, r.Slots(cpus))] {
		if free == 0 {
			counting[0].stop()
			counting, free = counting[1:], 1
		}
		t := turns[dir]
		t.openedIn = r.round
		// One that fails has most likely just ended, and goes to the back of the queue.
		if t.counter, _ = Open(dir, cpus, r.events, now); t.counter != nil {
			free--
		}
	}
	return results
}

func (t *turn) stop() {
	if t.counter != nil {
		t.counter.Close()
		t.counter = nil
	}
}

// Close stops all counting.
func (r *Rotation) Close() {
	for _, t := range r.turns {
		t.stop()
	}
}
