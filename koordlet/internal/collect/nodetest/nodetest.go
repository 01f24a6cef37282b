// Package nodetest makes pods and their cgroups for tests, in a fixture tree or on a real kernel.
// Cgroups and files that belong to no pod come from package cgrouptest.
package nodetest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/hooks"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/internal/cgroup/cgrouptest"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// Kubepods is where a Tree keeps pods.
const Kubepods cgroup.Path = "/kubepods"

// Decode reads YAML in which $qos, $status, $cpu and $memory stand for extension.LabelQoSClass,
// AnnotationResourceStatus, BatchCPU and BatchMemory.
func Decode[T any](t testing.TB, text string) *T {
	t.Helper()
	text = strings.NewReplacer("$qos", extension.LabelQoSClass, "$status", extension.AnnotationResourceStatus,
		"$cpu", string(extension.BatchCPU), "$memory", string(extension.BatchMemory)).Replace(text)
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

// Pod decodes a running pod. Its UID is its name, and each container's ID is the container's name.
func Pod(t testing.TB, name, text string) *corev1.Pod {
	t.Helper()
	pod := Decode[corev1.Pod](t, text)
	pod.Namespace, pod.Name, pod.UID = "default", name, types.UID(name)
	if len(pod.Spec.Containers) == 0 {
		pod.Spec.Containers = []corev1.Container{{Name: "c"}}
	}
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses,
			corev1.ContainerStatus{Name: container.Name, ContainerID: "test://" + container.Name})
	}
	return pod
}

// CgroupOf returns the cgroup that the kubelet would give a pod.
func CgroupOf(pod *corev1.Pod) cgroup.Path {
	return cgroup.Layout{Kubepods: Kubepods}.Class(extension.KubernetesQoS(pod)).Child("pod" + string(pod.UID))
}

// Tree is a cgroup file system with kubepods in it.
type Tree struct {
	cgroup.Mount
	t testing.TB
	// files are what a fixture's cgroup starts with. A real kernel makes its own.
	files  map[string]string
	kernel *cgrouptest.Scratch
}

// Fixture returns a directory that looks like a machine's cgroups, with CPUs 0-7 and memory nodes 0-1.
// Each cgroup also has the extra files, containing 0.
func Fixture(t testing.TB, version cgroup.Version, extra ...string) *Tree {
	t.Helper()
	root := t.TempDir()
	tree := &Tree{t: t, files: map[string]string{
		"cpu.shares": "1024", "cpu.cfs_quota_us": "-1", "cpu.cfs_period_us": "100000",
		"cpu.cfs_burst_us": "0", "cpu.idle": "0",
		"cpuset.cpus": "0-7", "cpuset.mems": "0-1", "cpuset.effective_cpus": "0-7", "cpuset.effective_mems": "0-1",
		"memory.limit_in_bytes": "9223372036854771712",
	}}
	marker := "cpu/tasks"
	if version == cgroup.V2 {
		marker = "cgroup.controllers"
		tree.files = map[string]string{
			"cpu.weight": "100", "cpu.max": "max 100000", "cpu.max.burst": "0", "cpu.idle": "0",
			"cpuset.cpus": "", "cpuset.mems": "", "cpuset.cpus.effective": "0-7", "cpuset.mems.effective": "0-1",
			"memory.max": "max", "memory.min": "0", "memory.low": "0", "memory.high": "max", "memory.oom.group": "1",
		}
	}
	for _, name := range extra {
		tree.files[name] = "0"
	}
	cgrouptest.WriteFile(t, filepath.Join(root, marker), "")
	return tree.open(root)
}

// Kernel returns this machine's cgroup v2 tree. It is for a disposable virtual machine.
func Kernel(t testing.TB) *Tree {
	t.Helper()
	kernel := cgrouptest.Whole(t)
	tree := (&Tree{t: t, kernel: kernel}).open(kernel.Root)
	t.Cleanup(func() { tree.Remove(Kubepods) })
	return tree
}

func (tree *Tree) open(root string) *Tree {
	var err error
	if tree.Mount, err = cgroup.Detect(root); err != nil {
		tree.t.Fatal(err)
	}
	tree.Make(Kubepods.Child("burstable"))
	tree.Make(Kubepods.Child("besteffort"))
	tree.setValues(Kubepods.Child("besteffort"), hooks.Requirements{}.KubeletValues())
	return tree
}

// Make makes a cgroup and those above it.
func (tree *Tree) Make(p cgroup.Path) {
	tree.t.Helper()
	if tree.kernel != nil {
		tree.kernel.Make(p)
		return
	}
	if p != cgroup.Root {
		tree.Make(p.Parent())
	}
	if _, err := os.Stat(tree.file(p, "cgroup.procs")); err == nil {
		return
	}
	for name, text := range tree.files {
		tree.Write(p, name, text)
		cgrouptest.WriteFile(tree.t, filepath.Join(filepath.Dir(tree.file(p, name)), "cgroup.procs"), "")
	}
}

// Start makes a pod's cgroups as the kubelet and the runtime would without the koordlet's hooks, the sandbox's
// included.
func (tree *Tree) Start(pod *corev1.Pod) {
	p, info := CgroupOf(pod), hooks.ReadPod(pod)
	tree.Make(p.Child("sandbox"))
	tree.setValues(p, info.Total.KubeletValues())
	for name, requirements := range info.Containers {
		tree.Make(p.Child(name))
		tree.setValues(p.Child(name), requirements.KubeletValues())
	}
}

func (tree *Tree) setValues(p cgroup.Path, values hooks.Values) {
	if tree.Version() == cgroup.V2 {
		tree.Write(p, "cpu.weight", setting.Number(1+(values.Shares-2)*9999/262142))
		tree.Write(p, "cpu.max", setting.Limit(values.Quota)+" 100000")
		tree.Write(p, "memory.max", setting.Limit(values.MemoryLimit))
		return
	}
	tree.Write(p, "cpu.shares", setting.Number(values.Shares))
	tree.Write(p, "cpu.cfs_quota_us", setting.Number(values.Quota))
	if values.MemoryLimit > 0 {
		tree.Write(p, "memory.limit_in_bytes", setting.Number(values.MemoryLimit))
	}
}

// Remove removes a cgroup and those under it.
func (tree *Tree) Remove(p cgroup.Path) {
	for _, child := range tree.Children(p) {
		tree.Remove(child)
	}
	for _, controller := range []cgroup.Controller{cgroup.CPUSet, cgroup.Memory, cgroup.BlockIO, cgroup.CPU} {
		_ = os.RemoveAll(tree.Dir(controller, p))
	}
}

func (tree *Tree) file(p cgroup.Path, name string) string {
	controller, _, _ := strings.Cut(name, ".")
	if controller == "cgroup" || controller == "tasks" {
		controller = "cpu"
	}
	return filepath.Join(tree.Dir(cgroup.Controller(controller), p), name)
}

// Read returns a cgroup's file, trimmed, or the error as text.
func (tree *Tree) Read(p cgroup.Path, name string) string {
	data, err := os.ReadFile(tree.file(p, name))
	if err != nil {
		return err.Error()
	}
	return strings.TrimSpace(string(data))
}

// Write sets a cgroup's file.
func (tree *Tree) Write(p cgroup.Path, name, text string) {
	tree.t.Helper()
	cgrouptest.WriteFile(tree.t, tree.file(p, name), text+"\n")
}

// Expect checks a cgroup's files, given as name and text in turn.
func (tree *Tree) Expect(p cgroup.Path, pairs ...string) {
	tree.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := tree.Read(p, pairs[i]); got != pairs[i+1] {
			tree.t.Errorf("%s of %s is %q, want %q", pairs[i], p, got, pairs[i+1])
		}
	}
}
