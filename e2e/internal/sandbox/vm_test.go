//go:build vm

package sandbox

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestVMSandboxDelegatesCgroupV2AndGivesItBack(t *testing.T) {
	if !CgroupV2() {
		t.Skip("the VM was booted with cgroup v1")
	}
	if lacks := Lacks(); len(lacks) > 0 {
		t.Fatal(lacks)
	}
	before := words(cgroupMount, "cgroup.subtree_control")
	helper, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	s, err := Start(t.Context(), "v2", helper)
	if err != nil {
		t.Fatal(err)
	}

	// As a kubelet would: a child of the root with a process and limits of its own.
	var said strings.Builder
	command := exec.Command("sh", "-ec", `cat /proc/1/cgroup; cd /sys/fs/cgroup; mkdir kubepods; cd kubepods
		echo 0 >cpuset.cpus; echo 5 >cpu.weight; echo 1G >memory.max; echo 9 >pids.max`)
	command.Stdout, command.Stderr = &said, &said
	if err := s.StartCommand(command); err != nil {
		t.Fatal(err)
	}
	if err := command.Wait(); err != nil || said.String() != "0::/system\n" {
		t.Errorf("inside: %v: %s", err, &said)
	}
	root := cgroupMount + "/" + namePrefix + "v2"
	if got := words(root+"/kubepods", "cpu.weight"); !slices.Equal(got, []string{"5"}) {
		t.Errorf("from outside, the weight is %v", got)
	}

	if err := s.Remove(t.Context()); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(root); err == nil {
		t.Errorf("%s is left", root)
	}
	if after := words(cgroupMount, "cgroup.subtree_control"); !slices.Equal(before, after) {
		t.Errorf("the root passed down %v and now passes down %v", before, after)
	}
}
