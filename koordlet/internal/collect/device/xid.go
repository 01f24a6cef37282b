package device

import (
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// faultLog follows the kernel log for the NVIDIA driver's Xid errors (its numbered fault reports). A GPU that has one
// stays unhealthy until the koordlet restarts.
type faultLog struct {
	path    string
	fd      int
	open    bool
	faulted map[string]bool // by PCI address, without the function
}

func (l *faultLog) update() error {
	if !l.open {
		fd, err := unix.Open(l.path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if err != nil {
			return &fs.PathError{Op: "open", Path: l.path, Err: err}
		}
		l.fd, l.open, l.faulted = fd, true, map[string]bool{}
		_, _ = unix.Seek(fd, 0, io.SeekEnd)
	}
	record := make([]byte, 8192) // the largest record of /dev/kmsg
	for {
		n, err := unix.Read(l.fd, record)
		if err == unix.EPIPE { // records were overwritten before we came to them
			continue
		}
		if n <= 0 {
			return nil
		}
		for line := range strings.Lines(string(record[:n])) {
			if address, critical := criticalXid(line); critical {
				l.faulted[address] = true
			}
		}
	}
}

// criticalXid reads a line such as "4,1,2,-;NVRM: Xid (PCI:0000:3b:00): 79, pid=1, GPU has fallen off the bus."
func criticalXid(line string) (address string, critical bool) {
	_, message, _ := strings.Cut(line, ";")
	rest, isXid := strings.CutPrefix(message, "NVRM: Xid (PCI:")
	address, rest, _ = strings.Cut(rest, "): ")
	code, _, _ := strings.Cut(rest, ",")
	xid, err := strconv.Atoi(code)
	applicationFaults := []int{13, 31, 43, 45, 68, 109} // caused by a program; the GPU itself is healthy
	return address, isXid && err == nil && !slices.Contains(applicationFaults, xid)
}

func (l *faultLog) has(busID string) bool {
	address, _, _ := strings.Cut(busID, ".")
	return l.faulted[address]
}

func (l *faultLog) close() {
	if l.open {
		_ = unix.Close(l.fd)
		l.open = false
	}
}
