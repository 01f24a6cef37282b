package collect

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"k8s.io/utils/cpuset"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/perf"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

// minCPICores is the usage below which a container is not worth counters.
const minCPICores = 0.01

type cpiReading struct {
	containers map[cgroup.Path]*sample.CPI
	status     status
}

type cpiReader struct {
	mount    cgroup.Mount
	events   perf.Events
	budget   int
	rotation *perf.Rotation
	feed     *sample.Feed
	now      func() time.Time
	probed   status
}

func newCPIReader(mount cgroup.Mount, events perf.Events, budget int, feed *sample.Feed, now func() time.Time) *cpiReader {
	return &cpiReader{
		mount: mount, events: events, budget: budget, rotation: perf.NewRotation(events, budget), feed: feed, now: now,
	}
}

func (r *cpiReader) read(snapshot *inventory.Snapshot) cpiReading {
	cpus := snapshot.Topology.Online
	if r.probed == (status{}) {
		r.probed = r.probe(cpus)
	}
	switch {
	case !r.probed.available:
		return cpiReading{status: r.probed}
	case r.rotation.Slots(cpus) == 0:
		return cpiReading{
			status: missing("BudgetTooSmall",
				fmt.Sprintf("one container takes %d descriptors, and the budget is %d; raise --cpi-descriptors",
					2*cpus.Size(), r.budget)),
		}
	}
	var targets []perf.Target
	var paths []cgroup.Path
	latest := r.feed.Latest()
	for _, pod := range snapshot.Pods {
		for _, container := range pod.Containers {
			targets = append(targets, perf.Target{
				Dir: perf.Dir(r.mount, container.Cgroup), Busy: isBusy(latest.Pod(pod.Info.UID), container.ID),
			})
			paths = append(paths, container.Cgroup)
		}
	}
	results := r.rotation.Round(targets, cpus, r.now())
	reading := cpiReading{
		map[cgroup.Path]*sample.CPI{}, measured(fmt.Sprintf("%d containers at a time", r.rotation.Slots(cpus))),
	}
	for i, target := range targets {
		reading.containers[paths[i]] = results[target.Dir]
	}
	return reading
}

func isBusy(pod *sample.Pod, id string) bool {
	return pod != nil && slices.ContainsFunc(pod.Containers, func(c sample.Container) bool {
		return c.ID == id && c.CPU != nil && c.CPU.Cores >= minCPICores
	})
}

func (r *cpiReader) probe(cpus cpuset.CPUSet) status {
	if r.budget == 0 {
		return missing("TurnedOff", "--cpi-descriptors is 0")
	}
	counter, err := perf.Open(perf.Dir(r.mount, cgroup.Root), cpuset.New(cpus.List()[0]), r.events, r.now())
	switch {
	case errors.Is(err, fs.ErrPermission):
		return missing("Forbidden", err.Error()+"; it takes CAP_PERFMON, and no seccomp rule against it")
	case err != nil:
		return missing("Unsupported", err.Error()+"; most virtual machines have no hardware counters")
	}
	counter.Close()
	return measured("")
}

func (r *cpiReader) close() { r.rotation.Close() }
