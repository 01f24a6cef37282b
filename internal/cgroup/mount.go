// Package cgroup finds control groups: where the hierarchies are mounted, and
// where the kubelet and the runtime put classes, pods and containers in them.
package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Path names a cgroup from the root of its hierarchy, such as "/kubepods/besteffort".
// On v1 it names that cgroup in every hierarchy.
type Path string

// Root is the top of a hierarchy.
const Root Path = "/"

// Child returns the cgroup of that name under p.
func (p Path) Child(name string) Path { return Path(path.Join(string(p), name)) }

// Parent returns the cgroup above p. Root is its own parent.
func (p Path) Parent() Path { return Path(path.Dir(string(p))) }

// Name returns the last element of p.
func (p Path) Name() string { return path.Base(string(p)) }

// Depth is 0 for Root, 1 for its children, and so on.
func (p Path) Depth() int {
	if p == Root {
		return 0
	}
	return strings.Count(string(p), "/")
}

// Contains reports whether other is p or lies under it.
func (p Path) Contains(other Path) bool {
	return p == Root || other == p || strings.HasPrefix(string(other), string(p)+"/")
}

// Version is the cgroup API that contains the controllers.
type Version int

const (
	V1 Version = 1 // with or without a controller-less v2 hierarchy beside it
	V2 Version = 2
)

// Controller is the name of a v1 hierarchy. On v2 all controllers share one.
type Controller string

const (
	CPU       Controller = "cpu"
	CPUAcct   Controller = "cpuacct"
	CPUSet    Controller = "cpuset"
	Memory    Controller = "memory"
	PIDs      Controller = "pids"
	BlockIO   Controller = "blkio"
	Freezer   Controller = "freezer"
	PerfEvent Controller = "perf_event"
)

// Mount is a machine's cgroup file system, or a fixture tree of the same shape.
type Mount struct {
	root    string
	version Version
	unified string
}

// Detect looks at the directory where cgroups are mounted, usually /sys/fs/cgroup.
func Detect(root string) (Mount, error) {
	exists := func(name string) bool {
		_, err := os.Stat(filepath.Join(root, name))
		return err == nil
	}
	switch {
	case exists("cgroup.controllers"):
		return Mount{root: root, version: V2, unified: root}, nil
	case !exists(string(CPU)):
		return Mount{}, fmt.Errorf("%s holds neither cgroup v2 nor a cgroup v1 cpu hierarchy; "+
			"point --cgroup-root-dir at the host's /sys/fs/cgroup", root)
	case exists("unified/cgroup.controllers"):
		return Mount{root: root, version: V1, unified: filepath.Join(root, "unified")}, nil
	default:
		return Mount{root: root, version: V1}, nil
	}
}

// Version says which API the controllers are on.
func (m Mount) Version() Version { return m.version }

// Dir returns the directory that contains a controller's files for a cgroup.
func (m Mount) Dir(controller Controller, p Path) string {
	if m.version == V2 {
		return filepath.Join(m.root, string(p))
	}
	return filepath.Join(m.root, string(controller), string(p))
}

// UnifiedDir returns a cgroup's v2 directory, which a hybrid host has too. Pressure files live there.
func (m Mount) UnifiedDir(p Path) (string, bool) {
	if m.unified == "" {
		return "", false
	}
	return filepath.Join(m.unified, string(p)), true
}

// Children lists the cgroups directly under p, in name order. One that is gone has none.
func (m Mount) Children(p Path) []Path { return children(m.Dir(CPU, p), p) }

// CountChildren returns the number of cgroups directly under p, at a small part of the cost of listing them. It is
// negative if unknown.
func (m Mount) CountChildren(p Path) int {
	var stat unix.Stat_t
	_ = unix.Stat(m.Dir(CPU, p), &stat)
	return int(stat.Nlink) - 2 // a directory has two links, and one more for each subdirectory
}

func children(dir string, p Path) []Path {
	entries, _ := os.ReadDir(dir)
	var found []Path
	for _, entry := range entries {
		if entry.IsDir() {
			found = append(found, p.Child(entry.Name()))
		}
	}
	return found
}

// Gone reports whether err means that a cgroup, or a file in it, does not exist.
// A file that is still open when its cgroup is removed gives ENODEV.
func Gone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENODEV)
}
