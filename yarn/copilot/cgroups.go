package copilot

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/internal/hadoop/nodemanager"
	"headroom.dev/headroom/internal/kernelfile"
)

// cgroups is YARN's cgroup, with one under it for each task.
//
// On v1 the NodeManager moves a task only in the cpu hierarchy, and in memory if told to. In all the
// others it would stay in the NodeManager's pod: counted as a service, and out of suppression's reach.
type cgroups struct {
	mount  cgroup.Mount
	parent cgroup.Path
	// perTask are the parent's directories in which each task has its own; the first is cpu's.
	// In shared ones all tasks sit in the parent: a v1 cpuset cannot shrink below a child's.
	perTask, shared []string
}

func newCgroups(mount cgroup.Mount, parent cgroup.Path) cgroups {
	g := cgroups{mount: mount, parent: parent, perTask: []string{mount.Dir(cgroup.CPU, parent)}}
	if !g.v1() {
		return g
	}
	add := func(dirs *[]string, controller cgroup.Controller) {
		if _, err := os.Stat(mount.Dir(controller, parent.Parent())); err == nil {
			*dirs = append(*dirs, mount.Dir(controller, parent))
		}
	}
	add(&g.perTask, cgroup.CPUAcct)
	add(&g.perTask, cgroup.Memory)
	add(&g.perTask, cgroup.BlockIO)
	add(&g.shared, cgroup.CPUSet)
	if dir, hybrid := mount.UnifiedDir(parent); hybrid {
		g.shared = append(g.shared, dir)
	}
	return g
}

func (g cgroups) v1() bool { return g.mount.Version() == cgroup.V1 }

func (g cgroups) path(id nodemanager.ContainerID) cgroup.Path { return g.parent.Child(string(id)) }

func read(dir, name string) (string, error) {
	text, err := os.ReadFile(filepath.Join(dir, name))
	return strings.TrimSpace(string(text)), err
}

func write(dir, name, value string) error { return kernelfile.Write(filepath.Join(dir, name), value) }

func ensure(dir, name, value string) error {
	if current, err := read(dir, name); err != nil || current == value {
		return err
	}
	return write(dir, name, value)
}

// prepare makes the parent, and lets owner make cgroups in it. It is repeated because systemd may remove an empty one.
func (g cgroups) prepare(owner int) (err error) {
	for _, dir := range g.shared {
		err = errors.Join(err, os.MkdirAll(dir, 0o755))
	}
	for _, dir := range g.perTask {
		err = errors.Join(err, os.MkdirAll(dir, 0o755), chownCgroup(dir, owner))
	}
	if !g.v1() {
		// Until a best-effort pod runs, nobody else passes any down to the parent. The koordlet suppresses it by its cpuset.
		return errors.Join(err, g.mount.Delegate(g.parent.Parent(), cgroup.CPUSet), g.mount.Delegate(g.parent, cgroup.CPU, cgroup.Memory))
	}
	// A new cpuset is empty, and takes no process. From then on its CPUs are the koordlet's to set.
	dir := g.mount.Dir(cgroup.CPUSet, g.parent)
	for _, name := range []string{"cpuset.cpus", "cpuset.mems"} {
		if current, missing := read(dir, name); missing == nil && current == "" {
			inherited, readErr := read(filepath.Dir(dir), name)
			err = errors.Join(err, readErr, write(dir, name, inherited))
		}
	}
	return err
}

// chownCgroup changes the directory last, so that an interrupted attempt is made again.
func chownCgroup(dir string, owner int) error {
	if info, err := os.Stat(dir); err != nil || owner == 0 || int(info.Sys().(*syscall.Stat_t).Uid) == owner {
		return err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		err = cmp.Or(err, os.Chown(filepath.Join(dir, entry.Name()), owner, -1))
	}
	if err != nil {
		return err
	}
	return os.Chown(dir, owner, -1)
}

// list returns the tasks that have a cgroup in any hierarchy.
func (g cgroups) list() (ids []nodemanager.ContainerID) {
	for _, dir := range g.perTask {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if id := nodemanager.ContainerID(entry.Name()); entry.IsDir() && id.Valid() {
				ids = append(ids, id)
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (g cgroups) processes(id nodemanager.ContainerID) []int {
	pids, _ := g.mount.Processes(g.path(id)) // a cgroup that is gone has none
	return pids
}

// adopt moves a task's processes in the other hierarchies. Their later children follow by themselves.
func (g cgroups) adopt(id nodemanager.ContainerID, pids []int) (err error) {
	dirs := slices.Clone(g.shared)
	for _, dir := range g.perTask[1:] {
		dirs = append(dirs, filepath.Join(dir, string(id)))
	}
	for _, dir := range dirs {
		text, missing := read(dir, "cgroup.procs")
		if missing != nil {
			err = errors.Join(err, os.MkdirAll(dir, 0o755))
		}
		members := strings.Fields(text)
		for _, pid := range pids {
			if slices.Contains(members, strconv.Itoa(pid)) {
				continue
			}
			if moveErr := write(dir, "cgroup.procs", strconv.Itoa(pid)); !errors.Is(moveErr, syscall.ESRCH) {
				err = cmp.Or(err, moveErr)
			}
		}
	}
	return err
}

// usage is a task's CPU time, and its memory without page cache, as the koordlet measures a pod's.
type usage struct {
	cpu    time.Duration
	memory int64
}

func (g cgroups) measure(id nodemanager.ContainerID) (u usage, err error) {
	sum := func(controller cgroup.Controller, name string, keys ...string) (total int64) {
		text, readErr := read(g.mount.Dir(controller, g.path(id)), name)
		err = cmp.Or(err, readErr)
		for line := range strings.Lines(text) {
			words := strings.Fields(line)
			if len(words) == 1 || (len(words) == 2 && slices.Contains(keys, words[0])) {
				value, parseErr := strconv.ParseInt(words[len(words)-1], 10, 64)
				total, err = total+value, cmp.Or(err, parseErr)
			}
		}
		return total
	}
	if g.v1() {
		u.cpu = time.Duration(sum(cgroup.CPUAcct, "cpuacct.usage"))
		u.memory = sum(cgroup.Memory, "memory.stat", "total_active_anon", "total_inactive_anon", "total_unevictable")
	} else {
		u.cpu = time.Duration(sum(cgroup.CPU, "cpu.stat", "usage_usec")) * time.Microsecond
		u.memory = sum(cgroup.Memory, "memory.stat", "active_anon", "inactive_anon", "unevictable")
	}
	return u, err
}

func (g cgroups) limitMemory(id nodemanager.ContainerID, bytes int64) error {
	name := "memory.max"
	if g.v1() {
		name = "memory.limit_in_bytes"
	}
	return ensure(g.mount.Dir(cgroup.Memory, g.path(id)), name, strconv.FormatInt(bytes, 10))
}

// setWeight gives the tasks together the weight of a batch pod that requests as many cores.
func (g cgroups) setWeight(vcores int64) error {
	name, weight := "cpu.shares", uint64(min(max(vcores*1024, 2), 262144))
	if !g.v1() {
		name, weight = "cpu.weight", cgroup.SharesToWeight(weight)
	}
	// An idle cgroup, which the koordlet may have made this one, has no weight.
	if idle, _ := read(g.perTask[0], "cpu.idle"); idle == "1" {
		return nil
	}
	return ensure(g.perTask[0], name, strconv.FormatUint(weight, 10))
}

// signal opens a pidfd for each process before it checks again that it is the task's, so that a reused ID hits nobody.
func (g cgroups) signal(id nodemanager.ContainerID, signal syscall.Signal) (signalled int, err error) {
	var opened []*os.Process
	for _, pid := range g.processes(id) {
		process, _ := os.FindProcess(pid) // cannot fail on Linux
		defer process.Release()           //nolint:errcheck
		opened = append(opened, process)
	}
	members := g.processes(id)
	for _, process := range opened {
		if !slices.Contains(members, process.Pid) {
			continue
		}
		if signalErr := process.Signal(signal); signalErr == nil {
			signalled++
		} else if !errors.Is(signalErr, os.ErrProcessDone) {
			err = signalErr
		}
	}
	return signalled, err
}

// remove fails for a cgroup that still has a process.
func (g cgroups) remove(id nodemanager.ContainerID) (err error) {
	for _, parent := range g.perTask {
		var dirs []string
		_ = filepath.WalkDir(filepath.Join(parent, string(id)), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				dirs = append(dirs, path)
			}
			return nil
		})
		for _, dir := range slices.Backward(dirs) {
			if removeErr := os.Remove(dir); !cgroup.Gone(removeErr) {
				err = cmp.Or(err, removeErr)
			}
		}
	}
	return err
}
