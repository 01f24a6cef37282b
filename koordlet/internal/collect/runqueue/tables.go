package runqueue

import (
	"errors"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

const (
	// maxClasses bounds the services that are traced, and maxCgroups all the cgroups that have a class.
	maxClasses, maxCgroups = 2048, 4096
	maxWaits               = 4096
)

// tables are the maps that the programs share. They take about 1 MiB of the kernel's memory.
type tables struct {
	// classes has the class of a cgroup, by the inode of its directory. generation changes after classes does, which
	// makes the programs look each cgroup up again.
	classes    *ebpf.Map
	generation table
	// delays has each class's total in nanoseconds.
	delays table

	clocks, cpus, groups, waits table
}

func newTables() (*tables, error) {
	var errs []error
	newTable := func(name string, count, recordBytes int32) table {
		m, err := ebpf.NewMap(&ebpf.MapSpec{
			Name: "koord_" + name, Type: ebpf.Array, KeySize: 4, ValueSize: uint32(count * recordBytes), MaxEntries: 1,
			Flags: unix.BPF_F_MMAPABLE, // this aligns the records with cache lines
		})
		errs = append(errs, err)
		return table{Map: m, count: count, recordBytes: recordBytes}
	}
	classes, err := ebpf.NewMap(&ebpf.MapSpec{
		Name: "koord_classes", Type: ebpf.Hash, KeySize: 8, ValueSize: 2, MaxEntries: maxCgroups,
	})
	errs = append(errs, err)
	t := &tables{
		classes:    classes,
		generation: newTable("version", 1, 2),
		delays:     newTable("delays", maxClasses, 8),
		clocks:     newTable("clocks", maxCPUs/neighbours, clocksBytes),
		cpus:       newTable("cpus", maxCPUs, cpuBytes),
		groups:     newTable("groups", maxCgroups, groupBytes),
		waits:      newTable("waits", maxWaits, waitBytes),
	}
	for _, err := range errs {
		if err != nil {
			t.close()
			return nil, err
		}
	}
	return t, nil
}

func (t *tables) close() {
	// Closing a nil map does nothing.
	_ = errors.Join(t.classes.Close(), t.generation.Close(), t.delays.Close(),
		t.clocks.Close(), t.cpus.Close(), t.groups.Close(), t.waits.Close())
}
