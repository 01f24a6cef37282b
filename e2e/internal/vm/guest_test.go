//go:build vm

package vm

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// Tests of kernel code skip what a kernel lacks, so a guest that lost a feature
// would pass them all. This one notices.
func TestVMIsTheMachineThatTestsAssume(t *testing.T) {
	for path, want := range map[string]string{
		"/proc/1/comm":                                               "systemd",
		"/sys/fs/cgroup/cgroup.controllers":                          "cpuset cpu io memory hugetlb pids",
		"/sys/devices/system/node/node0/cpulist":                     "0-3",
		"/sys/devices/system/node/node1/cpulist":                     "4-7",
		"/sys/devices/system/cpu/cpu5/topology/thread_siblings_list": "4-5",
		"/sys/devices/system/cpu/cpu5/topology/physical_package_id":  "1",
		"/sys/kernel/mm/damon/admin/kdamonds/nr_kdamonds":            "0",
	} {
		if got, err := os.ReadFile(path); strings.TrimSpace(string(got)) != want {
			t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
		}
	}
	for _, path := range []string{
		"/proc/pressure/io", "/proc/kpagecgroup", "/sys/kernel/mm/page_idle/bitmap", "/sys/fs/cgroup/io.cost.qos",
		"/sys/devices/system/cpu/cpu7/online", "/sys/bus/event_source/devices/software", "/dev/loop-control",
	} {
		if _, err := os.Stat(path); err != nil {
			t.Error(err)
		}
	}
	if err := unix.Prctl(unix.PR_SCHED_CORE, unix.PR_SCHED_CORE_CREATE, 0, unix.PR_SCHED_CORE_SCOPE_THREAD_GROUP, 0); err != nil {
		t.Errorf("create a core scheduling cookie: %v", err)
	}
}
