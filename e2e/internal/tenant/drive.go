package main

import (
	"bufio"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const connections = 32

// drive sends Poisson arrivals for some seconds, at rate, or at stepRate in every third second.
// Each latency counts from when its request was due, so one that waits for a connection pays for that too.
func drive(r *http.Request) ([]time.Duration, error) {
	random := rand.New(rand.NewPCG(uint64(number(r, "seed")), 0))
	var due []time.Duration
	for at := time.Duration(0); at < time.Duration(number(r, "seconds"))*time.Second; {
		due = append(due, at)
		rate := number(r, "rate")
		if step := number(r, "stepRate"); step > 0 && at/time.Second%3 == 1 {
			rate = step
		}
		at += time.Duration(random.ExpFloat64() / float64(rate) * float64(time.Second))
	}

	latencies, errs := make([]time.Duration, len(due)), make([]error, connections)
	queue, start := make(chan int, len(due)), time.Now().Add(20*time.Millisecond)
	var workers sync.WaitGroup
	for i := range connections {
		workers.Go(func() {
			errs[i] = request(r.FormValue("target"), queue, func(n int) { latencies[n] = time.Since(start) - due[n] })
		})
	}
	// Go's own timers can be a millisecond late, which is a whole request.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for n, at := range due {
		for wait := at - time.Since(start); wait > 0; wait = at - time.Since(start) {
			_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(wait))), nil)
		}
		queue <- n
	}
	close(queue)
	workers.Wait()
	return latencies, errors.Join(errs...)
}

func request(target string, queue <-chan int, answered func(int)) error {
	conn, err := net.Dial("tcp", target)
	if err != nil {
		return err
	}
	defer conn.Close()
	replies := bufio.NewReader(conn)
	for n := range queue {
		if _, err := io.WriteString(conn, "GET /work HTTP/1.1\r\nHost: service\r\n\r\n"); err != nil {
			return err
		}
		reply, err := http.ReadResponse(replies, nil)
		if err != nil {
			return err
		}
		if _, err := io.Copy(io.Discard, reply.Body); err != nil {
			return err
		}
		answered(n)
	}
	return nil
}
