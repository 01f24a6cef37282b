package sandbox

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/procfs"
)

func TestPlaceIn(t *testing.T) {
	v1 := func(root, point string, options map[string]string) *procfs.MountInfo {
		return &procfs.MountInfo{Root: root, MountPoint: "/sys/fs/cgroup/" + point, FSType: "cgroup", SuperOptions: options}
	}
	for name, test := range map[string]struct {
		memberships []procfs.Cgroup
		mounts      []*procfs.MountInfo
		want        []hierarchy
	}{
		"v2 goes under the root, where controllers can be had": {
			[]procfs.Cgroup{{Controllers: []string{"name=systemd"}, Path: "/"}, {Path: "/user.slice/session-1.scope"}},
			[]*procfs.MountInfo{{Root: "/", MountPoint: "/sys/fs/cgroup", FSType: "cgroup2"}},
			[]hierarchy{{Mount: "/sys/fs/cgroup", Home: "/sys/fs/cgroup/user.slice/session-1.scope", Root: "/sys/fs/cgroup/x"}},
		},
		"v1 goes under the caller, with shared and named trees told apart": {
			[]procfs.Cgroup{{Controllers: []string{"cpu", "cpuacct"}, Path: "/a"}, {Controllers: []string{"name=systemd"}, Path: "/"}, {Controllers: []string{"rdma"}, Path: "/"}},
			[]*procfs.MountInfo{
				v1("/", "cpu,cpuacct", map[string]string{"cpu": "", "cpuacct": ""}),
				v1("/", "systemd", map[string]string{"name": "systemd"}),
				v1("/", "other", map[string]string{"name": "other"}),
			},
			[]hierarchy{
				{Controllers: "cpu,cpuacct", Mount: "/sys/fs/cgroup/cpu,cpuacct", Home: "/sys/fs/cgroup/cpu,cpuacct/a", Root: "/sys/fs/cgroup/cpu,cpuacct/a/x"},
				{Controllers: "name=systemd", Mount: "/sys/fs/cgroup/systemd", Home: "/sys/fs/cgroup/systemd", Root: "/sys/fs/cgroup/systemd/x"},
			},
		},
		"a container's mount starts at its own cgroup": {
			[]procfs.Cgroup{{Controllers: []string{"memory"}, Path: "/docker/abc"}},
			[]*procfs.MountInfo{v1("/docker/abc", "memory", map[string]string{"memory": ""})},
			[]hierarchy{{Controllers: "memory", Mount: "/sys/fs/cgroup/memory", Home: "/sys/fs/cgroup/memory", Root: "/sys/fs/cgroup/memory/x"}},
		},
	} {
		if diff := cmp.Diff(test.want, placeIn(test.memberships, test.mounts, "x")); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestNameCannotLeaveTheParentDirectory(t *testing.T) {
	for _, name := range []string{"", "..", "a/../../apt", "a b", "-x", "*"} {
		if checkName(name) == nil {
			t.Errorf("name %q was accepted", name)
		}
	}
}
