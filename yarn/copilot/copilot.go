// Package copilot is koord-yarn-copilot. It measures a NodeManager's tasks, keeps their cgroups
// in order, and ends those that the koordlet names. Which ones, and when, is for the koordlet to say.
//
// It goes by the cgroups, and asks the NodeManager only what they cannot tell. So tasks are still
// measured and evicted while the NodeManager is down, as it may well be when memory is short.
package copilot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/internal/hadoop/nodemanager"
)

// task is a cgroup with processes, or one that is about to have them.
type task struct {
	// Container has only its ID until the NodeManager has listed it.
	nodemanager.Container
	usage
	milliCPU           int64
	seenAt, measuredAt time.Time
	// wasListed is true once the NodeManager has listed it, to this copilot or the one before.
	wasListed bool
	// missed counts the listings in a row that have lacked it since one had it, or that disown it, up to the one of updatedAt.
	missed    int
	updatedAt time.Time
}

// orphanAfter is how many listings must lack a task before it is ended.
const orphanAfter = 5

// update takes in the latest listing, and reports whether the task is in it.
func (t *task) update(l listing) bool {
	container, isListed := l.containers[t.ID]
	if isListed {
		t.Container, t.wasListed, t.missed = container, true, 0
	} else if !t.wasListed && !l.disowned[t.ID] {
		t.missed = 0
	} else if l.askedAt.After(t.updatedAt) {
		t.missed++
	}
	t.updatedAt = l.askedAt
	return isListed
}

// orphaned means that the NodeManager has forgotten it, as in a restart without recovery, and gives its room to others.
func (t *task) orphaned() bool { return t.missed >= orphanAfter }

// listing is one answer of the NodeManager.
type listing struct {
	askedAt    time.Time
	containers map[nodemanager.ContainerID]nodemanager.Container
	// disowned has the tasks that were never listed, and that no NodeManager knows.
	disowned map[nodemanager.ContainerID]bool
}

type copilot struct {
	log     *slog.Logger
	options options
	mount   cgroup.Mount
	metrics metrics
	// preemptionChanged wakes requestPreemptions. It is nil if the copilot only signals tasks.
	preemptionChanged chan struct{}
	// saved is the tasks in the state file. Only sync uses it.
	saved []nodemanager.ContainerID

	mu sync.Mutex
	// unready is why the NodeManager has no cgroup to work in, and cgroups is that cgroup otherwise.
	unready error
	cgroups cgroups
	listing listing
	// nodeManagerDown says that the last listing failed.
	nodeManagerDown bool
	// tasks is replaced, never changed.
	tasks map[nodemanager.ContainerID]task
	// killAt is when each terminating task gets SIGKILL.
	killAt map[nodemanager.ContainerID]time.Time
	// termAt is when each task that YARN has been asked to preempt gets SIGTERM.
	termAt map[nodemanager.ContainerID]time.Time
}

// repeat logs an error when it is new, and not again each time.
func (c *copilot) repeat(ctx context.Context, what string, step func() error) {
	var last string
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		err := step()
		c.metrics.observe(what, err)
		if err == nil {
			last = ""
		} else if err.Error() != last && ctx.Err() == nil {
			last = err.Error()
			c.log.Warn("cannot keep up with the "+what+"; still trying", "error", err)
		}
	}, c.options.Interval)
}

func (c *copilot) pollNodeManager(ctx context.Context, client *nodemanager.Client) error {
	answer := listing{askedAt: time.Now(), containers: map[nodemanager.ContainerID]nodemanager.Container{}}
	containers, err := client.Containers(ctx)
	for _, container := range containers {
		answer.containers[container.ID] = container
	}
	if err == nil {
		answer.disowned = c.findDisowned(ctx, client, answer)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodeManagerDown = err != nil
	if err == nil {
		c.listing = answer
	}
	return err
}

// locate looks for besteffort only until it is found, and then checks that it is still there.
func (c *copilot) locate() (cgroups, error) {
	g := c.cgroups // only this goroutine writes it
	if g.parent == "" || len(c.mount.Children(g.parent.Parent())) == 0 {
		besteffort := c.mount.FindLayout().Class(corev1.PodQOSBestEffort)
		if besteffort == "" {
			return cgroups{}, errors.New("the kubelet has made no kubepods cgroup under --cgroup-root-dir")
		}
		g = newCgroups(c.mount, besteffort.Child(c.options.Cgroup))
		c.log.Info("found the tasks' place; yarn.nodemanager.linux-container-executor.cgroups.hierarchy must be this", "cgroup", g.parent)
	}
	return g, g.prepare(c.options.Owner)
}

// sync makes one pass over the tasks. It takes no lock for long, so an eviction never waits for it.
func (c *copilot) sync() error {
	g, err := c.locate()
	c.mu.Lock()
	c.cgroups, c.unready = g, err
	previous, listed := c.tasks, c.listing
	c.mu.Unlock()
	if g.parent == "" {
		return err
	}

	tasks, vcores := map[nodemanager.ContainerID]task{}, int64(0)
	for _, id := range g.list() {
		t, known := previous[id]
		if !known {
			t.ID, t.seenAt = id, time.Now()
			t.wasListed = slices.Contains(c.saved, id)
		}
		isListed := t.update(listed)
		pids := g.processes(id)
		var taskErr error
		if len(pids) > 0 {
			taskErr = c.syncTask(g, &t, pids)
		} else if t.Finished() || (!isListed && listed.askedAt.After(t.seenAt)) {
			// Being empty is not enough: a cgroup is also empty just before its task starts.
			taskErr = g.remove(id)
			if taskErr == nil {
				continue
			}
		} else {
			t.memory, t.milliCPU = 0, 0
		}
		if taskErr != nil && !cgroup.Gone(taskErr) {
			err = cmp.Or(err, taskErr)
		}
		tasks[id], vcores = t, vcores+t.VCores
	}

	c.mu.Lock()
	c.tasks = tasks
	gone := func(id nodemanager.ContainerID, _ time.Time) bool {
		_, exists := tasks[id]
		return !exists
	}
	maps.DeleteFunc(c.killAt, gone)
	maps.DeleteFunc(c.termAt, gone)
	c.mu.Unlock()
	c.wakePreemption() // a task that was to stay may have ended
	return cmp.Or(err, g.setWeight(vcores), c.save(tasks))
}

func (c *copilot) syncTask(g cgroups, t *task, pids []int) error {
	now := time.Now()
	if err := c.signalIfNotPreempted(t, now); err != nil {
		return err
	}
	c.mu.Lock()
	due, terminating := c.killAt[t.ID]
	c.mu.Unlock()
	if terminating && !now.Before(due) {
		_, err := g.signal(t.ID, syscall.SIGKILL)
		if err != nil {
			return err
		}
	} else if !terminating && t.Finished() {
		c.log.Info("ending what a finished task left running", "task", t.ID, "processes", len(pids))
		return c.terminate(t.ID, false)
	} else if !terminating && t.orphaned() {
		c.log.Warn("ending a task that the NodeManager has forgotten", "task", t.ID, "user", t.User, "processes", len(pids))
		return c.terminate(t.ID, false)
	}

	err := g.adopt(t.ID, pids)
	if c.options.LimitMemory && t.Mebibytes > 0 {
		err = cmp.Or(err, g.limitMemory(t.ID, t.Mebibytes<<20))
	}
	used, measureErr := g.measure(t.ID)
	if measureErr == nil {
		if !t.measuredAt.IsZero() {
			t.milliCPU = max(int64(1000*(used.cpu-t.cpu).Seconds()/now.Sub(t.measuredAt).Seconds()), 0)
		}
		t.usage, t.measuredAt = used, now
	}
	return cmp.Or(err, measureErr)
}

// terminate signals a task, and has later passes kill what is left of it. The NodeManager has no call for this.
func (c *copilot) terminate(id nodemanager.ContainerID, urgent bool) error {
	signal, due := syscall.SIGTERM, time.Now().Add(c.options.Grace)
	if urgent {
		signal, due = syscall.SIGKILL, time.Now()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.termAt, id)
	signalled, err := c.cgroups.signal(id, signal)
	if signalled == 0 {
		return cmp.Or(err, fmt.Errorf("%s shows no process: it has just ended, "+
			"or the copilot does not share the NodeManager's PID namespace", id))
	}
	if earlier, ok := c.killAt[id]; !ok || due.Before(earlier) {
		c.killAt[id] = due
	}
	return err
}
