package history

import (
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

// Field is one metric of a series. Checkpoints store them by number, so a new one goes last and needs a new version.
type Field int

// The values kept. CPU is in cores, memory in bytes, shares from 0 to 1, and the rest per second.
const (
	CPU Field = iota
	MemoryWithoutCache
	MemoryWithCache
	MemoryWithHotCache // without the page cache that is cold
	WorkingSet
	Hot  // memory that was used recently
	Cold // memory that has long gone untouched
	CPUPressure
	MemoryPressure
	IOPressure
	Throttled // share of CFS periods
	Cycles
	Instructions
	DiskRead
	DiskWrite
	DiskOperations
	DiskBusy
	Received // network bytes
	Transmitted
	fieldCount
)

// Point is a value for each field that has one.
type Point struct {
	values  [fieldCount]float64
	present uint32 // a bit for each Field
}

// Get returns a field's value, if it has one.
func (p *Point) Get(f Field) (float64, bool) { return p.values[f], p.present&(1<<f) != 0 }

// Set gives a field a value.
func (p *Point) Set(f Field, value float64) {
	p.values[f] = value
	p.present |= 1 << f
}

// PointOf flattens a usage.
func PointOf(u *sample.Usage) (p Point) {
	if u.CPU != nil {
		p.Set(CPU, u.CPU.Cores)
	}
	if u.Throttling != nil {
		p.Set(Throttled, u.Throttling.Ratio)
	}
	if u.Memory != nil {
		p.Set(MemoryWithoutCache, float64(u.Memory.WithoutCache))
		p.Set(MemoryWithCache, float64(u.Memory.WithCache))
		p.Set(WorkingSet, float64(u.Memory.WorkingSet))
	}
	if hot, cold, ok := u.HotAndCold(); ok {
		withHotCache, _ := u.WithHotCache()
		p.Set(MemoryWithHotCache, float64(withHotCache))
		p.Set(Hot, float64(hot))
		p.Set(Cold, float64(cold))
	}
	for i, stall := range [...]*sample.Stall{u.Pressure.CPU, u.Pressure.Memory, u.Pressure.IO} {
		if stall != nil {
			p.Set(CPUPressure+Field(i), stall.Some.Share)
		}
	}
	if u.CPI != nil {
		p.Set(Cycles, u.CPI.Cycles)
		p.Set(Instructions, u.CPI.Instructions)
	}
	if u.Disk != nil {
		p.Set(DiskRead, u.Disk.ReadBytes)
		p.Set(DiskWrite, u.Disk.WriteBytes)
		p.Set(DiskOperations, u.Disk.Reads+u.Disk.Writes)
		if u.Disk.Busy != nil {
			p.Set(DiskBusy, *u.Disk.Busy)
		}
	}
	if u.Network != nil {
		p.Set(Received, u.Network.Receive)
		p.Set(Transmitted, u.Network.Transmit)
	}
	return p
}
