package copilot

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/hadoop/nodemanager"
)

// A task that a signal ends has failed, and uses up an attempt. The only other way that Hadoop offers is to shrink the
// node, whereupon the ResourceManager preempts the newest tasks. The operator does that when the pod's annotation asks.

const (
	// preemptionTimeout allows for one poll by the operator and one heartbeat of the NodeManager, twice over.
	preemptionTimeout = 4 * time.Second
	// preemptionHold is how long a request stands, and so keeps new tasks out of the room that it has freed.
	preemptionHold = 10 * time.Second
)

// evict has YARN preempt a task if there is time for that. Either way the task is killed within the grace period.
func (c *copilot) evict(id nodemanager.ContainerID, urgent bool) error {
	if urgent || !c.awaitPreemption(id) {
		return c.terminate(id, urgent)
	}
	c.wakePreemption()
	return nil
}

// awaitPreemption gives YARN time to preempt a task, and reports whether it can.
func (c *copilot) awaitPreemption(id nodemanager.ContainerID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.preemptionChanged == nil || c.nodeManagerDown || c.tasks[id].Mebibytes == 0 {
		return false
	}
	if _, terminating := c.killAt[id]; !terminating {
		now := time.Now()
		c.termAt[id] = now.Add(min(preemptionTimeout, c.options.Grace))
		c.killAt[id] = now.Add(c.options.Grace)
	}
	return true
}

func (c *copilot) wakePreemption() {
	select {
	case c.preemptionChanged <- struct{}{}:
	default:
	}
}

// signalIfNotPreempted ends a task for which YARN's time has run out.
func (c *copilot) signalIfNotPreempted(t *task, now time.Time) error {
	c.mu.Lock()
	due, waiting := c.termAt[t.ID]
	c.mu.Unlock()
	if !waiting || now.Before(due) || t.ending() {
		return nil
	}
	c.log.Warn("YARN has not preempted a task, so it is signalled and counts as failed; is koord-yarn-operator running?", "task", t.ID)
	return c.terminate(t.ID, false)
}

// ending means that the NodeManager is ending it, or that it has ended.
func (t *task) ending() bool { return t.Stopping() || t.Finished() }

// preemptionOrder returns the running tasks as the ResourceManager would take them: the newest first, and masters last.
func preemptionOrder(tasks map[nodemanager.ContainerID]task) []task {
	order := slices.SortedFunc(maps.Values(tasks), func(a, b task) int {
		return cmp.Or(b.seenAt.Compare(a.seenAt), cmp.Compare(b.ID, a.ID))
	})
	// It goes by when it allocated a task, not by when that started. Within an application, the IDs give that order.
	byApplication := map[string][]task{}
	for _, t := range slices.SortedFunc(slices.Values(order), func(a, b task) int { return cmp.Compare(b.ID, a.ID) }) {
		byApplication[t.ID.Application()] = append(byApplication[t.ID.Application()], t)
	}
	var workers, masters []task
	for _, place := range order {
		application := place.ID.Application()
		t := byApplication[application][0]
		byApplication[application] = byApplication[application][1:]
		switch {
		case t.ending():
		case t.ID.Master():
			masters = append(masters, t)
		default:
			workers = append(workers, t)
		}
	}
	return append(workers, masters...)
}

// lostWork returns the CPU time that each task's preemption would waste, with that of the tasks that YARN takes before it.
// The koordlet therefore chooses much as YARN would. c.mu must be held.
func (c *copilot) lostWork() map[nodemanager.ContainerID]time.Duration {
	if c.preemptionChanged == nil {
		return nil
	}
	lost := map[nodemanager.ContainerID]time.Duration{}
	var total time.Duration
	for _, t := range preemptionOrder(c.tasks) {
		if _, terminating := c.killAt[t.ID]; !terminating {
			total += t.cpu
			lost[t.ID] = total
		}
	}
	return lost
}

// memoryToKeep adds up the tasks that YARN would take after every victim. wanted is false if no task awaits preemption.
func (c *copilot) memoryToKeep() (mebibytes uint32, wanted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range slices.Backward(preemptionOrder(c.tasks)) {
		if _, waiting := c.termAt[t.ID]; waiting {
			return mebibytes, true
		}
		mebibytes += uint32(t.Mebibytes)
	}
	return 0, false
}

// requestPreemptions keeps the pod's annotation up to date until ctx ends.
func (c *copilot) requestPreemptions(ctx context.Context, annotator *podAnnotator) {
	var last extension.YARNPreemption
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.preemptionChanged:
		}
		keep, wanted := c.memoryToKeep()
		if !wanted || (keep == last.KeepMebibytes && time.Until(last.Expires.Time) > preemptionTimeout) {
			continue
		}
		request := extension.YARNPreemption{KeepMebibytes: keep, Expires: metav1.NewTime(time.Now().Add(preemptionHold))}
		if err := annotator.write(ctx, request); err != nil {
			c.log.Warn("cannot ask for YARN to preempt tasks", "error", err)
			c.stopAwaitingPreemption()
			continue
		}
		last = request
	}
}

func (c *copilot) stopAwaitingPreemption() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id := range c.termAt {
		c.termAt[id] = time.Now()
	}
}
