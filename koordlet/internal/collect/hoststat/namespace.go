package hoststat

import (
	"bytes"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/collect/statfile"
)

// Namespace reads the traffic of a pod's network namespace through one of its processes.
//
// It keeps the process's /proc directory open, so a later process with the same PID is not mistaken for it. It does not
// keep net/dev open, which would keep the namespace and its links alive.
type Namespace struct {
	dir      int
	counters statfile.Counters
}

// OpenNamespace returns the network namespace of a process.
func OpenNamespace(procRoot string, pid int) (*Namespace, error) {
	dir, err := unix.Open(filepath.Join(procRoot, strconv.Itoa(pid)), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return &Namespace{dir: dir}, nil
}

// Close closes the process's directory.
func (n *Namespace) Close() { _ = unix.Close(n.dir) }

// Read returns the traffic on every link but loopback, or nil on the first call. It fails once the process has ended.
// Links that do not fit in the buffer are left out.
func (n *Namespace) Read(buffer []byte, now time.Time) (*sample.Traffic, error) {
	fd, err := unix.Openat(n.dir, "net/dev", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	size, err := unix.Read(fd, buffer)
	_ = unix.Close(fd)
	if err != nil {
		return nil, err
	}
	received, sent := sumNetDev(buffer[:size])
	rates, ok := n.counters.Rates(now, received, sent)
	if !ok {
		return nil, nil
	}
	return &sample.Traffic{Receive: rates[0], Transmit: rates[1]}, nil
}

// sumNetDev adds up lines of a name, a colon, eight receive counters and eight transmit counters, bytes first.
func sumNetDev(text []byte) (received, sent uint64) {
	for line := range bytes.Lines(text) {
		name, rest, _ := bytes.Cut(line, []byte(":"))
		var counters [9]uint64
		if string(bytes.TrimSpace(name)) != "lo" && statfile.Uints(rest, counters[:]) {
			received, sent = received+counters[0], sent+counters[8]
		}
	}
	return received, sent
}
