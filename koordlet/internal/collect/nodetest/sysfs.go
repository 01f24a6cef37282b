package nodetest

import (
	"fmt"
	"testing"

	"headroom.dev/headroom/internal/cgroup/cgrouptest"
)

// Sysfs returns a directory that looks like the /sys of a machine with one socket, some cores, no SMT and no NUMA.
func Sysfs(t testing.TB, cores int) string {
	t.Helper()
	files := map[string]string{"devices/system/cpu/online": fmt.Sprintf("0-%d", cores-1)}
	for id := range cores {
		dir := fmt.Sprintf("devices/system/cpu/cpu%d/topology/", id)
		files[dir+"thread_siblings_list"], files[dir+"physical_package_id"] = fmt.Sprint(id), "0"
	}
	return cgrouptest.Write(t, t.TempDir(), files)
}
