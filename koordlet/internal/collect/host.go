package collect

import (
	"errors"
	"fmt"

	"headroom.dev/headroom/koordlet/internal/collect/hoststat"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

type hostReading struct {
	cpus        hoststat.CPUs
	memory      *sample.Memory
	memoryTotal int64 // bytes
	pressure    sample.Pressure

	usageStatus, pressureStatus status
}

type hostReader struct{ host *hoststat.Node }

func (r hostReader) read(*inventory.Snapshot) (h hostReading) {
	var cpuErr, memoryErr, pressureErr error
	h.cpus, cpuErr = r.host.CPUs()
	h.memory, h.memoryTotal, memoryErr = r.host.Memory()
	h.usageStatus = statusOf(errors.Join(cpuErr, memoryErr), "ReadFailed")
	if h.pressure, pressureErr = r.host.Pressure(); pressureErr != nil {
		pressureErr = fmt.Errorf("%w; the kernel needs CONFIG_PSI and, on some distributions, the boot option psi=1",
			pressureErr)
	}
	h.pressureStatus = statusOf(pressureErr, "Unsupported")
	return h
}

func (r hostReader) close() { r.host.Close() }

type diskReading struct {
	disks  []sample.Disk
	status status
}

type diskReader struct{ disks *hoststat.Disks }

func (r diskReader) read(*inventory.Snapshot) diskReading {
	disks, err := r.disks.Read()
	return diskReading{disks, statusOf(err, "NotFound")}
}

func (diskReader) close() {}

type nodeNetworkReading struct {
	links  []sample.Link
	status status
}

type nodeNetworkReader struct{ links *hoststat.Links }

func (r nodeNetworkReader) read(*inventory.Snapshot) nodeNetworkReading {
	links, err := r.links.Read()
	return nodeNetworkReading{links, statusOf(err, "NotFound")}
}

func (nodeNetworkReader) close() {}
