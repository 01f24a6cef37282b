package runqueue

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/internal/cgroup/cgrouptest"
	"headroom.dev/headroom/internal/testenv"
)

const (
	web, db cgroup.Path = "/web", "/besteffort/db"
	batch   cgroup.Path = "/besteffort"
	job     cgroup.Path = "/besteffort/job"
	agent   cgroup.Path = "/besteffort/agent"
	host    cgroup.Path = "/host"

	// enough is how long a task must have waited or run before a test judges it.
	enough = 100 * time.Millisecond
)

// rig traces busy loops in real cgroups.
type rig struct {
	*cgrouptest.Scratch
	*Tracer
	t      testing.TB
	check  testenv.Checks
	cpus   []int
	delays map[cgroup.Path]time.Duration
}

func newRig(t testing.TB, adjust ...func(*layout)) *rig {
	openKernelBTF(t)
	r := &rig{Scratch: cgrouptest.New(t), t: t, check: testenv.ChecksOf(t), delays: map[cgroup.Path]time.Duration{}}
	var allowed unix.CPUSet
	r.check.Must(unix.SchedGetaffinity(0, &allowed))
	for cpu := range maxCPUs {
		if allowed.IsSet(cpu) {
			r.cpus = append(r.cpus, cpu)
		}
	}
	kernel, err := ReadKernel("/sys")
	r.check.Must(err)
	for _, f := range adjust {
		f(kernel.layout)
	}
	r.Tracer, err = kernel.Attach(r.Mount)
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS) {
		t.Skipf("eBPF is not allowed here: %v", err)
	}
	if err != nil {
		t.Fatalf("%+v", err)
	}
	t.Cleanup(r.Close)
	for _, path := range []cgroup.Path{web, db, job, agent, host} {
		r.Make(path.Child("c"))
	}
	if _, err := os.Stat(filepath.Join(r.Dir(cgroup.CPU, web), "cpu.weight")); r.Version() == cgroup.V2 && err != nil {
		testenv.Unavailable(t, errors.New("the root cgroup does not enable the cpu controller"))
	}
	r.check.Must(r.Watch(Cgroups{Services: []cgroup.Path{web, db}, Batch: []cgroup.Path{batch}, Others: []cgroup.Path{agent}}))
	return r
}

// spin runs a busy loop in a pod's container, on one CPU, until the test ends.
func (r *rig) spin(pod cgroup.Path, cpu int) procfs.Proc {
	process, input := r.start(pod, cpu, "read line; while :; do :; done")
	r.check.Must(input.Close())
	return process
}

// start runs a script likewise, and returns its standard input.
func (r *rig) start(pod cgroup.Path, cpu int, script string) (procfs.Proc, io.WriteCloser) {
	command := exec.Command("sh", "-c", script)
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	input, err := command.StdinPipe()
	r.check.Must(errors.Join(err, command.Start()))
	r.t.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	})
	var only unix.CPUSet
	only.Set(cpu)
	pid := command.Process.Pid
	r.check.Must(unix.SchedSetaffinity(pid, &only))
	r.check.Must(os.WriteFile(filepath.Join(r.Dir(cgroup.CPU, pod.Child("c")), "cgroup.procs"), []byte(strconv.Itoa(pid)), 0))
	process, err := procfs.NewProc(pid)
	r.check.Must(err)
	return process, input
}

func (r *rig) total(service cgroup.Path) time.Duration {
	r.check.Must(r.Read())
	r.delays[web] += r.Delay(web)
	r.delays[db] += r.Delay(db)
	return r.delays[service]
}

// times returns how long a task has run, and how long it has waited, as the kernel counts them.
func (r *rig) times(process procfs.Proc) (ran, waited time.Duration) {
	stat, err := process.Schedstat()
	if err != nil {
		r.t.Skipf("this kernel has no schedstat: %v", err)
	}
	return time.Duration(stat.RunningNanoseconds), time.Duration(stat.WaitingNanoseconds)
}

func (r *rig) await(what string, least time.Duration, read func() time.Duration) {
	r.check.Eventually(what, func() error {
		if got := read(); got < least {
			return fmt.Errorf("%v of %v so far", got, least)
		}
		return nil
	})
}

func (r *rig) awaitRunning(process procfs.Proc, least time.Duration) {
	r.await("a task to run", least, func() time.Duration {
		ran, _ := r.times(process)
		return ran
	})
}

func testWaitsBehindBatch(t *testing.T) {
	r := newRig(t)
	service := r.spin(web, r.cpus[0])
	r.spin(job, r.cpus[0])
	r.await("the service's delay", enough, func() time.Duration { return r.total(web) })
	delay := r.total(web)
	// The two clocks differ by interrupts and stolen time at most.
	if _, waited := r.times(service); delay > 2*waited {
		t.Errorf("batch is blamed for %v of a wait of %v", delay, waited)
	}
	if other := r.total(db); other != 0 {
		t.Errorf("a service that never ran has a delay of %v", other)
	}
}

func testOtherWaits(t *testing.T) {
	for _, test := range []struct {
		name  string
		rival cgroup.Path
	}{
		{"its own threads", web},
		{"another service, in besteffort", db},
		{"work in besteffort that is not batch", agent},
		{"other work on the host", host},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := newRig(t)
			service, rival := r.spin(web, r.cpus[0]), r.spin(test.rival, r.cpus[0])
			r.awaitRunning(service, enough)
			r.awaitRunning(rival, enough)
			if r.total(web) != 0 || r.total(db) != 0 {
				t.Errorf("with no batch running, the delays are %v", r.delays)
			}
		})
	}
}

func testBatchOnAForbiddenCPU(t *testing.T) {
	r := newRig(t)
	if len(r.cpus) < 2 {
		t.Skip("this takes 2 CPUs")
	}
	other := r.spin(job, r.cpus[1])
	r.spin(web, r.cpus[0])
	r.awaitRunning(r.spin(web, r.cpus[0]), enough)
	r.awaitRunning(other, enough)
	if delay := r.total(web); delay != 0 {
		t.Errorf("the delay is %v", delay)
	}
}

func testOwnLimit(t *testing.T) {
	for name, limited := range map[string]cgroup.Path{"the container's": web.Child("c"), "the pod's": web} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.LimitCPU(limited, 20)
			weight, lowest := "cpu.shares", "2"
			if r.Version() == cgroup.V2 {
				weight, lowest = "cpu.weight", "1"
			}
			r.check.Must(os.WriteFile(filepath.Join(r.Dir(cgroup.CPU, batch), weight), []byte(lowest), 0))
			service := r.spin(web, r.cpus[0])
			other := r.spin(job, r.cpus[0])
			// Batch has the CPU whenever the service is throttled, and hardly ever otherwise.
			r.awaitRunning(other, 5*enough)
			ran, _ := r.times(service)
			r.awaitRunning(service, ran+1)
			if delay := r.total(web); delay > 2*enough {
				t.Errorf("batch is blamed for %v", delay)
			}
		})
	}
}

func testReclassifying(t *testing.T) {
	r := newRig(t)
	r.spin(web, r.cpus[0])
	r.awaitRunning(r.spin(host, r.cpus[0]), enough/10)
	r.check.Must(r.Watch(Cgroups{Services: []cgroup.Path{web}, Batch: []cgroup.Path{host}}))
	r.await("the delay due to a cgroup that has become batch", enough/10, func() time.Duration { return r.total(web) })
}

func runKernelTests(t *testing.T) {
	t.Run("a wait behind batch is blamed on it", testWaitsBehindBatch)
	t.Run("other waits are not", testOtherWaits)
	t.Run("nor is batch on a CPU that the service may not use", testBatchOnAForbiddenCPU)
	t.Run("nor is the service's own limit", testOwnLimit)
	t.Run("a cgroup can change its class", testReclassifying)
}

func TestTracingOnThisKernel(t *testing.T) { runKernelTests(t) }

func TestAClassIsNotReusedAtOnce(t *testing.T) {
	tracer := &Tracer{}
	for _, services := range [][]cgroup.Path{{"/a", "/b"}, {"/b", "/c"}} {
		before := tracer.services
		if err := tracer.numberServices(services); err != nil {
			t.Fatal(err)
		}
		if before != nil && (tracer.services["/b"] != before["/b"] || tracer.services["/c"] == before["/a"]) {
			t.Errorf("from %v to %v", before, tracer.services)
		}
	}
	var many []cgroup.Path
	for i := range maxClasses {
		many = append(many, cgroup.Root.Child(strconv.Itoa(i)))
	}
	if err := tracer.numberServices(many); err == nil {
		t.Error("more services than classes are accepted")
	}
}

// BenchmarkSwitch times a round trip between two threads of a service on one CPU, which is 2 wake-ups and 2 switches.
func BenchmarkSwitch(b *testing.B) {
	for _, name := range []string{"detached", "attached"} {
		b.Run(name, func(b *testing.B) {
			r := newRig(b)
			if name == "detached" {
				r.Close()
			}
			script := fmt.Sprintf(`echo $$ >"$1/cgroup.procs"; exec taskset -c %d perf bench sched pipe -l %d`, r.cpus[0], b.N)
			b.ResetTimer()
			if output, err := exec.Command("sh", "-c", script, "sh", r.Dir(cgroup.CPU, web.Child("c"))).CombinedOutput(); err != nil {
				b.Skipf("this takes perf and taskset: %v: %s", err, output)
			}
			b.StopTimer()
		})
	}
}
