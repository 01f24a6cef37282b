package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// compute is a fixed amount of arithmetic that touches no memory.
func compute(rounds int, x uint32) uint32 {
	for x |= 1; rounds > 0; rounds-- {
		x ^= x << 13
		x ^= x >> 17
		x ^= x << 5
	}
	return x
}

// lazyTable is a service's data: 8 MiB, which fits a last-level cache until a neighbour pushes it out.
type lazyTable struct {
	once  sync.Once
	cells []uint32
}

func (t *lazyTable) walk() uint32 {
	t.once.Do(func() {
		t.cells = make([]uint32, 2<<20)
		for i := range t.cells {
			t.cells[i] = rand.Uint32()
		}
	})
	x := rand.Uint32()
	for range 1000 {
		x = compute(400, x+t.cells[int(x)%len(t.cells)])
	}
	return x
}

// pages returns memory that the garbage collector does not know.
func pages(size int) []byte {
	memory, err := syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE|syscall.MAP_POPULATE)
	if err != nil {
		log.Fatal(err)
	}
	return memory
}

type hogs struct {
	mu   sync.Mutex
	stop context.CancelFunc
	done atomic.Int64
}

// start replaces the background work. size is in MiB, or in MiB a second for "grow".
func (h *hogs) start(kind string, threads, size int) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.stop != nil {
		h.stop()
	}
	work, ok := map[string]func(context.Context, int){
		"": func(context.Context, int) {}, "cpu": h.cpu, "bandwidth": h.bandwidth, "memory": h.memory, "quiet": h.quiet, "grow": grow, "allocate": allocate,
	}[kind]
	if !ok {
		return fmt.Errorf("no kind %q", kind)
	}
	var ctx context.Context
	ctx, h.stop = context.WithCancel(context.Background())
	for range threads {
		go work(ctx, size<<20)
	}
	return nil
}

func (h *hogs) cpu(ctx context.Context, _ int) {
	for x := uint32(1); ctx.Err() == nil; h.done.Add(1) {
		x = compute(500_000, x)
	}
}

func (h *hogs) bandwidth(ctx context.Context, size int) {
	memory := pages(size)
	for at := 0; ctx.Err() == nil; at = (at + 1<<20) % (size / 2) {
		copy(memory[size/2+at:][:1<<20], memory[at:])
		h.done.Add(1)
	}
	_ = syscall.Munmap(memory)
}

// memory allocates some, and keeps the kernel busy finding and freeing more.
func (h *hogs) memory(ctx context.Context, size int) {
	go allocate(ctx, size)
	for ; ctx.Err() == nil; h.done.Add(1) {
		_ = syscall.Munmap(pages(8 << 20))
	}
}

// quiet uses a little CPU, at a level that wanders.
func (h *hogs) quiet(ctx context.Context, _ int) {
	for ctx.Err() == nil {
		busy := time.Duration(rand.Int64N(int64(12 * time.Millisecond)))
		for range 20 {
			burn(busy)
			time.Sleep(100*time.Millisecond - busy)
		}
	}
}

func allocate(ctx context.Context, size int) {
	memory := pages(size)
	<-ctx.Done()
	_ = syscall.Munmap(memory)
}

func grow(ctx context.Context, perSecond int) {
	for tick := time.Tick(50 * time.Millisecond); ctx.Err() == nil; <-tick {
		pages(perSecond / 20)
	}
}

// burn uses so much of this thread's CPU time.
func burn(amount time.Duration) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	used := func() time.Duration {
		var now unix.Timespec
		_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now)
		return time.Duration(now.Nano())
	}
	for end, x := used()+amount, uint32(1); used() < end; {
		x = compute(20_000, x)
	}
}

func spikes(r *http.Request) (took []time.Duration, _ error) {
	for range number(r, "count") {
		time.Sleep(time.Duration(number(r, "restMs")+rand.IntN(50)) * time.Millisecond)
		start := time.Now()
		burn(time.Duration(number(r, "workMs")) * time.Millisecond)
		took = append(took, time.Since(start))
	}
	return took, nil
}
