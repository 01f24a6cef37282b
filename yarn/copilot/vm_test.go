//go:build vm

package copilot

import (
	"os"
	"testing"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/internal/cgroup/cgrouptest"
)

func TestVMTasksGetTheirControllersBeforeAnyBestEffortPod(t *testing.T) {
	kernel := cgrouptest.Whole(t)
	if kernel.Version() != cgroup.V2 {
		t.Skip("the VM was booted with cgroup v1")
	}
	// As the kubelet leaves it, besteffort has the controllers and passes none down.
	kernel.Make(hierarchy.Parent())
	t.Cleanup(func() { kernel.Remove(hierarchy.Parent().Parent()) })
	if err := newCgroups(kernel.Mount, hierarchy).prepare(0); err != nil {
		t.Fatal(err)
	}
	if err := os.Mkdir(kernel.Dir(cgroup.CPU, hierarchy.Child(worker)), 0o755); err != nil {
		t.Fatal(err)
	}
	for _, file := range []string{"cpuset.cpus", "cpu.max", worker + "/memory.max", worker + "/cpu.weight"} {
		if _, err := read(kernel.Dir(cgroup.CPU, hierarchy), file); err != nil {
			t.Error(err)
		}
	}
}
