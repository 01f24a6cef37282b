package nodepressure

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/kubelet"
	"headroom.dev/headroom/koordlet/internal/collect/statfile"
)

// maxPIDDrift is the most that the available PIDs may move before batch's are counted again.
const maxPIDDrift = 512

// pidCounts is batch's PIDs. They are counted again at each snapshot, and when the node's total moves.
type pidCounts struct {
	snapshot  *inventory.Snapshot
	available int64
	pods      map[types.UID]int64
	hostApps  map[string]int64
}

// pids counts as the kubelet does: all threads, against the lower of the kernel's two limits. It also checks the limit
// on kubepods, at which no pod could fork.
func (r *Reader) pids(now time.Time, snapshot *inventory.Snapshot, batch []*inventory.Pod) ([]Signal, error) {
	pidMax, pidMaxErr := r.number(filepath.Join(r.ProcRoot, "sys/kernel/pid_max"), "")
	threadsMax, threadsMaxErr := r.number(filepath.Join(r.ProcRoot, "sys/kernel/threads-max"), "")
	// The fourth field of loadavg is "runnable/all".
	threads, threadsErr := r.number(filepath.Join(r.ProcRoot, "loadavg"), "/")
	if err := cmp.Or(pidMaxErr, threadsMaxErr, threadsErr); err != nil {
		return nil, fmt.Errorf("%s: %w", kubelet.SignalPIDs, err)
	}
	capacity := min(pidMax, threadsMax)
	available := capacity - threads
	threshold := snapshot.KubeletConfig.EvictionThreshold(kubelet.SignalPIDs, capacity)
	kubepods := r.Mount.Dir(cgroup.PIDs, snapshot.CgroupLayout.Kubepods)
	// pids.max may be "max", which leaves 0.
	if limit, _ := r.number(filepath.Join(kubepods, "pids.max"), ""); limit > 0 {
		used, _ := r.number(filepath.Join(kubepods, "pids.current"), "")
		capacity = min(capacity, limit)
		available = min(available, limit+threshold-used)
	}
	signal := Signal{
		Name: kubelet.SignalPIDs, Available: available, Threshold: threshold, Margin: capacity / pidMarginDivisor,
	}
	signal.ExpectedDrop = r.expectedDrop(now, signal, pidHorizon)
	drift := max(available-r.pidCounts.available, r.pidCounts.available-available)
	if signal.Deficit() > 0 || snapshot != r.pidCounts.snapshot || drift > min(signal.Margin/8, maxPIDDrift) {
		r.pidCounts = r.countPIDs(snapshot, batch)
		r.pidCounts.available = available
	}
	signal.Pods, signal.HostApps = r.pidCounts.pods, r.pidCounts.hostApps
	return []Signal{signal}, nil
}

func (r *Reader) countPIDs(snapshot *inventory.Snapshot, batch []*inventory.Pod) pidCounts {
	counts := pidCounts{snapshot: snapshot, pods: map[types.UID]int64{}, hostApps: map[string]int64{}}
	current := func(p cgroup.Path) (int64, bool) {
		text, _ := statfile.ReadFile(filepath.Join(r.Mount.Dir(cgroup.PIDs, p), "pids.current"))
		return parseNumber(text)
	}
	for _, pod := range batch {
		counts.pods[pod.Info.UID], _ = current(pod.Cgroup)
	}
	for _, app := range snapshot.HostApps {
		if app.QoS != extension.QoSBE || app.Cgroup == "" {
			continue
		}
		if count, ok := current(app.Cgroup); ok {
			counts.hostApps[app.Name] = count
		}
	}
	return counts
}

// number reads the number that follows a separator in a file, which it keeps open.
func (r *Reader) number(path, separator string) (int64, error) {
	if r.files == nil {
		r.files, r.open = statfile.NewReader(maxOpenFiles), map[string]*statfile.File{}
	}
	if r.open[path] == nil {
		r.open[path] = new(statfile.File)
	}
	text, err := r.files.Read(r.open[path], func() string { return path })
	if err != nil {
		return 0, err
	}
	_, after, _ := bytes.Cut(text, []byte(separator))
	number, ok := parseNumber(after)
	if !ok {
		return 0, fmt.Errorf("%s: no number in %.40q", path, text)
	}
	return number, nil
}

func parseNumber(text []byte) (int64, bool) {
	word, _ := statfile.Field(text)
	number, ok := statfile.Uint(word)
	return int64(number), ok
}
