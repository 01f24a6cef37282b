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

// minCPICores is the usage below which a container is not worth the hardware counters that measure its cycles per
// instruction (CPI).
const minCPICores = 0.01

type cpiReading struct {
	containers map[cgroup.Path]*sample.CPI
	status     status
}

type cpiReader struct {
	mount          cgroup.Mount
	events         perf.Events
	maxDescriptors int
	rotation       *perf.Rotation
	feed           *sample.Feed
	now            func() time.Time
	support        status // whether this machine can count; zero until checked
}

func newCPIReader(mount cgroup.Mount, events perf.Events, maxDescriptors int, feed *sample.Feed, now func() time.Time) *cpiReader {
	return &cpiReader{
		mount: mount, events: events, maxDescriptors: maxDescriptors,
		rotation: perf.NewRotation(events, maxDescriptors), feed: feed, now: now,
	}
}

func (r *cpiReader) read(snapshot *inventory.Snapshot) cpiReading {
	cpus := snapshot.Topology.Online
	if r.support == (status{}) {
		r.support = r.checkSupport(cpus)
	}
	switch {
	case !r.support.available:
		return cpiReading{status: r.support}
	case r.rotation.Slots(cpus) == 0:
		return cpiReading{
			status: unavailable("BudgetTooSmall",
				fmt.Sprintf("one container takes %d descriptors, and the budget is %d; raise --cpi-descriptors",
					2*cpus.Size(), r.maxDescriptors)),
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

func (r *cpiReader) checkSupport(cpus cpuset.CPUSet) status {
	if r.maxDescriptors == 0 {
		return unavailable("TurnedOff", "--cpi-descriptors is 0")
	}
	counter, err := perf.Open(perf.Dir(r.mount, cgroup.Root), cpuset.New(cpus.List()[0]), r.events, r.now())
	switch {
	case errors.Is(err, fs.ErrPermission):
		return unavailable("Forbidden", err.Error()+"; it takes CAP_PERFMON, and no seccomp rule against it")
	case err != nil:
		return unavailable("Unsupported", err.Error()+"; most virtual machines have no hardware counters")
	}
	counter.Close()
	return measured("")
}

func (r *cpiReader) close() { r.rotation.Close() }
