package cold

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// chunksPerSweep is how many chunks a sweep (one pass over physical memory) is divided into.
	chunksPerSweep = 32
	// assumedWordCost is the CPU time for one word (64 page frames) until that has been measured. It sets the first
	// stride: a stride of n visits one word in n.
	assumedWordCost = 20 * time.Microsecond
)

// merge sorts ranges and joins those that overlap or share a word.
func merge(ranges []frameRange) []frameRange {
	slices.SortFunc(ranges, func(a, b frameRange) int { return cmp.Compare(a.first, b.first) })
	var merged []frameRange
	for _, s := range ranges {
		if last := len(merged) - 1; last >= 0 && s.first/wordFrames <= (merged[last].end-1)/wordFrames {
			merged[last].end = max(merged[last].end, s.end)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

// words is the words that contain a frameRange.
func (s frameRange) words() (first, end int64) {
	return s.first / wordFrames, (s.end + wordFrames - 1) / wordFrames
}

func countWords(ranges []frameRange) (n int64) {
	for _, s := range ranges {
		first, end := s.words()
		n += end - first
	}
	return n
}

// selection is a random sample of words: one from each run of stride consecutive words. The zero selection is empty.
type selection struct {
	stride int
	seed   uint64
}

func newSelection(stride int) selection { return selection{stride, rand.Uint64()} }

// each visits the selected words from first up to end.
func (s selection) each(first, end int64, visit func(word int64) error) error {
	if s.stride == 0 {
		return nil
	}
	stride := int64(s.stride)
	for run := first / stride; run*stride < end; run++ {
		word := run*stride + int64(rand.NewPCG(s.seed, uint64(run)).Uint64()%uint64(stride))
		if word < first || word >= end {
			continue
		}
		if err := visit(word); err != nil {
			return err
		}
	}
	return nil
}

// strideFor returns the smallest stride at which one sweep per period uses at most budget (a share of one core).
// fullCost is the CPU time to visit every word.
func strideFor(fullCost time.Duration, budget float64, period time.Duration) int {
	return max(int(math.Ceil(fullCost.Seconds()/(budget*period.Seconds()))), 1)
}

// sweep calls work on the ranges a chunk at a time, and sleeps after each for long enough to use at most budget (a
// share of one core). No step starts before its entry in notBefore, which is then set to when it ended. It returns the
// CPU time used.
func sweep(ctx context.Context, ranges []frameRange, budget float64, notBefore *[chunksPerSweep]time.Time,
	work func(s frameRange, first, end int64) error,
) (time.Duration, error) {
	var used time.Duration
	var resumeAt time.Time
	for step := range int64(chunksPerSweep) {
		if err := sleepUntil(ctx, slices.MaxFunc([]time.Time{resumeAt, notBefore[step]}, time.Time.Compare)); err != nil {
			return 0, err
		}
		began := time.Now()
		cost, err := cpuTimeOf(func() error {
			for _, s := range ranges {
				first, end := s.words()
				if err := work(s, first+(end-first)*step/chunksPerSweep, first+(end-first)*(step+1)/chunksPerSweep); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return 0, err
		}
		used += cost
		notBefore[step], resumeAt = time.Now(), began.Add(time.Duration(float64(cost)/budget))
	}
	return used, sleepUntil(ctx, resumeAt)
}

// cpuTimeOf times work by the CPU it uses, so that waiting on a busy node does not count.
func cpuTimeOf(work func() error) (time.Duration, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, after unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &before)
	err := work()
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &after)
	return time.Duration(after.Nano() - before.Nano()), err
}
