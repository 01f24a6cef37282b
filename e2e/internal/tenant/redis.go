package main

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"headroom.dev/headroom/e2e/internal/openloop"
)

// driveRedis increments counters over one pipelined connection, since redis-benchmark has no open loop.
// One thread sends and receives: passing a request between goroutines takes longer than Redis takes to answer it.
func driveRedis(r *http.Request) ([]openloop.Request, error) {
	conn, err := net.Dial("tcp", r.FormValue("target"))
	if err != nil {
		return nil, err
	}
	// A copy of the socket is not watched by Go's poller, which would wake another thread for each reply.
	socket, err := conn.(*net.TCPConn).File()
	if err := errors.Join(err, conn.Close()); err != nil {
		return nil, err
	}
	defer socket.Close()
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil, err
	}
	requests := arrivals(r)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	controlErr := raw.Control(func(fd uintptr) { err = increment(int(fd), requests) })
	return requests, errors.Join(controlErr, err)
}

func increment(fd int, requests []openloop.Request) error {
	if err := unix.SetNonblock(fd, false); err != nil {
		return err
	}
	const keys, patience = 100_000, 30 * time.Second
	start, buffer := time.Now().Add(connectTime), make([]byte, 16<<10)
	for sent, answered := 0, 0; answered < len(requests); {
		wait := requests[len(requests)-1].Due + patience - time.Since(start)
		if wait <= 0 {
			return fmt.Errorf("%d requests have no answer after %v", sent-answered, patience)
		}
		if sent < len(requests) {
			wait = requests[sent].Due - time.Since(start)
		}
		if wait <= 0 {
			if _, err := unix.Write(fd, fmt.Appendf(buffer[:0], "INCR key%d\r\n", rand.IntN(keys))); err != nil {
				return err
			}
			sent++
			continue
		}
		if !readable(fd, wait) {
			continue
		}
		n, err := unix.Read(fd, buffer)
		if n <= 0 {
			return errors.Join(errors.New("the connection has ended"), err)
		}
		// A reply is one line. Only an error has a minus sign, since the counters are positive.
		if bytes.ContainsRune(buffer[:n], '-') {
			return fmt.Errorf("the server answers %q", buffer[:n])
		}
		for range bytes.Count(buffer[:n], []byte("\n")) {
			requests[answered].Latency = time.Since(start) - requests[answered].Due
			answered++
		}
	}
	return nil
}

// readable waits without telling Go's scheduler, which would wake other threads meanwhile.
func readable(fd int, wait time.Duration) bool {
	poll, timeout := unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}, unix.NsecToTimespec(int64(wait))
	ready, _, errno := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&poll)), 1, uintptr(unsafe.Pointer(&timeout)), 0, 0, 0)
	return errno == 0 && ready > 0
}
