package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"headroom.dev/headroom/e2e/internal/sandbox"
)

// CgroupV2 reports whether labs on this machine have cgroup v2 rather than v1.
func CgroupV2() bool { return sandbox.CgroupV2() }

// Cgroup reads the kernel's own files, sharing no code with the product that it checks.
type Cgroup struct {
	// Name is the path from the root of a hierarchy, such as "/kubepods/besteffort".
	Name string
	lab  *Lab
}

// Cgroup returns the cgroup of that name.
func (l *Lab) Cgroup(name string) Cgroup { return Cgroup{Name: name, lab: l} }

// PodCgroup returns a created pod's own cgroup.
func (l *Lab) PodCgroup(pod *corev1.Pod) Cgroup {
	class := strings.ToLower(string(pod.Status.QOSClass))
	if pod.Status.QOSClass == corev1.PodQOSGuaranteed {
		class = ""
	}
	return l.Cgroup(path.Join("/kubepods", class, "pod"+string(pod.UID)))
}

// ContainerCgroup returns the cgroup of the container that the pod's status names.
func (l *Lab) ContainerCgroup(pod *corev1.Pod, container string) Cgroup {
	id := "no-started-container-named-" + container
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if _, started, found := strings.Cut(status.ContainerID, "://"); found && status.Name == container {
			id = started
		}
	}
	return l.Cgroup(path.Join(l.PodCgroup(pod).Name, id))
}

// File is the path, from outside, of a file such as "cpu.idle". On v1 its name picks the hierarchy.
func (c Cgroup) File(name string) string {
	controller, _, _ := strings.Cut(name, ".")
	switch {
	case CgroupV2():
		controller = ""
	case strings.HasSuffix(name, ".pressure"):
		controller = "unified"
	case controller == "cgroup" || controller == "tasks":
		controller = "cpu"
	}
	return c.lab.Path(path.Join("/sys/fs/cgroup", controller, c.Name, name))
}

// Read returns a file's content, trimmed.
func (c Cgroup) Read(name string) (string, error) {
	content, err := os.ReadFile(c.File(name))
	return strings.TrimSpace(string(content)), err
}

// Write sets a file.
func (c Cgroup) Write(name, value string) error { return os.WriteFile(c.File(name), []byte(value), 0) }

// Unlimited stands for no quota or no memory limit.
const Unlimited = -1

// Limits are what a cgroup should hold, in v1's units whichever version it has.
type Limits struct {
	Shares int64
	// QuotaMicros is for a period of 100 ms.
	QuotaMicros int64
	MemoryBytes int64
}

// LimitFiles names the files that hold the shares, the quota and the memory limit.
func LimitFiles() [3]string {
	if CgroupV2() {
		return [3]string{"cpu.weight", "cpu.max", "memory.max"}
	}
	return [3]string{"cpu.shares", "cpu.cfs_quota_us", "memory.limit_in_bytes"}
}

// BurstFile names the file that holds the CPU burst.
func BurstFile() string {
	if CgroupV2() {
		return "cpu.max.burst"
	}
	return "cpu.cfs_burst_us"
}

// Check reports how the cgroup differs from want.
func (c Cgroup) Check(want Limits) error {
	var contents [3]string
	for i, name := range LimitFiles() {
		var err error
		if contents[i], err = c.Read(name); err != nil {
			return err
		}
	}
	if err := want.Match(contents); err != nil {
		return fmt.Errorf("cgroup %s: %w", c.Name, err)
	}
	return nil
}

// Match reports how the contents of LimitFiles differ from the limits.
func (want Limits) Match(contents [3]string) (err error) {
	shares := []int64{want.Shares}
	if CgroupV2() {
		shares = weights(want.Shares)
	}
	for i, accepted := range [][]int64{shares, {want.QuotaMicros}, {want.MemoryBytes}} {
		first, _, _ := strings.Cut(contents[i], " ")
		got, parseErr := strconv.ParseInt(first, 10, 64)
		// v1 shows no memory limit as the largest whole number of pages.
		if first == "max" || got > math.MaxInt64/2 {
			got, parseErr = Unlimited, nil
		}
		if parseErr != nil || !slices.Contains(accepted, got) {
			err = errors.Join(err, fmt.Errorf("%s is %q, want %v", LimitFiles()[i], contents[i], accepted))
		}
	}
	return err
}

// weights converts shares both ways that are in use: the kubelet's straight line, and the curve of
// runc 1.3.2 and later.
func weights(shares int64) []int64 {
	log := math.Log2(float64(shares))
	return []int64{1 + (shares-2)*9999/262142, int64(math.Ceil(math.Pow(10, (log*log+125*log)/612-7.0/34)))}
}

// CreatedWith returns the limits in the OCI spec that runc created the container from. Unlike its
// cgroup, they do not show what the koordlet wrote afterwards. Lent resources are never among them.
func (l *Lab) CreatedWith(ctx context.Context, pod *corev1.Pod, container string) (Limits, error) {
	id := path.Base(l.ContainerCgroup(pod, container).Name)
	encoded, err := l.Exec(ctx, "ctr", "--namespace=k8s.io", "containers", "info", "--spec", id)
	if err != nil {
		return Limits{}, err
	}
	var spec specs.Spec
	if err := json.Unmarshal([]byte(encoded), &spec); err != nil {
		return Limits{}, err
	}
	resources := ptr.Deref(ptr.Deref(spec.Linux, specs.Linux{}).Resources, specs.LinuxResources{})
	cpu, memory := ptr.Deref(resources.CPU, specs.LinuxCPU{}), ptr.Deref(resources.Memory, specs.LinuxMemory{})
	return Limits{
		Shares:      int64(ptr.Deref(cpu.Shares, 0)),
		QuotaMicros: ptr.Deref(cpu.Quota, Unlimited),
		MemoryBytes: ptr.Deref(memory.Limit, Unlimited),
	}, nil
}

// Counter reads a key of a file of counters, or with "" its first word. What is not a number reads as Unlimited.
func (c Cgroup) Counter(file, key string) (int64, error) {
	text, err := c.Read(file)
	if err != nil {
		return 0, err
	}
	fields := strings.Fields(text)
	n, err := strconv.ParseInt(fields[slices.Index(fields, key)+1], 10, 64)
	if err != nil {
		return Unlimited, nil
	}
	return n, nil
}

// CPUTime is all that the cgroup has used.
func (c Cgroup) CPUTime() (time.Duration, error) {
	if CgroupV2() {
		micros, err := c.Counter("cpu.stat", "usage_usec")
		return time.Duration(micros) * time.Microsecond, err
	}
	nanos, err := c.Counter("cpuacct.usage", "")
	return time.Duration(nanos), err
}
