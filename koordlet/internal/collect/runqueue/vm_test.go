//go:build vm

package runqueue

import (
	"testing"
	"time"
)

// The VM's own kernel has no BTF, so these are skipped unless it boots Debian's: vm -debian-kernel exec.
func TestVMTracing(t *testing.T) { runKernelTests(t) }

// This takes a CPU on which nothing but batch wants to run, which a busy machine does not have.
func TestVMAWaitBehindItsOwnThreadsIsBlamedWhileANeighbourRunsBatch(t *testing.T) {
	// The threads have to stay on CPU 1 while the programs believe that they may use CPU 0. The number of their CPU, read
	// as a mask, says just that.
	r := newRig(t, func(l *layout) { l.taskAllowedCPUs = l.taskCPU })
	if len(r.cpus) < 2 || r.cpus[1] != 1 {
		t.Skip("this takes CPUs 0 and 1")
	}
	r.spin(web, 1)
	r.awaitRunning(r.spin(web, 1), enough)
	if delay := r.total(web); delay != 0 {
		t.Errorf("with no batch, the delay is %v", delay)
	}
	r.spin(job, 0)
	r.await("the service's delay", enough, func() time.Duration { return r.total(web) })
}
