// Package hoststat reads the whole machine's CPU, memory, pressure, disks and network.
// No reader is safe for concurrent use.
package hoststat

import (
	"bytes"
	"fmt"
	"path/filepath"
	"time"

	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/collect/statfile"
)

// tick is the unit of /proc/stat on amd64 and arm64.
const tick = 10 * time.Millisecond

// Node reads the machine's CPU, memory and pressure.
type Node struct {
	procRoot, sysRoot string
	now               func() time.Time
	reader            *statfile.Reader
	files             map[string]*statfile.File
	cpus              map[int]statfile.Counters
	pressure          [3]statfile.Counters
}

// NewNode returns a Node that reads the given mounts.
func NewNode(procRoot, sysRoot string, now func() time.Time) *Node {
	return &Node{
		procRoot: procRoot, sysRoot: sysRoot, now: now,
		reader: statfile.NewReader(32), // enough for the files of /proc and of most machines' NUMA nodes
		files:  map[string]*statfile.File{},
		cpus:   map[int]statfile.Counters{},
	}
}

func (n *Node) read(root, name string) ([]byte, error) {
	file := n.files[name]
	if file == nil {
		file = new(statfile.File)
		n.files[name] = file
	}
	return n.reader.Read(file, func() string { return filepath.Join(root, name) })
}

// Close closes every file.
func (n *Node) Close() {
	for _, file := range n.files {
		n.reader.Close(file)
	}
}

// CPUs is the usage of the online CPUs.
type CPUs struct {
	Online int
	Total  *sample.CPU     // nil on the first reading
	ByID   map[int]float64 // cores in use on each CPU, except one that has just come online
}

// CPUs reads /proc/stat. Time spent waiting for I/O or stolen by a hypervisor does not count as usage.
func (n *Node) CPUs() (CPUs, error) {
	text, err := n.read(n.procRoot, "stat")
	if err != nil {
		return CPUs{}, err
	}
	now := n.now()
	cpus := CPUs{ByID: make(map[int]float64, len(n.cpus))}
	var total sample.CPU
	// Each CPU's own line is used, not the sum's, so that hotplug changes nothing but that CPU's value.
	for line := range bytes.Lines(text) {
		name, rest := statfile.Field(line)
		number, isCPU := bytes.CutPrefix(name, []byte("cpu"))
		if !isCPU {
			break
		}
		var times [7]uint64 // user, nice, system, idle, iowait, irq, softirq
		if !statfile.Uints(rest, times[:]) {
			return CPUs{}, fmt.Errorf("%s/stat: cannot read the line %.80q", n.procRoot, line)
		}
		busy := times[0] + times[1] + times[2] + times[5] + times[6]
		id, isSingleCPU := statfile.Uint(number)
		if !isSingleCPU {
			total.Total = time.Duration(busy) * tick
			continue
		}
		cpus.Online++
		counters := n.cpus[int(id)]
		if rates, ok := counters.Rates(now, busy); ok {
			cpus.ByID[int(id)] = rates[0] * tick.Seconds()
			total.Cores += rates[0] * tick.Seconds()
		}
		n.cpus[int(id)] = counters
	}
	if len(cpus.ByID) > 0 {
		total.Cores = min(total.Cores, float64(cpus.Online))
		cpus.Total = &total
	}
	return cpus, nil
}

// Memory reads /proc/meminfo, and returns the memory in use and MemTotal, in bytes.
func (n *Node) Memory() (*sample.Memory, int64, error) {
	text, err := n.read(n.procRoot, "meminfo")
	if err != nil {
		return nil, 0, err
	}
	keys := []string{
		"MemTotal:", "MemFree:", "MemAvailable:", "Inactive(file):", "AnonPages:", "Cached:", "Buffers:", "SwapCached:",
	}
	var kib [8]uint64
	if !statfile.Lookup(text, keys, kib[:]) {
		return nil, 0, fmt.Errorf("%s/meminfo lacks a line that Linux has had since 3.14", n.procRoot)
	}
	total := int64(kib[0]) << 10
	withCache := total - int64(kib[1])<<10
	withoutCache := total - int64(kib[2])<<10
	return &sample.Memory{
		WithoutCache: withoutCache,
		// MemAvailable leaves the kernel's reserve out, so with little cache it is below MemFree.
		WithCache:  max(withCache, withoutCache),
		WorkingSet: max(int64(kib[4]+kib[5]+kib[6]+kib[7])-int64(kib[3]), 0) << 10,
	}, total, nil
}

// NUMAMemory reads one NUMA node's memory. It has no MemAvailable, so file pages and reclaimable slab count as cache.
func (n *Node) NUMAMemory(id int) *sample.Memory {
	text, _ := n.read(n.sysRoot, fmt.Sprintf("devices/system/node/node%d/meminfo", id))
	keys := []string{"MemTotal:", "MemFree:", "Inactive(file):", "Active(file):", "SReclaimable:"}
	for i, key := range keys {
		keys[i] = fmt.Sprintf("Node %d %s", id, key)
	}
	var kib [5]uint64
	if !statfile.Lookup(text, keys, kib[:]) {
		return nil
	}
	used := int64(kib[0]-kib[1]) << 10
	return &sample.Memory{
		WithoutCache: max(used-int64(kib[2]+kib[3]+kib[4])<<10, 0),
		WithCache:    used,
		WorkingSet:   max(used-int64(kib[2])<<10, 0),
	}
}

// Pressure reads /proc/pressure.
func (n *Node) Pressure() (sample.Pressure, error) {
	var stalls [3]*sample.Stall
	for i, name := range [...]string{"pressure/cpu", "pressure/memory", "pressure/io"} {
		text, err := n.read(n.procRoot, name)
		if err != nil {
			return sample.Pressure{}, err
		}
		stalls[i] = statfile.Stall(text, &n.pressure[i], n.now())
	}
	if stalls[0] != nil {
		stalls[0].Full = nil // the kernel prints zeros: it is undefined for a whole machine
	}
	return sample.Pressure{CPU: stalls[0], Memory: stalls[1], IO: stalls[2]}, nil
}
