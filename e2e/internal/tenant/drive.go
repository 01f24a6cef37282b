package main

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"headroom.dev/headroom/e2e/internal/openloop"
)

const (
	connections = 32
	// connectTime passes before the first request is due.
	connectTime = 20 * time.Millisecond
)

func arrivals(r *http.Request) []openloop.Request {
	return openloop.Arrivals(number(r, "rate"), time.Duration(number(r, "seconds"))*time.Second, uint64(number(r, "seed")))
}

// drive loads another tenant's /work.
func drive(r *http.Request) ([]openloop.Request, error) {
	requests, errs := arrivals(r), make([]error, connections)
	queue, start := make(chan int, len(requests)), time.Now().Add(connectTime)
	var workers sync.WaitGroup
	for i := range connections {
		workers.Go(func() {
			errs[i] = request(r.FormValue("target"), queue, func(n int) { requests[n].Latency = time.Since(start) - requests[n].Due })
		})
	}
	// Go's own timers can be a millisecond late, which is a whole request.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for n := range requests {
		for wait := requests[n].Due - time.Since(start); wait > 0; wait = requests[n].Due - time.Since(start) {
			_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(wait))), nil)
		}
		queue <- n
	}
	close(queue)
	workers.Wait()
	return requests, errors.Join(errs...)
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
