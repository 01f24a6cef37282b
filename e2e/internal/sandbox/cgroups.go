package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"headroom.dev/headroom/internal/atomicfile"
	"headroom.dev/headroom/internal/testenv"
)

const (
	cgroupMount = "/sys/fs/cgroup"
	// systemCgroup holds every process outside a pod, as system.slice does.
	systemCgroup = "system"

	recordVersion = 1
)

// hierarchy is one cgroup tree of the machine, and the sandbox's place in it.
type hierarchy struct {
	// Controllers is as in /proc/self/cgroup: "cpu,cpuacct", "name=systemd", or empty for v2.
	Controllers string `json:"controllers"`
	// Mount is the tree's mount point, the same inside and outside.
	Mount string `json:"mount"`
	// Home is the directory of the creator's own cgroup, and Root that of the sandbox's.
	Home string `json:"home"`
	Root string `json:"root"`
	// Borrowed are v2 controllers that had to be switched on above Root.
	Borrowed []string `json:"borrowed,omitempty"`
}

type record struct {
	Version     int         `json:"version"`
	Hierarchies []hierarchy `json:"hierarchies"`
}

// CgroupV2 reports whether the machine, and so every sandbox, has only the unified hierarchy.
func CgroupV2() bool {
	var stat unix.Statfs_t
	return unix.Statfs(cgroupMount, &stat) == nil && stat.Type == unix.CGROUP2_SUPER_MAGIC
}

func findHierarchies(name string) ([]hierarchy, error) {
	self, err := procfs.Self()
	if err != nil {
		return nil, err
	}
	memberships, err := self.Cgroups()
	if err != nil {
		return nil, err
	}
	mounts, err := self.MountInfo()
	if err != nil {
		return nil, err
	}
	hierarchies := placeIn(memberships, mounts, namePrefix+name)
	for i, h := range hierarchies {
		if h.Mount == cgroupMount {
			enabled := words(h.Mount, "cgroup.subtree_control")
			hierarchies[i].Borrowed = slices.DeleteFunc(words(h.Mount, "cgroup.controllers"), func(controller string) bool {
				return slices.Contains(enabled, controller) || !slices.Contains([]string{"cpu", "cpuset", "memory", "pids"}, controller)
			})
		}
	}
	return hierarchies, nil
}

// placeIn puts the sandbox under the creator's own cgroup, so that its limits still apply. Cgroup v2
// gives no controllers to the children of a cgroup with processes, so there it goes under the root.
func placeIn(memberships []procfs.Cgroup, mounts []*procfs.MountInfo, leaf string) []hierarchy {
	var hierarchies []hierarchy
	for _, membership := range memberships {
		for _, mount := range slices.Backward(mounts) {
			relative, err := filepath.Rel(mount.Root, membership.Path)
			if err != nil || !filepath.IsLocal(relative) || !strings.HasPrefix(mount.MountPoint, cgroupMount) || !serves(mount, membership) {
				continue
			}
			h := hierarchy{Controllers: strings.Join(membership.Controllers, ","), Mount: mount.MountPoint}
			h.Home = filepath.Join(h.Mount, relative)
			h.Root = filepath.Join(h.Home, leaf)
			if h.Mount == cgroupMount {
				h.Root = filepath.Join(h.Mount, leaf)
				return []hierarchy{h}
			}
			hierarchies = append(hierarchies, h)
			break
		}
	}
	return hierarchies
}

func serves(mount *procfs.MountInfo, membership procfs.Cgroup) bool {
	if len(membership.Controllers) == 0 {
		return mount.FSType == "cgroup2"
	}
	key, value, _ := strings.Cut(membership.Controllers[0], "=")
	got, has := mount.SuperOptions[key]
	return mount.FSType == "cgroup" && has && got == value
}

// createCgroups records the cgroups before it makes them, so that none can be lost.
func createCgroups(name string) ([]hierarchy, error) {
	hierarchies, err := findHierarchies(name)
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(record{Version: recordVersion, Hierarchies: hierarchies})
	if err != nil {
		return nil, err
	}
	if err := atomicfile.Write(recordFile(name), encoded, 0o600); err != nil {
		return nil, err
	}
	for _, h := range hierarchies {
		if err := switchControllers(h.Mount, "+", h.Borrowed); err != nil {
			return nil, fmt.Errorf("%w (in a container, first move its processes out of its root cgroup)", err)
		}
		if err := h.makeCgroup(h.Root); err != nil {
			return nil, err
		}
	}
	return hierarchies, nil
}

func recordFile(name string) string { return filepath.Join(dirOf(name), "cgroups.json") }

func loadHierarchies(name string) ([]hierarchy, error) {
	encoded, err := os.ReadFile(recordFile(name))
	if err != nil {
		return nil, err
	}
	var saved record
	if err := json.Unmarshal(encoded, &saved); err != nil || saved.Version != recordVersion {
		return nil, fmt.Errorf("%s is damaged or from another release: remove it and the cgroups named %s", recordFile(name), namePrefix+name)
	}
	return saved.Hierarchies, nil
}

func (h hierarchy) makeCgroup(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil || !slices.Contains(strings.Split(h.Controllers, ","), "cpuset") {
		return err
	}
	// A new v1 cpuset is empty, and takes no process until it is filled.
	for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
		if err := write(dir, file, strings.Join(words(filepath.Dir(dir), file), "")); err != nil {
			return err
		}
	}
	return nil
}

// enterSystemCgroup runs inside. It empties the sandbox's root, so that v2 lets it pass controllers down.
func enterSystemCgroup(hierarchies []hierarchy) error {
	for _, h := range hierarchies {
		system := filepath.Join(h.Mount, systemCgroup)
		if err := errors.Join(h.makeCgroup(system), join(system, os.Getpid())); err != nil {
			return err
		}
	}
	if !CgroupV2() {
		return nil
	}
	return testenv.Await(context.Background(), "the reaper to leave the lab's cgroup", func() error {
		return switchControllers(cgroupMount, "+", words(cgroupMount, "cgroup.controllers"))
	})
}

func removeCgroups(ctx context.Context, hierarchies []hierarchy) error {
	err := testenv.Await(ctx, "the lab's cgroups to empty", func() (err error) {
		for _, h := range hierarchies {
			err = errors.Join(err, removeCgroup(h.Root))
		}
		return err
	})
	for _, h := range hierarchies {
		// The kernel refuses while another cgroup uses them, which is as it should be.
		_ = switchControllers(h.Mount, "-", h.Borrowed)
	}
	return err
}

func removeCgroup(dir string) error {
	children, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	// On v1 a frozen process outlives SIGKILL, and runc freezes containers to update them.
	_ = write(dir, "freezer.state", "THAWED")
	for _, child := range children {
		if child.IsDir() {
			err = errors.Join(err, removeCgroup(filepath.Join(dir, child.Name())))
		}
	}
	if err != nil {
		return err
	}
	return os.Remove(dir)
}

func switchControllers(dir, sign string, controllers []string) (err error) {
	for _, controller := range controllers {
		err = errors.Join(err, write(dir, "cgroup.subtree_control", sign+controller))
	}
	return err
}

func join(dir string, pid int) error { return write(dir, "cgroup.procs", strconv.Itoa(pid)) }

func write(dir, file, value string) error {
	return os.WriteFile(filepath.Join(dir, file), []byte(value), 0)
}

func words(dir, file string) []string {
	content, _ := os.ReadFile(filepath.Join(dir, file))
	return strings.Fields(string(content))
}
