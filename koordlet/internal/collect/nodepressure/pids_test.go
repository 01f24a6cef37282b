package nodepressure

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/hooks"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/internal/cgroup/cgrouptest"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/kubelet"
)

func TestPIDs(t *testing.T) {
	root := cgrouptest.Write(t, t.TempDir(), map[string]string{
		"sys/kernel/pid_max": "32000\n", "sys/kernel/threads-max": "90000\n", "cgroup.controllers": "",
		"kubepods/pids.max": "max\n", "kubepods/pids.current": "1500\n",
	})
	mount, err := cgroup.Detect(root)
	if err != nil {
		t.Fatal(err)
	}
	reader := Reader{Mount: mount, ProcRoot: root}
	defer reader.Close()
	snapshot := &inventory.Snapshot{CgroupLayout: cgroup.Layout{Kubepods: "/kubepods"}}
	batch := []*inventory.Pod{{Info: &hooks.Pod{UID: "job"}, Cgroup: "/kubepods/job"}}
	now := time.Now()
	for _, step := range []struct {
		name                   string
		files                  map[string]string
		available, margin, job int64
	}{
		{
			name:      "the first reading",
			files:     map[string]string{"loadavg": "0.10 0.20 0.30 3/2000 77\n", "kubepods/job/pids.current": "10\n"},
			available: 30000, margin: 1600, job: 10,
		},
		{
			name:      "pods are not read for a small change",
			files:     map[string]string{"loadavg": "0.10 0.20 0.30 3/2010 77\n", "kubepods/job/pids.current": "20\n"},
			available: 29990, margin: 1600, job: 10,
		},
		{
			name:      "they are for a large one",
			files:     map[string]string{"loadavg": "0.10 0.20 0.30 3/3000 77\n", "kubepods/job/pids.current": "1010\n"},
			available: 29000, margin: 1600, job: 1010,
		},
		{name: "a limit on kubepods", files: map[string]string{"kubepods/pids.max": "4000\n"}, available: 2500, margin: 200, job: 1010},
	} {
		cgrouptest.Write(t, root, step.files)
		now = now.Add(time.Hour)
		got, err := reader.pids(now, snapshot, batch)
		want := []Signal{{
			Name: kubelet.SignalPIDs, Available: step.available, Margin: step.margin,
			Pods: map[types.UID]int64{"job": step.job}, HostApps: map[string]int64{},
		}}
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%s: %v %s", step.name, err, diff)
		}
	}
}
