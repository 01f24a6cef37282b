// Package runqueue measures, with eBPF, how long each service's threads wait for a CPU because of batch.
//
// A wait is due to batch while batch runs on the thread's own CPU. It is also due to batch while the thread is behind any
// other task, a nearby CPU that it may use runs only batch, and none is idle: without batch, the kernel would have sent
// the thread there. A wait in which the thread's own CPU limit ran out is never due to batch.
//
// The programs are assembled at run time for the offsets in the kernel's BTF, so the build needs no C compiler. They go
// by the cpu controller's hierarchy, on cgroup v1 and v2 alike. Nothing is pinned, so they end with the process.
package runqueue

import (
	"errors"
	"fmt"
	"io"
	"math/bits"
	"os"
	"path/filepath"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"

	"headroom.dev/headroom/internal/cgroup"
)

// license is what the programs declare. The kernel lets a program read its memory only if that is GPL-compatible.
const license = "Dual BSD/GPL"

// Kernel is what is needed to trace the running kernel.
type Kernel struct{ layout *layout }

// ReadKernel reads the kernel's BTF under sysRoot.
func ReadKernel(sysRoot string) (*Kernel, error) {
	if bits.UintSize != 64 || cpu.IsBigEndian {
		return nil, errors.New("the programs are for 64-bit little-endian machines")
	}
	file, err := os.Open(filepath.Join(sysRoot, "kernel/btf/vmlinux"))
	if err != nil {
		return nil, fmt.Errorf("%w; the kernel needs CONFIG_DEBUG_INFO_BTF", err)
	}
	defer file.Close()
	l, err := readLayout(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name(), err)
	}
	return &Kernel{layout: l}, nil
}

// Cgroups says whose tasks are in which cgroups. A task goes by the nearest listed cgroup at or above its own.
type Cgroups struct {
	Services, Batch []cgroup.Path
	// Others are neither, though they lie inside a cgroup of Batch.
	Others []cgroup.Path
}

// Tracer is the attached programs. It is not safe for concurrent use.
type Tracer struct {
	mount  cgroup.Mount
	tables *tables
	links  []io.Closer

	// classes and generation are what the maps of those names hold.
	classes    map[uint64]uint16
	generation uint16
	services   map[cgroup.Path]uint16
	// totals and previous are the last two readings of the table of delays.
	totals, previous []uint64
}

// Attach starts tracing. It takes CAP_BPF and CAP_PERFMON, or CAP_SYS_ADMIN.
func (k *Kernel) Attach(mount cgroup.Mount) (*Tracer, error) {
	tables, err := newTables()
	if err != nil {
		return nil, err
	}
	t := &Tracer{
		mount: mount, tables: tables, classes: map[uint64]uint16{},
		totals: make([]uint64, maxClasses), previous: make([]uint64, maxClasses),
	}
	err = t.attach("koord_switch", onSwitch(k.layout, tables), "sched_switch")
	if err == nil {
		err = t.attach("koord_wakeup", onWakeup(k.layout, tables), "sched_wakeup", "sched_wakeup_new")
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// attach uses raw tracepoints, which need neither tracefs nor the kernel's BTF in this process.
func (t *Tracer) attach(name string, instructions asm.Instructions, tracepoints ...string) error {
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{
		Name: name, Type: ebpf.RawTracepoint, Instructions: instructions, License: license,
	})
	if err != nil {
		return err
	}
	defer program.Close() // a link keeps it loaded
	for _, tracepoint := range tracepoints {
		attached, err := link.AttachRawTracepoint(link.RawTracepointOptions{Name: tracepoint, Program: program})
		if err != nil {
			return fmt.Errorf("attaching to %s: %w", tracepoint, err)
		}
		t.links = append(t.links, attached)
	}
	return nil
}

// Watch replaces the cgroups that are traced. It passes over one that does not exist.
func (t *Tracer) Watch(cgroups Cgroups) error {
	if err := t.numberServices(cgroups.Services); err != nil {
		return err
	}
	wanted := make(map[uint64]uint16, len(t.classes))
	want := func(path cgroup.Path, c uint16) {
		var stat unix.Stat_t
		if unix.Stat(t.mount.Dir(cgroup.CPU, path), &stat) == nil {
			wanted[stat.Ino] = c
		}
	}
	for _, path := range cgroups.Batch {
		want(path, uint16(classBatch))
	}
	for _, path := range cgroups.Others {
		want(path, uint16(classOther))
	}
	for path, c := range t.services {
		want(path, c)
	}
	return t.writeClasses(wanted)
}

// numberServices gives a class to each new service. It takes none that was in use until now, since the next Read may
// still find delay of the last owner there.
func (t *Tracer) numberServices(paths []cgroup.Path) error {
	var taken [maxClasses]bool
	for _, c := range t.services {
		taken[c] = true
	}
	services := make(map[cgroup.Path]uint16, len(paths))
	free := uint16(classFirstService)
	for _, path := range paths {
		if c, known := t.services[path]; known {
			services[path] = c
			continue
		}
		for free < maxClasses && taken[free] {
			free++
		}
		if free == maxClasses {
			return fmt.Errorf("%d services are too many; the limit is %d", len(paths), maxClasses-classFirstService)
		}
		services[path] = free
		free++
	}
	t.services = services
	return nil
}

func (t *Tracer) writeClasses(wanted map[uint64]uint16) error {
	changed := false
	for inode := range t.classes {
		if _, stays := wanted[inode]; !stays {
			if err := t.tables.classes.Delete(inode); err != nil {
				return err
			}
			changed = true
		}
	}
	for inode, c := range wanted {
		if t.classes[inode] != c {
			if err := t.tables.classes.Put(inode, c); err != nil {
				return err
			}
			changed = true
		}
	}
	t.classes = wanted
	if !changed {
		return nil
	}
	t.generation++
	return t.tables.generation.Put(uint32(0), t.generation)
}

// Read takes a reading, for Delay.
func (t *Tracer) Read() error {
	t.totals, t.previous = t.previous, t.totals
	return t.tables.delays.Lookup(uint32(0), t.totals)
}

// Delay returns the time that a service's threads waited because of batch between the last two readings, added up over
// the threads.
func (t *Tracer) Delay(service cgroup.Path) time.Duration {
	c, watched := t.services[service]
	if !watched {
		return 0
	}
	return time.Duration(t.totals[c] - t.previous[c])
}

// Close detaches the programs and frees their maps. After an error from any method, it is all that may be called.
func (t *Tracer) Close() {
	for _, attached := range t.links {
		_ = attached.Close()
	}
	t.tables.close()
}
