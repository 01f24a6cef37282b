// Package device finds GPUs and RDMA NICs through /proc, sysfs and nvidia-smi. It links no driver library.
package device

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/internal/topology"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

// Scanner looks for devices. It is not safe for concurrent use.
type Scanner struct {
	procRoot, sysRoot, smi string // smi is the nvidia-smi program
	faults                 faultLog
	faultErr               error
	known                  map[string]gpu // NVIDIA's, by ID
}

// NewScanner returns a Scanner. It runs smi, and opens kernelLog, only on a node with NVIDIA's driver.
func NewScanner(procRoot, sysRoot, smi, kernelLog string) *Scanner {
	return &Scanner{
		procRoot: procRoot, sysRoot: sysRoot, smi: smi, faults: faultLog{path: kernelLog}, known: map[string]gpu{},
	}
}

// Close closes the kernel log.
func (s *Scanner) Close() { s.faults.close() }

// Scan is the devices found at one moment.
type Scan struct {
	Devices   sample.Devices
	GPUs      []sample.GPU
	Processes []Process
	// GPUErr says why GPUs lack their memory or use.
	GPUErr error
	// FaultErr says why Xid errors (the NVIDIA driver's fault reports in the kernel log) are not seen.
	FaultErr error
}

// Process is a process's memory on one GPU.
type Process struct {
	PID int
	sample.GPUShare
}

type gpu struct {
	sample.GPU
	vendor, model, driver string
	busID                 string
	pci                   pciDevice
}

// Scan lists the devices, sorted by type and minor number.
func (s *Scanner) Scan(ctx context.Context, machine *topology.Topology) Scan {
	var scan Scan
	var gpus []gpu
	if gpus, scan.GPUErr = s.readNVIDIA(ctx); len(gpus) == 0 {
		gpus = readAMD(s.sysRoot) // two vendors' minor numbers could clash, so a node lists only one vendor's GPUs
	} else if scan.GPUErr == nil {
		scan.Processes, scan.FaultErr = s.nvidiaProcesses(ctx), s.faultErr
	}
	slices.SortFunc(gpus, func(a, b gpu) int { return cmp.Compare(a.Minor, b.Minor) })
	devices := &scan.Devices
	for _, g := range gpus {
		resources := corev1.ResourceList{extension.GPUCore: hundredPercent(), extension.GPUMemoryRatio: hundredPercent()}
		if g.MemoryBytes != nil {
			resources[extension.GPUMemory] = *resource.NewQuantity(*g.MemoryBytes, resource.BinarySI)
		}
		devices.List = append(devices.List, scheduling.DeviceInfo{
			Type: scheduling.GPU, ID: g.ID, Minor: new(g.Minor), Health: g.Healthy,
			Resources: resources, Topology: g.pci.topology(machine),
		})
		devices.GPUVendor = g.vendor
		devices.GPUModel = cmp.Or(devices.GPUModel, g.model)
		devices.GPUDriver = cmp.Or(devices.GPUDriver, g.driver)
		scan.GPUs = append(scan.GPUs, g.GPU)
	}
	devices.List = append(devices.List, readRDMA(s.sysRoot, machine)...)
	return scan
}

func hundredPercent() resource.Quantity { return *resource.NewQuantity(100, resource.DecimalSI) }
