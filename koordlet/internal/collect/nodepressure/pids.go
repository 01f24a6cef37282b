package nodepressure

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/kubelet"
)

// pids counts as the kubelet does: all threads, against the lower of the kernel's two limits. It also heeds the limit
// on kubepods, at which no pod could fork.
func (r *Reader) pids(now time.Time, snapshot *inventory.Snapshot, batch []*inventory.Pod) ([]Signal, error) {
	var pidMax, threadsMax, threads, runnable int64
	var load float64
	if err := cmp.Or(
		scan(filepath.Join(r.ProcRoot, "sys/kernel/pid_max"), "%d", &pidMax),
		scan(filepath.Join(r.ProcRoot, "sys/kernel/threads-max"), "%d", &threadsMax),
		scan(filepath.Join(r.ProcRoot, "loadavg"), "%f %f %f %d/%d", &load, &load, &load, &runnable, &threads),
	); err != nil {
		return nil, fmt.Errorf("%s: %w", kubelet.SignalPIDs, err)
	}
	capacity := min(pidMax, threadsMax)
	available := capacity - threads
	threshold := snapshot.KubeletConfig.EvictionThreshold(kubelet.SignalPIDs, capacity)
	// pids.max may be "max", which leaves 0.
	if limit := r.pidsFile(snapshot.CgroupLayout.Kubepods, "pids.max"); limit > 0 {
		capacity = min(capacity, limit)
		available = min(available, limit+threshold-r.pidsFile(snapshot.CgroupLayout.Kubepods, "pids.current"))
	}
	signal := Signal{
		Name: kubelet.SignalPIDs, Available: available, Threshold: threshold, Margin: capacity / pidMarginDivisor,
	}
	signal.ExpectedDrop = r.expectedDrop(now, signal, pidHorizon)
	if signal.Deficit() > 0 {
		signal.Pods = map[types.UID]int64{}
		for _, pod := range batch {
			signal.Pods[pod.Info.UID] = r.pidsFile(pod.Cgroup, "pids.current")
		}
	}
	return []Signal{signal}, nil
}

func (r *Reader) pidsFile(p cgroup.Path, name string) (number int64) {
	_ = scan(filepath.Join(r.Mount.Dir(cgroup.PIDs, p), name), "%d", &number)
	return number
}

func scan(path, format string, into ...any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if _, err := fmt.Sscanf(string(text), format, into...); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
