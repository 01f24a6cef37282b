package collect

import (
	"cmp"

	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

// sum adds up the usage of several cgroups without allocating. The result is usage, which points into the other fields.
// Pressure, throttling and a disk's busy share are not added: the highest is kept.
type sum struct {
	cpu     sample.CPU
	memory  sample.Memory
	cold    sample.Cold
	disk    sample.DiskIO
	network sample.Traffic
	usage   sample.Usage
}

func (s *sum) add(u *sample.Usage) {
	if u.CPU != nil {
		s.cpu.Cores += u.CPU.Cores
		s.usage.CPU = &s.cpu
	}
	if u.Memory != nil {
		addMemory(&s.memory, u.Memory)
		s.usage.Memory = &s.memory
	}
	if u.Cold != nil {
		s.cold.Anon += u.Cold.Anon
		s.cold.File += u.Cold.File
		s.usage.Cold = &s.cold
	}
	if u.Disk != nil {
		s.disk.ReadBytes += u.Disk.ReadBytes
		s.disk.WriteBytes += u.Disk.WriteBytes
		s.disk.Reads += u.Disk.Reads
		s.disk.Writes += u.Disk.Writes
		s.disk.Busy = worse(s.disk.Busy, u.Disk.Busy, func(busy *float64) float64 { return *busy })
		s.usage.Disk = &s.disk
	}
	if u.Network != nil {
		s.network.Receive += u.Network.Receive
		s.network.Transmit += u.Network.Transmit
		s.network.SpeedBits += u.Network.SpeedBits
		s.usage.Network = &s.network
	}
	s.usage.CPI = addCPI(s.usage.CPI, u.CPI)
	s.usage.Throttling = worseThrottling(s.usage.Throttling, u.Throttling)
	worst := &s.usage.Pressure
	worst.CPU = worseStall(worst.CPU, u.Pressure.CPU)
	worst.Memory = worseStall(worst.Memory, u.Pressure.Memory)
	worst.IO = worseStall(worst.IO, u.Pressure.IO)
}

func addMemory(total, part *sample.Memory) {
	if part != nil {
		total.WithoutCache += part.WithoutCache
		total.WithCache += part.WithCache
		total.WorkingSet += part.WorkingSet
	}
}

func subtractMemory(whole, part *sample.Memory) *sample.Memory {
	return &sample.Memory{
		WithoutCache: max(whole.WithoutCache-part.WithoutCache, 0),
		WithCache:    max(whole.WithCache-part.WithCache, 0),
		WorkingSet:   max(whole.WorkingSet-part.WorkingSet, 0),
	}
}

// addCPI adds the cycles and the instructions, from which cycles per instruction (CPI) follows.
func addCPI(a, b *sample.CPI) *sample.CPI {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	total := sample.CPI{Cycles: a.Cycles + b.Cycles, Instructions: a.Instructions + b.Instructions, At: a.At}
	if b.At.After(a.At) {
		total.At = b.At
	}
	return &total
}

// worse returns the one with the higher severity, and nil only if both are nil.
func worse[T any](a, b *T, severity func(*T) float64) *T {
	if a == nil || (b != nil && severity(b) > severity(a)) {
		return b
	}
	return a
}

func worseThrottling(a, b *sample.Throttling) *sample.Throttling {
	return worse(a, b, func(t *sample.Throttling) float64 { return t.Ratio })
}

func worseStall(a, b *sample.Stall) *sample.Stall {
	return worse(a, b, func(s *sample.Stall) float64 { return s.Some.Share })
}
