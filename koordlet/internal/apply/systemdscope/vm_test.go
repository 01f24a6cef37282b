//go:build vm

package systemdscope

import (
	"os/exec"
	"strings"
	"testing"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

func TestVMRestoredValuesSurviveADaemonReload(t *testing.T) {
	shell := func(script string) string {
		t.Helper()
		output, err := exec.Command("sh", "-ec", "cd /sys/fs/cgroup; "+script).CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v: %s", script, err, output)
		}
		return strings.Join(strings.Fields(string(output)), " ")
	}
	mount, err := cgroup.Detect("/sys/fs/cgroup")
	if err != nil {
		t.Fatal(err)
	}
	const scope = "/system.slice/born.scope"
	born := "-p CPUWeight=59 -p MemoryMax=128M -p AllowedCPUs=2-3 -p AllowedMemoryNodes=0"
	restore := "cd ." + scope + `; echo 1 >cpu.weight; echo 25500 >cpu.max; echo max >memory.max
		echo 0-7 >cpuset.cpus; echo 0-1 >cpuset.mems; echo 1 >memory.oom.group`
	read, want := "cd ."+scope+"; cat cpu.weight cpu.max memory.max cpuset.cpus cpuset.mems", "1 26000 100000 max 0-7 0-1"
	if mount.Version() == cgroup.V1 {
		born = "-p CPUShares=512 -p MemoryLimit=128M"
		restore = "s=" + scope + "; echo 2 >cpu$s/cpu.shares; echo -1 >cpu$s/cpu.cfs_quota_us; " +
			"echo -1 >memory$s/memory.memsw.limit_in_bytes; echo -1 >memory$s/memory.limit_in_bytes"
		read = "s=" + scope + "; cat cpu$s/cpu.shares cpu$s/cpu.cfs_quota_us memory$s/memory.limit_in_bytes"
		want = "2 -1 9223372036854771712"
	}
	shell("systemd-run --quiet --scope --unit born -p Delegate=yes -p CPUQuota=50% " + born + " sh -c 'sleep inf >/dev/null 2>&1 &'")
	t.Cleanup(func() { shell("systemctl stop born.scope") })
	shell(restore)

	keys := []setting.Key{{Control: setting.CPUQuota, Cgroup: "/system.slice/gone.scope"}, {Control: setting.CPUBurst, Cgroup: scope}}
	for control := range unitProperties(cgroup.V2) {
		keys = append(keys, setting.Key{Control: control, Cgroup: scope})
	}
	if err := Sync(t.Context(), mount, keys); err != nil {
		t.Fatal(err)
	}
	if mount.Version() == cgroup.V2 && shell("cat ."+scope+"/memory.oom.group") != "1" {
		t.Error("memory.oom.group was lost")
	}
	if got := shell("systemctl daemon-reload; systemctl is-active --quiet born.scope; " + read); got != want {
		t.Errorf("after a reload the scope holds %q, want %q", got, want)
	}
}
