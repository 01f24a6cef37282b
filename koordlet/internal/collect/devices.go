package collect

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/device"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

type deviceReading struct {
	devices *sample.Devices
	gpus    []sample.GPU
	pods    map[cgroup.Path][]sample.GPUShare // each pod's memory on each GPU

	gpuStatus, rdmaStatus status
}

type deviceReader struct {
	procRoot string
	scanner  *device.Scanner
}

func (r deviceReader) read(snapshot *inventory.Snapshot) deviceReading {
	scan := r.scanner.Scan(context.Background(), snapshot.Topology)
	reading := deviceReading{
		devices: &scan.Devices, gpus: scan.GPUs, pods: map[cgroup.Path][]sample.GPUShare{},
		gpuStatus:  foundStatus(len(scan.GPUs), "no GPU of the nvidia or amdgpu driver"),
		rdmaStatus: foundStatus(len(scan.Devices.List)-len(scan.GPUs), "no PCI device in /sys/class/infiniband"),
	}
	if scan.FaultErr != nil {
		reading.gpuStatus.message += "; their Xid errors are not seen: " + scan.FaultErr.Error()
	}
	if scan.GPUErr != nil {
		reading.gpuStatus = unavailable("ToolFailed",
			"GPUs are listed, but their memory and use cannot be read: "+scan.GPUErr.Error())
	}
	for _, process := range scan.Processes {
		pod := r.podOf(snapshot, process.PID)
		if pod == "" {
			continue
		}
		if i := slices.IndexFunc(reading.pods[pod], func(s sample.GPUShare) bool { return s.ID == process.ID }); i >= 0 {
			reading.pods[pod][i].UsedBytes += process.UsedBytes
		} else {
			reading.pods[pod] = append(reading.pods[pod], process.GPUShare)
		}
	}
	return reading
}

// podOf matches by the pod cgroup's name alone: in a cgroup namespace, the rest of the path is relative to our own.
func (r deviceReader) podOf(snapshot *inventory.Snapshot, pid int) cgroup.Path {
	memberships, _ := os.ReadFile(filepath.Join(r.procRoot, strconv.Itoa(pid), "cgroup"))
	for _, pod := range snapshot.Pods {
		if pod.Cgroup != "" && strings.Contains(string(memberships), "/"+pod.Cgroup.Name()+"/") {
			return pod.Cgroup
		}
	}
	return ""
}

func foundStatus(count int, otherwise string) status {
	if count == 0 {
		return unavailable("NotFound", otherwise)
	}
	return measured(fmt.Sprintf("%d found", count))
}

func (r deviceReader) close() { r.scanner.Close() }
