package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

const mebibyte = 1 << 20

// job is one thread's part of the background work.
type job struct {
	thread, threads int
	// size is in bytes, or in bytes a second for "grow".
	size int
	// target is a file to read, or an address to send to.
	target string
}

type hogs struct {
	mu      sync.Mutex
	stop    context.CancelFunc
	running sync.WaitGroup
	// done counts units of work.
	done *atomic.Int64
}

// newCounter keeps the count in a file, if one is named, where it can be read while the pod is frozen or starved.
// The file is locked for as long as the process lives.
func newCounter(path string) (*atomic.Int64, error) {
	if path == "" {
		return new(atomic.Int64), nil
	}
	fd, err := syscall.Open(path, syscall.O_RDWR|syscall.O_CREAT|syscall.O_CLOEXEC, 0o644)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(fd, syscall.LOCK_EX); err != nil {
		return nil, err
	}
	if err := syscall.Ftruncate(fd, 8); err != nil {
		return nil, err
	}
	memory, err := syscall.Mmap(fd, 0, 8, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	return (*atomic.Int64)(unsafe.Pointer(&memory[0])), nil
}

// start replaces the background work, once the last has ended.
func (h *hogs) start(kind string, part job) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.stop != nil {
		h.stop()
		h.running.Wait()
	}
	work, ok := map[string]func(context.Context, job) error{
		"": func(context.Context, job) error { return nil },

		"cpu": h.cpu, "quiet": quiet, "forks": h.forks, "bandwidth": h.bandwidth, "grow": h.grow, "allocate": h.allocate,
		"scan": h.scan, "writes": h.writes, "direct": h.direct, "flood": h.flood,
	}[kind]
	if !ok {
		return fmt.Errorf("no kind %q", kind)
	}
	var ctx context.Context
	ctx, h.stop = context.WithCancel(context.Background())
	for part.thread = range part.threads {
		own := part
		h.running.Go(func() {
			if err := work(ctx, own); err != nil && ctx.Err() == nil {
				log.Printf("%s: %v", kind, err)
				os.Exit(failedStatus)
			}
		})
	}
	return nil
}

// failedStatus tells work that failed from work that was killed.
const failedStatus = 3

func (h *hogs) cpu(ctx context.Context, _ job) error {
	for x := uint32(1); ctx.Err() == nil; h.done.Add(1) {
		x = compute(500_000, x)
	}
	return nil
}

// quiet uses a little CPU, at a level that wanders.
func quiet(ctx context.Context, _ job) error {
	var busy time.Duration
	for period := 0; ctx.Err() == nil; period++ {
		if period%20 == 0 {
			busy = time.Duration(rand.Int64N(int64(12 * time.Millisecond)))
		}
		burn(busy)
		time.Sleep(100*time.Millisecond - busy)
	}
	return nil
}

// forks runs short programs, as a build does. A fork that is refused is no work, and no failure.
func (h *hogs) forks(ctx context.Context, _ job) error {
	program, err := exec.LookPath("true")
	for err == nil && ctx.Err() == nil {
		pid, refused := syscall.ForkExec(program, []string{"true"}, nil)
		if refused != nil {
			time.Sleep(time.Millisecond)
			continue
		}
		_, err = syscall.Wait4(pid, nil, 0, nil)
		h.done.Add(1)
	}
	return err
}

func (h *hogs) bandwidth(ctx context.Context, j job) error {
	memory := pages(j.size)
	for at := 0; ctx.Err() == nil; at = (at + mebibyte) % (j.size / 2) {
		copy(memory[j.size/2+at:][:mebibyte], memory[at:])
		h.done.Add(1)
	}
	return syscall.Munmap(memory)
}

// allocate holds memory, and counts it in MiB.
func (h *hogs) allocate(ctx context.Context, j job) error {
	memory := pages(j.size)
	h.done.Add(int64(j.size / mebibyte))
	<-ctx.Done()
	return syscall.Munmap(memory)
}

// grow takes memory and never frees it, and counts it in MiB. It catches up after a delay.
func (h *hogs) grow(ctx context.Context, j job) error {
	const step = 4 * mebibyte
	for due := time.Now(); ctx.Err() == nil; h.done.Add(step / mebibyte) {
		time.Sleep(time.Until(due))
		pages(step)
		due = due.Add(time.Second * step / time.Duration(j.size))
	}
	return nil
}
