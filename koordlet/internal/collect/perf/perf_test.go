package perf

import (
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/utils/cpuset"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/internal/cgroup/cgrouptest"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/koordlet/internal/collect/cgroupstat"
)

func TestMain(m *testing.M) { cgrouptest.Main(m) }

// software counts nanoseconds on a CPU in place of cycles, and context switches in place of instructions.
func software() Events {
	return Events{unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_CPU_CLOCK, unix.PERF_COUNT_SW_CONTEXT_SWITCHES}
}

func setUp(t *testing.T) (*cgrouptest.Scratch, cpuset.CPUSet) {
	s := cgrouptest.New(t)
	// The load inherits this process's CPUs.
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		t.Fatal(err)
	}
	cpus := cpuset.New()
	for id := 0; cpus.Size() < allowed.Count(); id++ {
		if allowed.IsSet(id) {
			cpus = cpus.Union(cpuset.New(id))
		}
	}
	counter, err := Open(Dir(s.Mount, cgroup.Root), cpus, software(), time.Now())
	if err != nil {
		testenv.Unavailable(t, err)
	}
	counter.Close()
	return s, cpus
}

func await(t *testing.T, what string, check func() error) {
	t.Helper()
	if err := testenv.Await(t.Context(), what, check); err != nil {
		t.Fatal(err)
	}
}

func TestSoftwareEventsCountTheCgroupAlone(t *testing.T) {
	t.Parallel()
	s, cpus := setUp(t)
	s.Load("/counted", "-cores=0.1")
	s.Load("/other", "-cores=0.2")
	counter, err := Open(Dir(s.Mount, "/counted"), cpus, software(), time.Now())
	if err != nil {
		t.Fatal(err)
	}
	defer counter.Close()
	group := cgroupstat.NewReader(s.Mount, 0, time.Now).Group("/counted")
	await(t, "perf to agree with the cgroup's own account", func() error {
		time.Sleep(time.Second)
		counted, cpu := counter.Read(time.Now()), group.CPU()
		if counted == nil || cpu == nil || math.Abs(counted.Cycles/1e9-cpu.Cores) > 0.1*cpu.Cores {
			return fmt.Errorf("perf has %+v, and the cgroup %+v", counted, cpu)
		}
		return nil
	})
}

func TestHardwareEvents(t *testing.T) {
	t.Parallel()
	s, cpus := setUp(t)
	s.Make("/counted")
	counter, err := Open(Dir(s.Mount, "/counted"), cpus, Hardware(), time.Now())
	if err != nil {
		t.Skipf("this machine has no hardware counters: %v", err)
	}
	defer counter.Close()
	s.Load("/counted", "-cores=0.1")
	if cpi := counter.Read(time.Now()); cpi == nil || cpi.Ratio() < 0.1 || cpi.Ratio() > 50 {
		t.Errorf("got %+v", cpi)
	}
}

func openCounters(t *testing.T) (n int) {
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if target, _ := os.Readlink("/proc/self/fd/" + entry.Name()); strings.Contains(target, "[perf_event]") {
			n++
		}
	}
	return n
}

func TestCgroupsTakeTurnsWithinTheBudget(t *testing.T) {
	s, cpus := setUp(t)
	targets := []Target{{Dir: Dir(s.Mount, "/gone"), Busy: true}, {Dir: Dir(s.Mount, "/idle")}}
	s.Make("/idle")
	for _, path := range []cgroup.Path{"/a", "/b", "/c"} {
		s.Load(path)
		targets = append(targets, Target{Dir: Dir(s.Mount, path), Busy: true})
	}
	budget := 2*descriptorsPerCPU*cpus.Size() + 1
	rotation := NewRotation(software(), budget)
	defer rotation.Close()
	await(t, "each to have had a turn", func() error {
		results := rotation.Round(targets, cpus, time.Now())
		if open := openCounters(t); open > budget {
			return testenv.Hopeless(fmt.Errorf("%d descriptors open, over the budget of %d", open, budget))
		}
		if len(results) != 3 {
			return fmt.Errorf("figures for %v", results)
		}
		return nil
	})
	if results := rotation.Round(nil, cpus, time.Now()); len(results) > 0 || openCounters(t) > 0 {
		t.Errorf("with no targets: figures %v, and %d descriptors", results, openCounters(t))
	}
}

func TestScale(t *testing.T) {
	last := reading{enabled: 1000, running: 1000, cycles: 500, instructions: 500}
	for name, tc := range map[string]struct {
		next                 reading
		cycles, instructions float64
	}{
		"counted a quarter of the time": {reading{1400, 1100, 530, 510}, 120, 40},
		"never had the counters":        {reading{1400, 1000, 500, 500}, 0, 0},
		"reset":                         {reading{1400, 1100, 3, 3}, 0, 0},
	} {
		if cycles, instructions := scale(last, tc.next); cycles != tc.cycles || instructions != tc.instructions {
			t.Errorf("%s: got %v and %v", name, cycles, instructions)
		}
	}
}
