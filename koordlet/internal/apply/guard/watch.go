package guard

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
	"headroom.dev/headroom/koordlet/internal/policy/protect"
)

const (
	watchInterval = 250 * time.Millisecond
	// surge is the rise in the services' CPU, as a share of the node, that cannot wait for the next sample.
	surge = 0.1
	// batchAtWork is the cores under which there is nothing to cut.
	batchAtWork = 0.1
	keptOpen    = 64

	// triggerWindow is the kernel's shortest. Without CAP_SYS_RESOURCE it takes only
	// multiples of 2 s, which is slower than sampling, so then there are no triggers.
	triggerWindow = 500 * time.Millisecond
)

// watch wakes the collector between samples: when a PSI trigger fires, or when the services' CPU use jumps.
func (g *Guard) watch(ctx context.Context) {
	reader := cgroupstat.NewReader(g.options.Mount, keptOpen, time.Now)
	defer reader.Close()
	armed := triggers{}
	defer armed.keep(nil)
	var snapshot *inventory.Snapshot
	var parts []protect.Part
	var usual float64
	for ctx.Err() == nil {
		if current := g.options.Inventory(); current != snapshot {
			snapshot, parts = current, protect.BatchParts(current)
			armed.keep(triggersFor(g.options.Mount, snapshot))
		}
		if !enabled(snapshot) {
			g.awaitEnabled(ctx)
			continue
		}
		start := time.Now()
		fired, onMemory := armed.wait(watchInterval)
		if services, batch, measured := readCores(reader, snapshot.Layout.Kubepods, parts); measured {
			if batch > batchAtWork && (fired || services-usual > surge*float64(snapshot.Topology.Online.Size())) {
				if onMemory {
					g.options.Collector.Hurry()
				}
				g.options.Collector.Wake()
			}
			usual += (services - usual) / 2
		}
		time.Sleep(watchInterval/2 - time.Since(start))
	}
}

// readCores reads a few cgroups in place of a sample. The services are all of kubepods that is not batch.
func readCores(reader *cgroupstat.Reader, kubepods cgroup.Path, parts []protect.Part) (services, batch float64, measured bool) {
	defer reader.Sweep()
	all := reader.Group(kubepods).CPU()
	if all != nil {
		services = all.Cores
	}
	for _, part := range parts {
		if cpu := reader.Group(part.Cgroup).CPU(); cpu != nil {
			if batch += part.Sign * cpu.Cores; kubepods.Contains(part.Cgroup) {
				services -= part.Sign * cpu.Cores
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
			window := triggerWindow.Microseconds()
			wanted[filepath.Join(dir, file)] = fmt.Sprintf("%s %d %d\x00", line, window*min(percent, 90)/100, window)
		}
	}
	// The kernel runs a thread for each cgroup with triggers, so Burstable pods share their parent's.
	add(snapshot.Layout.Class(corev1.PodQOSBurstable), "cpu.pressure", "full", *config.Pressure.CPUPercent)
	add(snapshot.Layout.Class(corev1.PodQOSBurstable), "memory.pressure", "some", *config.Pressure.MemoryPercent)
	for _, pod := range snapshot.Pods {
		if pod.Facts.KubernetesQoS == corev1.PodQOSGuaranteed && pod.Facts.QoS != extension.QoSBE {
			add(pod.Cgroup, "cpu.pressure", "full", *config.Pressure.CPUPercent)
			add(pod.Cgroup, "memory.pressure", "some", *config.Pressure.MemoryPercent)
		}
	}
	return wanted
}

// triggers holds an open pressure file for each path.
type triggers map[string]trigger

type trigger struct {
	threshold string
	// fd is -1 where the kernel refused, so that it is not asked again.
	fd int
}

func (ts triggers) keep(wanted map[string]string) {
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
