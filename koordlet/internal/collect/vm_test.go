//go:build vm

package collect

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/cgroup/cgrouptest"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/topology"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/inventory/inventorytest"
	"headroom.dev/headroom/koordlet/internal/collect/perf"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

// measure runs a collector on the real kernel. Software events stand in for the hardware counters that emulation lacks.
func measure(t *testing.T, s *cgrouptest.Scratch, pods ...*corev1.Pod) *sample.Feed {
	machine, err := topology.Read("/sys")
	if err != nil {
		t.Fatal(err)
	}
	if len(machine.Nodes) != 2 || len(machine.Sockets()) != 2 || len(machine.Cores()) != 4 || machine.Nodes[1].CPUs.String() != "4-7" {
		t.Fatalf("the VM reads as %+v", machine)
	}
	snapshot := inventorytest.Snapshot(s.Mount, inventory.Machine{Topology: machine}, nil, nil, pods)
	snapshot.HostApps = []inventory.HostApp{{Name: "app", Cgroup: "/app"}}
	options, feed := DefaultOptions(), &sample.Feed{}
	options.DetailPeriod, options.ColdAge, options.ColdBudgetPercent = 5*time.Second, 10*time.Second, 50
	node := Environment{
		Mount: s.Mount, ProcRoot: "/proc", SysRoot: "/sys", StateDir: t.TempDir(),
		Inventory: func() *inventory.Snapshot { return snapshot },
	}
	events := perf.Events{
		Type: unix.PERF_TYPE_SOFTWARE, Cycles: unix.PERF_COUNT_SW_CPU_CLOCK, Instructions: unix.PERF_COUNT_SW_CONTEXT_SWITCHES,
	}
	collector := newCollector(slog.New(slog.NewTextHandler(t.Output(), nil)), node, options, feed, time.Now, events)
	var running sync.WaitGroup
	running.Go(func() { collector.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return feed
}

// expect waits for a value to come within a share of what it should be. value returns NaN while it is absent.
func expect(t *testing.T, feed *sample.Feed, what string, want, tolerance float64, figure func(*sample.Sample) float64) {
	t.Helper()
	err := testenv.Await(t.Context(), what, func() error {
		got := math.NaN()
		if s := feed.Latest(); s != nil {
			got = figure(s)
		}
		if !(math.Abs(got/want-1) <= tolerance) {
			return fmt.Errorf("it is %.4g, want %.4g", got, want)
		}
		t.Logf("%s: %.4g, want %.4g", what, got, want)
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}

func of[T any](part *T, figure func(*T) float64) float64 {
	if part == nil {
		return math.NaN()
	}
	return figure(part)
}

func TestVMKnownLoads(t *testing.T) {
	// systemd turns controllers on only when a unit asks for them. On v1 there is no such file, and no need.
	_ = os.WriteFile("/sys/fs/cgroup/cgroup.subtree_control", []byte("+cpu +memory +io"), 0)
	s := cgrouptest.New(t)
	var secondNode unix.CPUSet
	secondNode.Set(5)
	burner := s.Load("/kubepods/burstable/podburner/c", "-cores=0.5")
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", burner.Pid))
	for _, thread := range threads {
		var id int
		_, err := fmt.Sscan(thread.Name(), &id)
		if err = errors.Join(err, unix.SchedSetaffinity(id, &secondNode)); err != nil {
			t.Fatal(err)
		}
	}
	s.Load("/kubepods/burstable/podstarved/c", "-cores=1")
	s.LimitCPU("/kubepods/burstable/podstarved/c", 100)
	s.Load("/kubepods/besteffort/podcold/c", "-touch=256", "-hot=64")
	s.Load("/kubepods/besteffort/podwriter/c", "-write=2", "-file=/var/tmp/written")
	s.Load("/app", "-touch=128")
	feed := measure(t, s, pod("burner", extension.QoSLS), pod("starved", extension.QoSLS),
		pod("cold", extension.QoSBE), pod("writer", extension.QoSBE))

	cores := func(cpu *sample.CPU) float64 { return cpu.Cores }
	expect(t, feed, "the burner's cores", 0.5, 0.05, func(s *sample.Sample) float64 {
		return of(s.Pod("burner").Containers[0].CPU, cores)
	})
	expect(t, feed, "its pod's", 0.5, 0.05, func(s *sample.Sample) float64 { return of(s.Pod("burner").CPU, cores) })
	expect(t, feed, "its NUMA node's", 0.6, 0.2, func(s *sample.Sample) float64 { return of(s.NUMA[1].Node.CPU, cores) })
	expect(t, feed, "its cores by perf", 0.5, 0.1, func(s *sample.Sample) float64 {
		return of(s.Pod("burner").CPI, func(c *sample.CPI) float64 { return c.Cycles / 1e9 })
	})
	expect(t, feed, "the starved pod's pressure", 0.9, 0.15, func(s *sample.Sample) float64 {
		return of(s.Pod("starved").Pressure.CPU, func(s *sample.Stall) float64 { return s.Some.Share })
	})
	expect(t, feed, "its throttling", 1, 0.1, func(s *sample.Sample) float64 {
		return of(s.Pod("starved").Throttling, func(t *sample.Throttling) float64 { return t.Ratio })
	})
	expect(t, feed, "the cold pod's working set in MiB", 256, 0.05, func(s *sample.Sample) float64 {
		return of(s.Pod("cold").Memory, func(m *sample.Memory) float64 { return float64(m.WorkingSet) / mib })
	})
	expect(t, feed, "its container's cold MiB", 192, 0.1, func(s *sample.Sample) float64 {
		return of(s.Pod("cold").Containers[0].Cold, func(c *sample.Cold) float64 { return float64(c.Bytes()) / mib })
	})
	expect(t, feed, "the host application's MiB", 128, 0.1, func(s *sample.Sample) float64 {
		return of(s.HostApps[0].Memory, func(m *sample.Memory) float64 { return float64(m.WithoutCache) / mib })
	})
	written := func(d *sample.DiskIO) float64 { return d.WriteBytes / mib }
	expect(t, feed, "the node's writes in MiB/s", 2, 0.1, func(s *sample.Sample) float64 { return of(s.Node.Disk, written) })
	if c := condition(feed.Latest(), slo.ConditionPodDisk); c.Available || s.Version() == 2 {
		expect(t, feed, "the writer's", 2, 0.1, func(s *sample.Sample) float64 { return of(s.Pod("writer").Disk, written) })
	}
}

func TestVMHotplugGivesNoSpike(t *testing.T) {
	s := cgrouptest.New(t)
	s.Load("/kubepods/podburner/c", "-cores=0.2")
	feed := measure(t, s, pod("burner", extension.QoSLS))
	online := func(state string) {
		if err := os.WriteFile("/sys/devices/system/cpu/cpu7/online", []byte(state), 0); err != nil {
			t.Fatal(err)
		}
	}
	defer online("1")
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	steps := []int{8, 8, 7, 7, 7, 8, 8, 8}
	for s := range feed.All(ctx) {
		if s.CPUs != steps[0] || s.Node.CPU == nil {
			continue
		}
		if s.Node.CPU.Cores > 4 {
			t.Errorf("%v cores in use", s.Node.CPU.Cores)
		}
		if machine, err := topology.Read("/sys"); err != nil || machine.Offline.Size() != 8-s.CPUs {
			t.Errorf("with %d CPUs: got %+v, %v", s.CPUs, machine, err)
		}
		if steps = steps[1:]; len(steps) == 0 {
			return
		}
		online(fmt.Sprint(steps[0] - 7))
	}
	t.Errorf("never saw %d CPUs", steps[0])
}
