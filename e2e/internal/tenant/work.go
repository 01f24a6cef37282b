package main

import (
	"log"
	"math/rand/v2"
	"net/http"
	"runtime"
	"sync"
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
