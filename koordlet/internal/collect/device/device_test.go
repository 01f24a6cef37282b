package device

import (
	"fmt"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/internal/cgroup/cgrouptest"
	"headroom.dev/headroom/internal/topology/topologytest"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

const (
	behindSwitch = "devices/pci0000:3a/0000:3a:00.0/0000:3b:00.0/"
	gpu0, gpu1   = behindSwitch + "0000:3c:08.0/0000:3d:00.0", "devices/pci0000:85/0000:85:00.0/0000:86:00.0"
	nic          = behindSwitch + "0000:3c:10.0/0000:3e:00.0"
	function     = behindSwitch + "0000:3c:10.0/0000:3e:00.2"

	bothHealthy = "GPU-a, 81920, 20480, 35, 0, 550.54.15\nGPU-b, 81920, 0, 0, [N/A], 550.54.15\n"
)

// node has two GPUs, and a NIC on the first one's switch. A script stands in for nvidia-smi.
func node(t *testing.T) (*Scanner, string) {
	root := t.TempDir()
	information := "Model: \t\t NVIDIA A100-SXM4-80GB\nIRQ:   \t\t 38\nGPU UUID: \t %s\n" +
		"Bus Location: \t 0000:00:00.0\nDevice Minor: \t %d\n"
	cgrouptest.Write(t, root, map[string]string{
		"driver/nvidia/gpus/0000:3d:00.0/information": fmt.Sprintf(information, "GPU-a", 1),
		"driver/nvidia/gpus/0000:86:00.0/information": fmt.Sprintf(information, "GPU-b", 0),
		"bus/pci/devices/0000:3d:00.0":                "-> " + gpu0, gpu0 + "/numa_node": "0\n",
		"bus/pci/devices/0000:86:00.0": "-> " + gpu1, gpu1 + "/numa_node": "1\n",

		"class/infiniband/mlx5_0/device": "-> " + nic, "class/infiniband/mlx5_0/ports/1/state": "4: ACTIVE\n",
		nic + "/numa_node": "-1\n", nic + "/virtfn0": "-> " + function,
		"class/infiniband/mlx5_1/device": "-> " + function, function + "/physfn": "-> " + nic,
		"class/infiniband/rxe0/ports/1/state": "4: ACTIVE\n",

		"smi":  fmt.Sprintf("#!/bin/sh\ncd %q\ncase $1 in --query-gpu=*) cat gpus; exit $(cat status);; *) cat apps;; esac\n", root),
		"gpus": bothHealthy, "status": "0", "apps": "GPU-a, 4242, 20000\nGPU-a, 4243, [N/A]\n",
		"kmsg": "4,1,1,-;NVRM: Xid (PCI:0000:3d:00): 79, before the koordlet started\n",
	})
	s := NewScanner(root, root, root+"/smi", root+"/kmsg")
	t.Cleanup(s.Close)
	return s, root
}

func TestGPUsAndNICs(t *testing.T) {
	s, _ := node(t)
	got := s.Scan(t.Context(), topologytest.New(2, 1, 1))
	size := corev1.ResourceList{
		extension.GPUCore: hundredPercent(), extension.GPUMemoryRatio: hundredPercent(), extension.GPUMemory: resource.MustParse("80Gi"),
	}
	want := Scan{
		Devices: sample.Devices{GPUVendor: "nvidia", GPUModel: "A100-SXM4-80GB", GPUDriver: "550.54.15", List: []scheduling.DeviceInfo{
			{Type: scheduling.GPU, ID: "GPU-b", Minor: new(int32(0)), Health: true, Resources: size,
				Topology: &scheduling.DeviceTopology{SocketID: 1, NodeID: 1, PCIEID: "pci0000:85", BusID: "0000:86:00.0"}},
			{Type: scheduling.GPU, ID: "GPU-a", Minor: new(int32(1)), Health: true, Resources: size,
				Topology: &scheduling.DeviceTopology{PCIEID: "0000:3b:00.0", BusID: "0000:3d:00.0"}},
			{Type: scheduling.RDMA, ID: "0000:3e:00.0", Minor: new(int32(0)), Health: true,
				Resources: corev1.ResourceList{extension.RDMA: hundredPercent()},
				Topology:  &scheduling.DeviceTopology{SocketID: -1, NodeID: -1, PCIEID: "0000:3b:00.0", BusID: "0000:3e:00.0"},
				VFGroups:  []scheduling.VirtualFunctionGroup{{VFs: []scheduling.VirtualFunction{{BusID: "0000:3e:00.2"}}}}},
		}},
		GPUs: []sample.GPU{
			{ID: "GPU-b", Healthy: true, MemoryBytes: new(int64(80 << 30)), UsedBytes: new(int64(0)), Busy: new(0.0)},
			{
				ID: "GPU-a", Minor: 1, Healthy: true, MemoryBytes: new(int64(80 << 30)),
				UsedBytes: new(int64(20 << 30)), Busy: new(0.35),
			},
		},
		Processes: []Process{{4242, sample.GPUShare{ID: "GPU-a", Minor: 1, UsedBytes: 20000 << 20}}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestHealth(t *testing.T) {
	const otherGPU = "GPU-b, 81920, 0, 0, 0, 550.54.15\n"
	for name, tc := range map[string]struct {
		files   map[string]string
		log     string
		healthy bool
	}{
		"an application's fault": {log: "4,2,2,-;NVRM: Xid (PCI:0000:3d:00): 31, pid=1, MMU Fault\n", healthy: true},
		"off the bus":            {log: "4,2,2,-;NVRM: Xid (PCI:0000:3d:00): 79, pid=1, GPU has fallen off the bus.\n"},
		"a process named so":     {log: "4,2,2,-;x;NVRM: Xid (PCI:0000:3d:00): 79, segfault\n", healthy: true},
		"bad memory":             {files: map[string]string{"gpus": otherGPU + "GPU-a, 81920, 1, 1, 2, 550.54.15\n"}},
		"needs a reset": {
			files: map[string]string{"gpus": otherGPU + "GPU-a, 81920, 1, [GPU requires reset], [N/A], 550.54.15\n"},
		},
		"does not answer": {
			files: map[string]string{"gpus": otherGPU + "Unable to determine the device handle\n", "status": "15"},
		},
	} {
		s, root := node(t)
		s.Scan(t.Context(), topologytest.New(1, 1, 1))
		before, _ := os.ReadFile(root + "/kmsg")
		cgrouptest.Write(t, cgrouptest.Write(t, root, tc.files), map[string]string{"kmsg": string(before) + tc.log})
		gpus := s.Scan(t.Context(), topologytest.New(1, 1, 1)).GPUs
		if !gpus[0].Healthy || gpus[1].Healthy != tc.healthy || gpus[1].MemoryBytes == nil {
			t.Errorf("%s: got %+v", name, gpus)
		}
	}
}

func TestWithoutTheToolGPUsAreListedWithNoFigures(t *testing.T) {
	s, root := node(t)
	s.smi = root + "/absent"
	got := s.Scan(t.Context(), topologytest.New(1, 1, 1))
	diff := cmp.Diff([]sample.GPU{{ID: "GPU-b", Healthy: true}, {ID: "GPU-a", Minor: 1, Healthy: true}}, got.GPUs)
	if diff != "" || got.GPUErr == nil {
		t.Error(diff, got.GPUErr)
	}
}

func TestAMD(t *testing.T) {
	root := cgrouptest.Write(t, t.TempDir(), map[string]string{
		"class/drm/card1/device": "-> " + gpu0, "class/drm/card1-DP-1/device": "-> " + gpu0, "class/drm/card0/device": "-> " + gpu1,
		gpu0 + "/vendor": "0x1002\n", gpu0 + "/unique_id": "5a1b\n", gpu0 + "/mem_info_vram_total": "1000\n",
		gpu0 + "/mem_info_vram_used": "10\n",
		gpu0 + "/gpu_busy_percent":   "50\n", gpu0 + "/ras/umc_err_count": "ue: 1\nce: 0\n", gpu1 + "/vendor": "0x1a03\n",
	})
	got := NewScanner(root, root, "", "").Scan(t.Context(), topologytest.New(1, 1, 1))
	diff := cmp.Diff([]sample.GPU{
		{ID: "5a1b", Minor: 1, MemoryBytes: new(int64(1000)), UsedBytes: new(int64(10)), Busy: new(0.5)},
	}, got.GPUs)
	if diff != "" {
		t.Error(diff)
	}
}
