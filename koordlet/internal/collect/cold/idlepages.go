package cold

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// idlePages marks pages idle and, Config.Age later, counts those that still are. Reclaim does not see the marks.
type idlePages struct {
	config   Config
	bitmap   *os.File
	frames   *frames
	ranges   []frameRange
	marked   selection                 // the words that the last pass marked
	markedAt [chunksPerSweep]time.Time // when each chunk of memory was marked in that pass
	stride   int                       // the next pass visits one word (64 page frames) in this many
}

func openIdlePages(config Config) (Scanner, error) {
	bitmap, err := os.OpenFile(filepath.Join(config.SysRoot, "kernel/mm/page_idle/bitmap"), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	p := &idlePages{config: config, bitmap: bitmap}
	if p.ranges, err = memoryRanges(config.ProcRoot); err == nil {
		p.frames, err = openFrames(config.ProcRoot)
	}
	if err != nil {
		_ = bitmap.Close()
		return nil, err
	}
	p.stride = strideFor(time.Duration(countWords(p.ranges))*assumedWordCost, config.MaxCPUShare, config.Age)
	return p, nil
}

func (p *idlePages) Source() Source { return IdlePages }
func (p *idlePages) Close() error   { return errors.Join(p.bitmap.Close(), p.frames.close()) }

func (p *idlePages) Scan(ctx context.Context) (Result, error) {
	if p.marked.stride == 0 {
		if _, err := p.pass(ctx); err != nil {
			return Result{}, err
		}
	}
	return p.pass(ctx)
}

// pass counts the idle pages in the words (64 page frames each) that the pass before marked, and marks a new selection.
func (p *idlePages) pass(ctx context.Context) (Result, error) {
	counted, next := p.marked, newSelection(p.stride)
	p.marked = selection{} // if this pass fails, old and new marks are mixed, and none can be counted
	for step := range p.markedAt {
		p.markedAt[step] = p.markedAt[step].Add(p.config.Age)
	}
	found := coldByInode{}
	// A sweep is one pass over physical memory, a chunk at a time.
	cost, err := sweep(ctx, p.ranges, p.config.MaxCPUShare, &p.markedAt, func(_ frameRange, first, end int64) error {
		err := counted.each(first, end, func(word int64) error {
			var bits [8]byte
			if _, err := p.bitmap.ReadAt(bits[:], word*8); err != nil && !errors.Is(err, io.EOF) {
				return err
			}
			return p.frames.count(found, word, binary.NativeEndian.Uint64(bits[:]), counted.stride)
		})
		if err != nil {
			return err
		}
		return next.each(first, end, p.mark)
	})
	if err != nil {
		return Result{}, err
	}
	p.marked = next
	// A stride of n visits one word in n. A pass counts at one stride and marks at another, and the two cost about the
	// same.
	workShare := 1 / float64(next.stride)
	if counted.stride > 0 {
		workShare += 1 / float64(counted.stride)
	}
	p.stride = strideFor(time.Duration(2*float64(cost)/workShare), p.config.MaxCPUShare, p.config.Age)
	return found.result(p.config.Mount, counted.stride), nil
}

func (p *idlePages) mark(word int64) error {
	all := [8]byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff}
	// Not WriteAt: for a last, partial word the kernel reports 0 bytes written, and that would be tried for ever.
	if _, err := unix.Pwrite(int(p.bitmap.Fd()), all[:], word*8); err != nil && err != unix.ENXIO {
		return &os.PathError{Op: "write", Path: p.bitmap.Name(), Err: err}
	}
	return nil
}
