// Package footprint reads what a process costs, for the benchmarks and the soak.
package footprint

import (
	"errors"
	"time"

	"github.com/prometheus/procfs"
)

const mib = 1 << 20

// Process is one process under a mount of procfs.
type Process struct {
	Proc string
	PID  int
}

// Of returns a process in this one's PID namespace.
func Of(pid int) Process { return Process{procfs.DefaultMountPoint, pid} }

// Usage is what a process has used since it started, and its memory now.
type Usage struct {
	At time.Time
	// CPU is counted in ticks of 10 ms, and includes threads that have ended.
	CPU time.Duration
	// ResidentMiB is AnonymousMiB and the pages of mapped files, such as the binary.
	ResidentMiB, AnonymousMiB, PeakMiB float64
	Descriptors                        int
}

// Usage reads it now.
func (p Process) Usage() (Usage, error) {
	proc, err := procfs.NewFS(p.Proc)
	if err != nil {
		return Usage{}, err
	}
	process, err := proc.Proc(p.PID)
	if err != nil {
		return Usage{}, err
	}
	stat, statErr := process.Stat()
	status, statusErr := process.NewStatus()
	descriptors, descriptorsErr := process.FileDescriptorsLen()
	return Usage{
		At: time.Now(), CPU: time.Duration(stat.CPUTime() * float64(time.Second)), Descriptors: descriptors,
		ResidentMiB: float64(status.VmRSS) / mib, AnonymousMiB: float64(status.RssAnon) / mib, PeakMiB: float64(status.VmHWM) / mib,
	}, errors.Join(statErr, statusErr, descriptorsErr)
}

// ExactCPU is the kernel scheduler's own count, for spans too short for ticks. It misses threads that have ended.
func (p Process) ExactCPU() (total time.Duration, err error) {
	proc, err := procfs.NewFS(p.Proc)
	if err != nil {
		return 0, err
	}
	threads, err := proc.AllThreads(p.PID)
	if err != nil {
		return 0, err
	}
	for _, thread := range threads {
		stat, err := thread.Schedstat()
		if err != nil {
			return 0, err
		}
		total += time.Duration(stat.RunningNanoseconds)
	}
	return total, nil
}
