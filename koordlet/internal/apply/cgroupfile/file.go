// Package cgroupfile has the accessors (the functions that read and write one kind of kernel value) of the cpu, cpuset,
// memory and pids controllers' files, on cgroup v1 and v2.
package cgroupfile

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/internal/kernelfile"
	"headroom.dev/headroom/koordlet/internal/apply/writer"
	"headroom.dev/headroom/koordlet/internal/collect/statfile"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// New returns the accessors for the version that is mounted.
func New(mount cgroup.Mount) writer.Accessors {
	accessors := writer.Accessors{setting.JournalOnly: journalOnly(mount)}
	for _, more := range []writer.Accessors{cpuAccessors(mount), cpusetAccessors(mount), memoryAccessors(mount)} {
		maps.Copy(accessors, more)
	}
	accessors[setting.PIDsMax] = File{mount, cgroup.PIDs, "pids.max"}.Accessor()
	if mount.Version() == cgroup.V2 {
		accessors[setting.Attach] = attachV2(mount)
	} else {
		accessors[setting.Attach] = attachV1(mount)
	}
	return accessors
}

// File is one of a controller's files, in any cgroup.
type File struct {
	Mount      cgroup.Mount
	Controller cgroup.Controller
	Name       string
}

// Read returns the file's text, trimmed. A file missing from a cgroup that exists is writer.ErrUnsupported.
func (f File) Read(p cgroup.Path) (string, error) {
	dir := f.Mount.Dir(f.Controller, p)
	data, err := statfile.ReadFile(filepath.Join(dir, f.Name))
	if errors.Is(err, fs.ErrNotExist) {
		if _, statErr := os.Stat(filepath.Join(dir, "cgroup.procs")); statErr == nil {
			return "", fmt.Errorf("%s is %w", f.Name, writer.ErrUnsupported)
		}
	}
	return strings.TrimSpace(string(data)), err
}

// Write writes text in one call, and never makes the file.
func (f File) Write(p cgroup.Path, text string) error {
	return kernelfile.Write(filepath.Join(f.Mount.Dir(f.Controller, p), f.Name), text)
}

// Accessor returns an accessor that reads and writes the whole file.
func (f File) Accessor() writer.Accessor {
	return writer.Accessor{
		Read:  func(key setting.Key) (string, error) { return f.Read(key.Cgroup) },
		Write: func(key setting.Key, text string) error { return f.Write(key.Cgroup, text) },
	}
}

// journalOnly writes nothing, and reads as set while the cgroup exists. See setting.JournalOnly.
func journalOnly(mount cgroup.Mount) writer.Accessor {
	return writer.Accessor{
		Read: func(key setting.Key) (string, error) {
			_, err := os.Stat(mount.Dir(cgroup.CPU, key.Cgroup))
			return setting.Yes, err
		},
		Write: func(setting.Key, string) error { return nil },
	}
}

// parseLimit reads the first number of a text, in which "max" and -1 are infinite.
func parseLimit(text string) int64 {
	first, _, _ := strings.Cut(text, " ")
	n, err := strconv.ParseInt(first, 10, 64)
	if err != nil || n < 0 {
		return math.MaxInt64
	}
	return n
}

// stageByDirection picks a change's stage by whether the value goes up or down.
func stageByDirection(up, down writer.Stage) func(from, to string) writer.Stage {
	return func(from, to string) writer.Stage {
		if parseLimit(to) > parseLimit(from) {
			return up
		}
		return down
	}
}
