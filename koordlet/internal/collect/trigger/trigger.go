// Package trigger asks for a sample ahead of schedule when a PSI trigger fires or the CPU usage of the services (pods
// that are not batch) spikes. See https://docs.kernel.org/accounting/psi.html#monitoring-for-pressure-thresholds.
package trigger

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/cgroupstat"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
)

const (
	// pollInterval is how often CPU usage is read while a spike would lower batch's quota. Otherwise it is read only
	// every idleInterval, and when a trigger fires.
	pollInterval = 250 * time.Millisecond
	idleInterval = time.Second
	// spikeShare is the rise in the services' CPU usage, as a share of the node, that cannot wait for the next sample.
	spikeShare = 0.1
	// minBatchCores is the usage under which batch has nothing to give up.
	minBatchCores = 0.1
	maxOpenFiles  = 64

	// triggerWindow is the kernel's shortest. Without CAP_SYS_RESOURCE it takes only
	// multiples of 2 s, which is slower than sampling, so then there are no triggers.
	triggerWindow = 500 * time.Millisecond
)

// Sampler takes the samples. Neither method may block.
type Sampler interface {
	// RequestPodStats has the next sample include each pod's memory.
	RequestPodStats()
	// SampleNow has the next sample taken at once.
	SampleNow()
}

// Run watches while eviction thresholds are enabled, until ctx ends.
func Run(ctx context.Context, mount cgroup.Mount, current func() *inventory.Snapshot, sampler Sampler) {
	reader := cgroupstat.NewReader(mount, maxOpenFiles, time.Now)
	defer reader.Close()
	armed := triggers{}
	defer armed.sync(nil)
	var snapshot *inventory.Snapshot
	var terms []inventory.BatchTerm
	var average float64 // of the services' usage, in cores
	interval := pollInterval
	for ctx.Err() == nil {
		if latest := current(); latest != snapshot {
			snapshot, terms = latest, latest.BatchTerms()
			armed.sync(triggersFor(mount, snapshot))
		}
		if !snapshot.ThresholdsEnabled() {
			inventory.WaitForThresholds(ctx, current)
			continue
		}
		start := time.Now()
		fired, onMemory := armed.wait(interval)
		services, batch, measured := readCores(reader, snapshot.CgroupLayout.Kubepods, terms)
		batchIsBusy := measured && batch > minBatchCores
		watchSpikes := batchIsBusy && !snapshot.RanksBatchOnly()
		spiked := watchSpikes && services-average > spikeShare*float64(snapshot.Topology.Online.Size())
		if batchIsBusy && fired && onMemory {
			sampler.RequestPodStats()
		}
		if spiked || (batchIsBusy && fired) {
			sampler.SampleNow()
		}
		average += (services - average) / 2
		interval = idleInterval
		if watchSpikes || !measured {
			interval = pollInterval
		}
		time.Sleep(pollInterval/2 - time.Since(start)) // triggers that fire at once must not make a busy loop
	}
}

// readCores reads a few cgroups in place of a whole sample. The services are all of kubepods that is not batch.
func readCores(
	reader *cgroupstat.Reader, kubepods cgroup.Path, terms []inventory.BatchTerm,
) (services, batch float64, measured bool) {
	defer reader.Sweep()
	all := reader.Group(kubepods).CPU()
	if all != nil {
		services = all.Cores
	}
	for _, term := range terms {
		if cpu := reader.Group(term.Cgroup).CPU(); cpu != nil {
			batch += term.Sign * cpu.Cores
			if kubepods.Contains(term.Cgroup) {
				services -= term.Sign * cpu.Cores
			}
		}
	}
	return services, batch, all != nil
}

// triggersFor returns the threshold to write into each pressure file: those of the services' CPU and memory.
func triggersFor(mount cgroup.Mount, snapshot *inventory.Snapshot) map[string]string {
	config := snapshot.SLO.ResourceUsedThresholdWithBE
	wanted := map[string]string{}
	add := func(p cgroup.Path, file, line string, percent int64) {
		if dir, ok := mount.UnifiedDir(p); ok && p != "" && *config.Enable && *config.Pressure.Enable {
			// A threshold is capped at 90% of the window, since a stall of all of it would hardly ever be seen.
			window := triggerWindow.Microseconds()
			wanted[filepath.Join(dir, file)] = fmt.Sprintf("%s %d %d\x00", line, window*min(percent, 90)/100, window)
		}
	}
	// The kernel runs a thread for each cgroup with triggers, so Burstable pods share their parent's.
	add(snapshot.CgroupLayout.Class(corev1.PodQOSBurstable), "cpu.pressure", "full", *config.Pressure.CPUPercent)
	add(snapshot.CgroupLayout.Class(corev1.PodQOSBurstable), "memory.pressure", "some", *config.Pressure.MemoryPercent)
	for _, pod := range snapshot.Pods {
		if pod.Info.KubernetesQoS == corev1.PodQOSGuaranteed && pod.Info.QoS != extension.QoSBE {
			add(pod.Cgroup, "cpu.pressure", "full", *config.Pressure.CPUPercent)
			add(pod.Cgroup, "memory.pressure", "some", *config.Pressure.MemoryPercent)
		}
	}
	return wanted
}

// triggers contains an open pressure file for each path.
type triggers map[string]trigger

type trigger struct {
	threshold string
	// fd is -1 where the kernel refused, so that it is not asked again.
	fd int
}

func (ts triggers) sync(wanted map[string]string) {
	for path, t := range ts {
		if wanted[path] != t.threshold {
			ts.drop(path)
		}
	}
	for path, threshold := range wanted {
		if _, ok := ts[path]; ok {
			continue
		}
		fd, err := unix.Open(path, unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if err != nil {
			continue
		}
		if _, err := unix.Write(fd, []byte(threshold)); err != nil {
			_, fd = unix.Close(fd), -1
		}
		ts[path] = trigger{threshold, fd}
	}
}

func (ts triggers) drop(path string) {
	if fd := ts[path].fd; fd >= 0 {
		_ = unix.Close(fd)
	}
	delete(ts, path)
}

// wait reports whether any trigger fired within the timeout, and whether one on memory did.
func (ts triggers) wait(timeout time.Duration) (fired, onMemory bool) {
	var paths []string
	var fds []unix.PollFd
	for path, t := range ts {
		paths, fds = append(paths, path), append(fds, unix.PollFd{Fd: int32(t.fd), Events: unix.POLLPRI})
	}
	_, _ = unix.Poll(fds, int(timeout.Milliseconds()))
	for i, fd := range fds {
		if fd.Revents&unix.POLLERR != 0 {
			ts.drop(paths[i]) // its cgroup is gone
		} else if fd.Revents&unix.POLLPRI != 0 {
			fired, onMemory = true, onMemory || filepath.Base(paths[i]) == "memory.pressure"
		}
	}
	return fired, onMemory
}
