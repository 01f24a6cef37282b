package nodepressure

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/types"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"headroom.dev/headroom/koordlet/internal/collect/inventory"
)

// maxFiles bounds the walk through one pod's volumes. A pod that has more is counted by that many.
const maxFiles = 1_000_000

type amount struct{ bytes, inodes int64 }

// diskUsage is a pod's usage by device number, which its eviction frees.
type diskUsage map[uint64]amount

func (u diskUsage) add(device uint64, bytes, inodes int64) {
	u[device] = amount{u[device].bytes + bytes, u[device].inodes + inodes}
}

// diskUsage returns each pod's emptyDir volumes and its containers' writable layers.
func (r *Reader) diskUsage(ctx context.Context, now time.Time, pods []*inventory.Pod) map[types.UID]diskUsage {
	if now.Sub(r.usageRead) < diskUsageTTL {
		return r.usage
	}
	r.usage, r.usageErr, r.usageRead = map[types.UID]diskUsage{}, nil, now
	for _, pod := range pods {
		r.usage[pod.Info.UID] = walk(ctx,
			filepath.Join(r.KubeletRoot, "pods", string(pod.Info.UID), "volumes/kubernetes.io~empty-dir"))
	}
	if r.imageFS == "" {
		return r.usage
	}
	ctx, cancel := context.WithTimeout(ctx, runtimeTimeout)
	defer cancel()
	listed, err := r.Runtime.ListContainerStats(ctx, &cri.ListContainerStatsRequest{})
	if err != nil {
		r.usageErr = fmt.Errorf("ask the runtime for the size of writable layers: %w", err)
	}
	device := deviceOf(r.imageFS)
	for _, stats := range listed.GetStats() {
		if usage := r.usage[types.UID(stats.GetAttributes().GetLabels()["io.kubernetes.pod.uid"])]; usage != nil {
			layer := stats.GetWritableLayer()
			usage.add(device, int64(layer.GetUsedBytes().GetValue()), int64(layer.GetInodesUsed().GetValue()))
		}
	}
	return r.usage
}

// walk follows no link. Files come and go under it, so it counts what it can read.
func walk(ctx context.Context, dir string) diskUsage {
	usage, files := diskUsage{}, 0
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		files++
		if files > maxFiles || ctx.Err() != nil {
			return fs.SkipAll
		}
		if err == nil {
			if info, err := entry.Info(); err == nil {
				stat := info.Sys().(*syscall.Stat_t)
				usage.add(stat.Dev, stat.Blocks*512, 1) // stat counts in blocks of 512 bytes
			}
		}
		return nil
	})
	return usage
}

// deviceOf returns the device number of a directory, or 0 if it cannot be read.
func deviceOf(dir string) uint64 {
	var stat syscall.Stat_t
	_ = syscall.Stat(dir, &stat)
	return stat.Dev
}
