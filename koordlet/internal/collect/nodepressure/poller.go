package nodepressure

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
)

const pollInterval = time.Second

// Status is the signals that could be read, and why the others could not.
type Status struct {
	Signals []Signal
	Err     error
}

// Poller reads the signals every second, while eviction thresholds are enabled.
type Poller struct {
	Reader    Reader
	Inventory func() *inventory.Snapshot

	latest atomic.Pointer[Status]
}

// Latest returns the last reading. It may be called from any goroutine.
func (p *Poller) Latest() Status {
	if status := p.latest.Load(); status != nil {
		return *status
	}
	return Status{}
}

// Run polls until ctx ends.
func (p *Poller) Run(ctx context.Context) {
	defer p.Reader.Close()
	var previous *inventory.Snapshot
	var batch []*inventory.Pod
	for {
		snapshot := inventory.WaitForThresholds(ctx, p.Inventory)
		if snapshot == nil {
			return
		}
		if snapshot != previous {
			previous = snapshot
			batch = slices.DeleteFunc(slices.Clone(snapshot.Pods), func(pod *inventory.Pod) bool {
				return pod.Info.QoS != extension.QoSBE || pod.Cgroup == ""
			})
		}
		var status Status
		status.Signals, status.Err = p.Reader.Read(ctx, time.Now(), snapshot, batch)
		p.latest.Store(&status)
		select {
		case <-ctx.Done():
		case <-time.After(pollInterval):
		}
	}
}
