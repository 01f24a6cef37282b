//go:build vm

package runqueue

import (
	"io"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"headroom.dev/headroom/internal/testenv"
)

// The VM's own kernel has no BTF, so these are skipped unless it boots Debian's: vm -debian-kernel exec.
func TestVMTracing(t *testing.T) {
	enableCPUController(t)
	runKernelTests(t)
}

// enableCPUController does for the guest's root cgroup what a kubelet does. systemd alone leaves it off.
func enableCPUController(t *testing.T) {
	testenv.ChecksOf(t).Must(os.WriteFile("/sys/fs/cgroup/cgroup.subtree_control", []byte("+cpu"), 0))
}

// newNeighbourRig is for tests that keep a service on CPU 1 and batch on CPU 0. They take a CPU on which nothing but
// batch wants to run, which a busy machine does not have.
func newNeighbourRig(t *testing.T) *rig {
	enableCPUController(t)
	// The programs have to believe that the service may use CPU 0. The number of its CPU, read as a mask, says just that.
	r := newRig(t, func(l *layout) { l.taskAllowedCPUs = l.taskCPU })
	if len(r.cpus) < 2 || r.cpus[1] != 1 {
		t.Skip("this takes CPUs 0 and 1")
	}
	return r
}

func TestVMAWaitBehindItsOwnThreadsIsBlamedWhileANeighbourRunsBatch(t *testing.T) {
	r := newNeighbourRig(t)
	r.spin(web, 1)
	r.awaitRunning(r.spin(web, 1), enough)
	if delay := r.total(web); delay != 0 {
		t.Errorf("with no batch, the delay is %v", delay)
	}
	r.spin(job, 0)
	r.await("the service's delay", enough, func() time.Duration { return r.total(web) })
}

func TestVMAThreadThatFindsNoWorkCountsForLittle(t *testing.T) {
	r := newNeighbourRig(t)
	r.spin(job, 0)
	r.spin(host, 1)
	sleeper, input := r.start(web, 1, "while read line; do :; done")
	// Under this policy it preempts nothing when it wakes.
	r.check.Must(unix.SchedSetAttr(sleeper.PID, &unix.SchedAttr{Policy: unix.SCHED_BATCH}, 0))
	ranBefore, _ := r.times(sleeper)
	before := r.total(web)
	r.await("the thread to wait", 2*enough, func() time.Duration {
		_, err := io.WriteString(input, "\n")
		r.check.Must(err)
		_, waited := r.times(sleeper)
		return waited
	})
	delay := r.total(web) - before
	// A wait counts whole if the thread is then preempted, as it may be now and then.
	if ran, waited := r.times(sleeper); delay == 0 || delay > otherFactor*(ran-ranBefore)+waited/10 {
		t.Errorf("it ran for %v and waited for %v, of which batch is blamed for %v", ran-ranBefore, waited, delay)
	}
}
