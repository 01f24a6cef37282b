package exporter

import (
	"slices"
	"strconv"

	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

// Hot memory was used recently, and cold memory was not. psi is pressure stall information, and cpi is cycles per
// instruction.
type usageFamilies struct {
	cores, memory, memoryWithCache, memoryWithHotCache, workingSet, cold family
	throttled, psi, cpi, diskBytes, diskOperations, traffic              family
	// Only a single cgroup, or the machine, has running totals.
	cpuSeconds, stalledSeconds, throttledSeconds family
}

func newUsageFamilies(c *catalog, name string, hasTotals bool, labels ...string) usageFamilies {
	gauge := func(suffix, help string, more ...string) family {
		return c.gauge(name+"_"+suffix, help, slices.Concat(labels, more)...)
	}
	f := usageFamilies{
		cores:              gauge("used_cpu_cores", "CPU in use."),
		memory:             gauge("used_memory_bytes", "Memory in use, without page cache."),
		memoryWithCache:    gauge("used_memory_with_page_cache_bytes", "Memory in use, with page cache."),
		memoryWithHotCache: gauge("used_memory_with_hot_page_cache_bytes", "Memory in use, less cold page cache."),
		workingSet:         gauge("working_set_bytes", "Memory as the kubelet counts it."),
		cold:               gauge("cold_memory_bytes", "Evictable memory that has gone untouched.", "type"),
		throttled:          gauge("cpu_throttled_ratio", "Share of CFS periods that ran out of quota."),
		psi: gauge("psi", "Percentage of time stalled, as the kernel averages it.",
			"psi_resource_type", "psi_precision", "psi_degree", "cpu_full_supported"),
		cpi: gauge("cpi", "Cycles, and instructions, per second. CPI is the first over the second.",
			"cpi_field"),
		diskBytes:      gauge("disk_bytes_per_second", "I/O on physical disks.", "direction"),
		diskOperations: gauge("disk_operations_per_second", "I/O operations on physical disks.", "direction"),
		traffic:        gauge("network_bytes_per_second", "Network traffic.", "direction"),
	}
	if hasTotals {
		counter := func(suffix, help string, more ...string) family {
			return c.counter(name+"_"+suffix, help, slices.Concat(labels, more)...)
		}
		f.cpuSeconds = counter("cpu_seconds_total", "Time spent running.")
		f.stalledSeconds = counter("stalled_seconds_total", "Time in which some task waited for a resource.", "resource")
		f.throttledSeconds = counter("cpu_throttled_seconds_total", "Time held back by a CPU limit.")
	}
	return f
}

func (f *usageFamilies) emit(s emitter, u *sample.Usage) {
	if u.CPU != nil {
		s.emit(f.cores, u.CPU.Cores)
		s.emit(f.cpuSeconds, u.CPU.Total.Seconds())
	}
	if u.Throttling != nil {
		s.emit(f.throttled, u.Throttling.Ratio)
		s.emit(f.throttledSeconds, u.Throttling.TotalTime.Seconds())
	}
	if u.Memory != nil {
		s.emit(f.memory, float64(u.Memory.WithoutCache))
		s.emit(f.memoryWithCache, float64(u.Memory.WithCache))
		s.emit(f.workingSet, float64(u.Memory.WorkingSet))
	}
	if bytes, ok := u.WithHotCache(); ok {
		s.emit(f.memoryWithHotCache, float64(bytes))
	}
	if u.Cold != nil {
		s.emit(f.cold, float64(u.Cold.Anon), "anon")
		s.emit(f.cold, float64(u.Cold.File), "file")
	}
	if u.CPI != nil {
		s.emit(f.cpi, u.CPI.Cycles, "cycles")
		s.emit(f.cpi, u.CPI.Instructions, "instructions")
	}
	if u.Disk != nil {
		s.emit(f.diskBytes, u.Disk.ReadBytes, "read")
		s.emit(f.diskBytes, u.Disk.WriteBytes, "write")
		s.emit(f.diskOperations, u.Disk.Reads, "read")
		s.emit(f.diskOperations, u.Disk.Writes, "write")
	}
	if u.Network != nil {
		s.emit(f.traffic, u.Network.Receive, "receive")
		s.emit(f.traffic, u.Network.Transmit, "transmit")
	}
	f.emitPressure(s, u.Pressure)
}

func (f *usageFamilies) emitPressure(s emitter, p sample.Pressure) {
	cpuFull := strconv.FormatBool(p.CPU != nil && p.CPU.Full != nil)
	for i, stall := range [...]*sample.Stall{p.CPU, p.Memory, p.IO} {
		if stall == nil {
			continue
		}
		resource := [...]string{"cpu", "mem", "io"}[i]
		s.emit(f.stalledSeconds, stall.Some.Total.Seconds(), resource)
		s.emit(f.psi, 100*stall.Some.Avg10, resource, "avg10", "some", cpuFull)
		if stall.Full != nil {
			s.emit(f.psi, 100*stall.Full.Avg10, resource, "avg10", "full", cpuFull)
		}
	}
}
