package delay

import (
	"bytes"
	"path/filepath"
	"slices"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/collect/statfile"
)

// nearLimit is the share of a memory limit above which a service's stalls are put down to that limit.
const nearLimit = 0.9

// ownLimits are the limits of a service that can make it stall. They come from the kernel, whoever set them.
type ownLimits struct {
	// podMemory and containerMemory, by container ID, are the lower of the limit and memory.high. Zero is none.
	podMemory       uint64
	containerMemory map[string]uint64
	// disk says that its I/O is limited on some device.
	disk bool
}

func readLimits(mount cgroup.Mount, pod *inventory.Pod) *ownLimits {
	limits := &ownLimits{
		podMemory:       readMemoryLimit(mount, pod.Cgroup),
		containerMemory: map[string]uint64{},
		disk:            hasDiskLimit(mount, pod.Cgroup.Parent()) || hasDiskLimit(mount, pod.Cgroup),
	}
	for _, container := range pod.Containers {
		limits.containerMemory[container.ID] = readMemoryLimit(mount, container.Cgroup)
		limits.disk = limits.disk || hasDiskLimit(mount, container.Cgroup)
	}
	return limits
}

func readMemoryLimit(mount cgroup.Mount, p cgroup.Path) (lowest uint64) {
	// Some vendors' kernels have memory.high on cgroup v1 too.
	files := []string{"memory.limit_in_bytes", "memory.high"}
	if mount.Version() == cgroup.V2 {
		files[0] = "memory.max"
	}
	for _, name := range files {
		text, _ := statfile.ReadFile(filepath.Join(mount.Dir(cgroup.Memory, p), name))
		if limit, ok := statfile.Uint(bytes.TrimSpace(text)); ok && (lowest == 0 || limit < lowest) {
			lowest = limit
		}
	}
	return lowest
}

// hasDiskLimit goes by files that list only the devices with a limit.
func hasDiskLimit(mount cgroup.Mount, p cgroup.Path) bool {
	files := []string{"io.max"}
	if mount.Version() == cgroup.V1 {
		files = []string{
			"blkio.throttle.read_bps_device", "blkio.throttle.write_bps_device",
			"blkio.throttle.read_iops_device", "blkio.throttle.write_iops_device",
		}
	}
	return slices.ContainsFunc(files, func(name string) bool {
		text, _ := statfile.ReadFile(filepath.Join(mount.Dir(cgroup.BlockIO, p), name))
		return len(bytes.TrimSpace(text)) > 0
	})
}

func (l *ownLimits) memoryReached(pod *sample.Pod) bool {
	reached := func(used *sample.Memory, limit uint64) bool {
		return limit > 0 && used != nil && float64(used.WithCache) >= nearLimit*float64(limit)
	}
	return reached(pod.Memory, l.podMemory) ||
		slices.ContainsFunc(pod.Containers, func(c sample.Container) bool { return reached(c.Memory, l.containerMemory[c.ID]) })
}
