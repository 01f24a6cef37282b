package podstate

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/schedplugins/internal/cycle"
)

// task is an item of the work queue. Each looks for rejected pods that are worth another try.
// A task is queued by a change or for a deadline, so none runs while the cluster is at rest.
type task uint8

const (
	syncGangs task = iota
	syncQuotas
	retryPreemption
)

const (
	// batchDelay lets one sync cover a burst of changes.
	batchDelay = 100 * time.Millisecond
	// restFactor is how many times its own duration a sync rests afterwards. However many pods wait, it then has
	// the lock for at most 5% of the time.
	restFactor = 20
	// preemptionRetry is how soon a pod that is within its quota's runtime, and found no victims, looks again.
	preemptionRetry = 10 * time.Second
)

// syncState decides when a task runs.
type syncState struct {
	// seen is the count of changes when the last sync began.
	seen      uint64
	queued    bool
	notBefore time.Time
}

// unlock ends every locked section that may have changed something, and starts what the change calls for.
func (c *Cache) unlock() {
	defer c.mutex.Unlock()
	allSignalled := c.gangs.Signal(c.signal)
	if !allSignalled || c.gangs.Changes() != c.gangSync.seen {
		c.enqueue(syncGangs, &c.gangSync)
	}
	if c.quotas.Changes() != c.quotaSync.seen {
		c.enqueue(syncQuotas, &c.quotaSync)
	}
}

func (c *Cache) enqueue(task task, state *syncState) {
	if !state.queued {
		state.queued = true
		c.queue.AddAfter(task, max(batchDelay, time.Until(state.notBefore)))
	}
}

// run works through the queue until ctx ends.
func (c *Cache) run(ctx context.Context) {
	context.AfterFunc(ctx, c.queue.ShutDown)
	for {
		task, shutDown := c.queue.Get()
		if shutDown {
			return
		}
		cycle.Activate(ctx, c.scheduler, c.sync(task))
		c.queue.Done(task)
	}
}

func (c *Cache) sync(task task) (requeue []*corev1.Pod) {
	c.mutex.Lock()
	defer c.unlock()
	start := time.Now()
	rested := func() time.Time { return time.Now().Add(min(restFactor*time.Since(start), preemptionRetry)) }

	if task == syncGangs {
		seen := c.gangs.Changes()
		requeue = c.gangs.Sync(start)
		c.gangSync = syncState{seen: seen, notBefore: rested()}
		// The queue remembers only a task's earliest time, so every sync sets the timer again.
		if deadline, found := c.gangs.NextDeadline(); found {
			c.queue.AddAfter(syncGangs, time.Until(deadline))
		}
		return requeue
	}

	// Requeueing is itself a change. So if the requeued pods find no node, the next sync gives others their turn.
	seen := c.quotas.Changes()
	requeue = c.quotas.PodsToRequeue(task == retryPreemption)
	c.quotaSync = syncState{seen: seen, notBefore: rested()}
	if c.quotas.HasRejected() {
		c.queue.AddAfter(retryPreemption, preemptionRetry)
	}
	return requeue
}
