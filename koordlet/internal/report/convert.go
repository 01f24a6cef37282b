package report

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/report/history"
)

// Memory is rounded to one of these, which makes it short and easy to read.
const (
	kibibyte = 1 << 10
	mebibyte = 1 << 20
)

func milli(cores float64) resource.Quantity {
	return *resource.NewMilliQuantity(int64(math.Round(cores*1000)), resource.DecimalSI)
}

func binary(bytes float64, unit int64) resource.Quantity {
	return *resource.NewQuantity(int64(math.Round(bytes/float64(unit)))*unit, resource.BinarySI)
}

// decimal keeps three significant digits, so that 12345678 reads 12300k.
func decimal(value float64) resource.Quantity {
	unit := int64(1)
	for value/float64(unit) >= 1000 {
		unit *= 10
	}
	return *resource.NewQuantity(int64(math.Round(value/float64(unit)))*unit, resource.DecimalSI)
}

// resources returns CPU and the given kind of memory, which is rounded to unit bytes. Memory with hot (recently used)
// page cache is unknown until a scan for cold pages has ended. Until then memory without page cache is used.
func resources(p *history.Point, memory history.Field, unit int64) slo.ResourceMap {
	cores, _ := p.Get(history.CPU)
	bytes, ok := p.Get(memory)
	if !ok {
		bytes, _ = p.Get(history.MemoryWithoutCache)
	}
	return resourceMap(cores, bytes, unit)
}

func resourceMap(cores, bytes float64, unit int64) slo.ResourceMap {
	return slo.ResourceMap{
		Resources: corev1.ResourceList{corev1.ResourceCPU: milli(cores), corev1.ResourceMemory: binary(bytes, unit)},
	}
}

// detail returns the metrics other than CPU and memory usage. Memory is rounded to unit.
func detail(p *history.Point, unit int64) (d slo.Detail) {
	percent := func(f history.Field) *float64 {
		if share, ok := p.Get(f); ok {
			return new(math.Round(share*1000) / 10)
		}
		return nil
	}
	amount := func(f history.Field) *resource.Quantity {
		if bytes, ok := p.Get(f); ok {
			return new(binary(bytes, unit))
		}
		return nil
	}
	pressure := slo.Pressure{
		CPU: percent(history.CPUPressure), Memory: percent(history.MemoryPressure), IO: percent(history.IOPressure),
	}
	if pressure != (slo.Pressure{}) {
		d.Pressure = &pressure
	}
	d.Throttled = percent(history.Throttled)
	if instructions, _ := p.Get(history.Instructions); instructions > 0 {
		cycles, _ := p.Get(history.Cycles)
		d.CPI = new(math.Round(cycles/instructions*100) / 100)
	}
	memory := slo.MemoryDetail{
		WorkingSet: amount(history.WorkingSet), Hot: amount(history.Hot), Cold: amount(history.Cold),
	}
	if memory != (slo.MemoryDetail{}) {
		d.Memory = &memory
	}
	if read, ok := p.Get(history.DiskRead); ok {
		written, _ := p.Get(history.DiskWrite)
		operations, _ := p.Get(history.DiskOperations)
		d.Disk = &slo.DiskUsage{
			Read: decimal(read), Write: decimal(written), IOPS: int64(math.Round(operations)),
			Busy: percent(history.DiskBusy),
		}
	}
	if received, ok := p.Get(history.Received); ok {
		sent, _ := p.Get(history.Transmitted)
		d.Network = &slo.NetworkUsage{Receive: decimal(received), Transmit: decimal(sent)}
	}
	return d
}

func nodeGPUs(gpus []sample.GPU) (devices []scheduling.DeviceInfo) {
	for _, gpu := range gpus {
		device := gpuUse(gpu, gpu.UsedBytes)
		if gpu.Busy != nil {
			device.Resources[extension.GPUCore] = decimal(*gpu.Busy * 100)
		}
		devices = append(devices, device)
	}
	return devices
}

func podGPUs(shares []sample.GPUShare, gpus []sample.GPU) (devices []scheduling.DeviceInfo) {
	for _, gpu := range gpus {
		if i := slices.IndexFunc(shares, func(s sample.GPUShare) bool { return s.ID == gpu.ID }); i >= 0 {
			devices = append(devices, gpuUse(gpu, &shares[i].UsedBytes))
		}
	}
	return devices
}

func gpuUse(gpu sample.GPU, used *int64) scheduling.DeviceInfo {
	device := scheduling.DeviceInfo{
		Type: scheduling.GPU, ID: gpu.ID, Minor: new(gpu.Minor), Health: gpu.Healthy, Resources: corev1.ResourceList{},
	}
	if used != nil {
		device.Resources[extension.GPUMemory] = binary(float64(*used), mebibyte)
		if gpu.MemoryBytes != nil && *gpu.MemoryBytes > 0 {
			device.Resources[extension.GPUMemoryRatio] = decimal(100 * float64(*used) / float64(*gpu.MemoryBytes))
		}
	}
	return device
}
