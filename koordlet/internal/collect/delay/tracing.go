package delay

import (
	"errors"
	"time"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/runqueue"
)

const (
	// detachAfter is how long tracing goes on after batch last ran, so that a stream of short jobs does not start and
	// stop it.
	detachAfter = 2 * time.Minute
	retryAfter  = 10 * time.Minute
)

// tracer is a runqueue.Tracer.
type tracer interface {
	Watch(runqueue.Cgroups) error
	Read() error
	Delay(service cgroup.Path) time.Duration
	Close()
}

// attacher returns a function that starts a tracer. It reads the kernel's BTF once.
func attacher(mount cgroup.Mount, sysRoot string, useEBPF bool) func() (tracer, error) {
	var kernel *runqueue.Kernel
	return func() (_ tracer, err error) {
		if !useEBPF {
			return nil, errors.New("--enable-ebpf is false")
		}
		if kernel == nil {
			if kernel, err = runqueue.ReadKernel(sysRoot); err != nil {
				return nil, err
			}
		}
		attached, err := kernel.Attach(mount)
		if err != nil {
			return nil, err
		}
		return attached, nil
	}
}

// tracing keeps a tracer attached only while batch runs, since it adds to every context switch on the node.
type tracing struct {
	attach func() (tracer, error)
	// wantedAt is when batch last ran, or a batch pod arrived.
	wantedAt time.Time
	// err says why waits cannot be traced. While it is nil and there is no tracer, batch delays nothing.
	err error

	triedAt time.Time
	tracer  tracer
	watched *inventory.Snapshot
}

// step attaches or detaches the tracer, and takes a reading.
func (t *tracing) step(snapshot *inventory.Snapshot, now time.Time) {
	wanted := now.Sub(t.wantedAt) < detachAfter
	// The first try is made with or without batch, so that the condition can say whether tracing works.
	untested := t.triedAt.IsZero() || (t.err != nil && now.Sub(t.triedAt) >= retryAfter)
	if t.tracer == nil && (untested || (wanted && t.err == nil)) {
		t.triedAt = now
		t.tracer, t.err = t.attach()
	}
	if t.tracer == nil {
		return
	}
	t.err = t.tracer.Read()
	if t.err == nil && snapshot != t.watched {
		t.err = t.tracer.Watch(cgroupsOf(snapshot))
		t.watched = snapshot
	}
	if t.err != nil || !wanted {
		t.detach()
	}
}

func (t *tracing) delay(service cgroup.Path) time.Duration {
	if t.tracer == nil {
		return 0
	}
	return t.tracer.Delay(service)
}

func (t *tracing) detach() {
	if t.tracer != nil {
		t.tracer.Close()
	}
	t.tracer = nil
	t.watched = nil
}

func cgroupsOf(snapshot *inventory.Snapshot) (cgroups runqueue.Cgroups) {
	if snapshot.CgroupLayout.Kubepods == "" {
		return cgroups
	}
	for _, term := range snapshot.BatchTerms() {
		if term.Sign > 0 {
			cgroups.Batch = append(cgroups.Batch, term.Cgroup)
		} else {
			cgroups.Others = append(cgroups.Others, term.Cgroup)
		}
	}
	for _, pod := range snapshot.Pods {
		if pod.Cgroup != "" && pod.Info.QoS != extension.QoSBE {
			cgroups.Services = append(cgroups.Services, pod.Cgroup)
		}
	}
	return cgroups
}
