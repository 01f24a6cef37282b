// Package perf counts cycles and instructions by cgroup, with perf_event_open.
package perf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
	"k8s.io/utils/cpuset"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

// descriptorsPerCPU is how many file descriptors it takes to count one cgroup on one CPU.
const descriptorsPerCPU = 2

// Events names the two perf events to count, by perf_event_attr's type and config.
type Events struct {
	Type                 uint32
	Cycles, Instructions uint64
}

// Hardware is the CPU's own cycles and instructions.
func Hardware() Events {
	return Events{unix.PERF_TYPE_HARDWARE, unix.PERF_COUNT_HW_CPU_CYCLES, unix.PERF_COUNT_HW_INSTRUCTIONS}
}

// Counter counts one cgroup on a set of CPUs.
type Counter struct {
	groups []group
	readAt time.Time
}

// group is one CPU's two events, which the kernel schedules together: multiplexing cannot skew their ratio.
type group struct {
	leader, member int // file descriptors, of cycles and of instructions
	last           reading
}

// reading is a group's running totals. enabled and running are nanoseconds.
type reading struct{ enabled, running, cycles, instructions uint64 }

// Dir returns the directory by which perf_event_open identifies a cgroup: in the v2 hierarchy, unless the perf_event
// controller is mounted on v1.
func Dir(mount cgroup.Mount, path cgroup.Path) string {
	unified, hasUnified := mount.UnifiedDir(path)
	if hasUnified && unix.Access(mount.Dir(cgroup.PerfEvent, cgroup.Root), unix.F_OK) != nil {
		return unified
	}
	return mount.Dir(cgroup.PerfEvent, path)
}

// Open starts counting the cgroup whose Dir is dir.
func Open(dir string, cpus cpuset.CPUSet, events Events, now time.Time) (*Counter, error) {
	dirFD, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", dir, err)
	}
	defer unix.Close(dirFD)
	counter := &Counter{readAt: now}
	err = errors.New("no CPU")
	for _, cpu := range cpus.List() {
		var g group
		g, err = openGroup(dirFD, cpu, events)
		switch {
		case err == nil:
			counter.groups = append(counter.groups, g)
		case errors.Is(err, unix.ENODEV), errors.Is(err, unix.ENOENT): // gone offline, or a kind of core without these events
		default:
			counter.Close()
			return nil, fmt.Errorf("perf_event_open: %w", err)
		}
	}
	if len(counter.groups) == 0 {
		return nil, fmt.Errorf("perf_event_open: %w", err)
	}
	return counter, nil
}

func openGroup(dirFD, cpu int, events Events) (group, error) {
	open := func(config uint64, leader int) (int, error) {
		attr := unix.PerfEventAttr{
			Type:        events.Type,
			Config:      config,
			Size:        uint32(unsafe.Sizeof(unix.PerfEventAttr{})),
			Read_format: unix.PERF_FORMAT_GROUP | unix.PERF_FORMAT_TOTAL_TIME_ENABLED | unix.PERF_FORMAT_TOTAL_TIME_RUNNING,
		}
		if leader < 0 {
			attr.Bits = unix.PerfBitDisabled // until its member is there
		}
		return unix.PerfEventOpen(&attr, dirFD, cpu, leader, unix.PERF_FLAG_PID_CGROUP|unix.PERF_FLAG_FD_CLOEXEC)
	}
	leader, err := open(events.Cycles, -1)
	if err != nil {
		return group{}, err
	}
	member, err := open(events.Instructions, leader)
	if err != nil {
		_ = unix.Close(leader)
		return group{}, err
	}
	g := group{leader: leader, member: member}
	if err := unix.IoctlSetInt(leader, unix.PERF_EVENT_IOC_ENABLE, unix.PERF_IOC_FLAG_GROUP); err != nil {
		g.close()
		return group{}, err
	}
	return g, nil
}

func (g group) close() {
	_ = unix.Close(g.member)
	_ = unix.Close(g.leader)
}

// Read returns the rates since the last Read, or since Open. It is nil if the cgroup did not run, or ran only while
// other users had the hardware counters.
func (c *Counter) Read(now time.Time) *sample.CPI {
	cpi := sample.CPI{At: now}
	seconds := now.Sub(c.readAt).Seconds()
	c.readAt = now
	for i := range c.groups {
		g := &c.groups[i]
		var raw [5 * 8]byte // the number of events, two times, two counts
		if n, err := unix.Read(g.leader, raw[:]); err != nil || n != len(raw) {
			continue // offline
		}
		word := func(i int) uint64 { return binary.NativeEndian.Uint64(raw[i*8:]) }
		next := reading{enabled: word(1), running: word(2), cycles: word(3), instructions: word(4)}
		cycles, instructions := scale(g.last, next)
		cpi.Cycles += cycles / seconds
		cpi.Instructions += instructions / seconds
		g.last = next
	}
	if seconds <= 0 || cpi.Cycles == 0 || cpi.Instructions == 0 {
		return nil
	}
	return &cpi
}

// scale corrects for multiplexing: it estimates the counts between two readings as if the group had had the hardware
// counters all the time.
func scale(last, next reading) (cycles, instructions float64) {
	if next.running <= last.running || next.enabled < last.enabled || next.cycles < last.cycles ||
		next.instructions < last.instructions {
		return 0, 0
	}
	factor := float64(next.enabled-last.enabled) / float64(next.running-last.running)
	return float64(next.cycles-last.cycles) * factor, float64(next.instructions-last.instructions) * factor
}

// Close stops counting.
func (c *Counter) Close() {
	for _, g := range c.groups {
		g.close()
	}
	c.groups = nil
}
