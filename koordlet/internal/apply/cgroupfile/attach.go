package cgroupfile

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/apply/writer"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// detached is what a cgroup reads as while it lacks the cpu or cpuset controller. systemd gives a unit only the
// controllers that its unit file uses, and on v1 never cpuset.

const detached = "no"

func attachedControllers() []cgroup.Controller { return []cgroup.Controller{cgroup.CPU, cgroup.CPUSet} }

// attachV2 enables the controllers down to the cgroup.
func attachV2(mount cgroup.Mount) writer.Accessor {
	return writer.Accessor{
		Read: func(key setting.Key) (string, error) {
			text, err := File{mount, cgroup.CPU, "cgroup.controllers"}.Read(key.Cgroup)
			for _, controller := range attachedControllers() {
				if !slices.Contains(strings.Fields(text), string(controller)) {
					return detached, err
				}
			}
			return setting.Yes, nil
		},
		Write: func(key setting.Key, text string) error {
			if text == detached {
				return nil
			}
			return mount.Delegate(key.Cgroup.Parent(), attachedControllers()...)
		},
		Stage: func(_, _ string) writer.Stage { return writer.StageFirst },
	}
}

// attachV1 mirrors a unit's cgroup from systemd's own hierarchy into the controllers'. It reads as the list of
// controllers that the unit's processes are outside of, or as setting.Yes if there is none.
func attachV1(mount cgroup.Mount) writer.Accessor {
	members := func(controller cgroup.Controller, p cgroup.Path) ([]string, error) {
		text, err := File{mount, controller, "cgroup.procs"}.Read(p)
		return strings.Fields(text), err
	}
	return writer.Accessor{
		Read: func(key setting.Key) (string, error) {
			unit, err := members("systemd", key.Cgroup)
			var outside []string
			for _, controller := range attachedControllers() {
				inside, err := members(controller, key.Cgroup)
				if err != nil || slices.ContainsFunc(unit, func(pid string) bool { return !slices.Contains(inside, pid) }) {
					outside = append(outside, string(controller))
				}
			}
			if len(outside) == 0 {
				return setting.Yes, err
			}
			return strings.Join(outside, " "), err
		},
		Write: func(key setting.Key, text string) error {
			unit, err := members("systemd", key.Cgroup)
			for _, controller := range attachedControllers() {
				if slices.Contains(strings.Fields(text), string(controller)) {
					inside, _ := members(controller, key.Cgroup)
					err = errors.Join(err, move(mount, controller, cgroup.Root, inside))
					_ = os.Remove(mount.Dir(controller, key.Cgroup))
				} else {
					err = errors.Join(err, makeV1(mount, controller, key.Cgroup), move(mount, controller, key.Cgroup, unit))
				}
			}
			return err
		},
		Stage: func(_, to string) writer.Stage {
			if to == setting.Yes {
				return writer.StageFirst
			}
			return writer.StageLast
		},
	}
}

func makeV1(mount cgroup.Mount, controller cgroup.Controller, p cgroup.Path) error {
	if p == cgroup.Root {
		return nil
	}
	if err := makeV1(mount, controller, p.Parent()); err != nil {
		return err
	}
	if err := os.Mkdir(mount.Dir(controller, p), 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if controller != cgroup.CPUSet {
		return nil
	}
	// A new cpuset takes no process until it has CPUs and memory.
	for _, name := range []string{"cpuset.cpus", "cpuset.mems"} {
		file := File{mount, controller, name}
		text, err := file.Read(p)
		if err == nil && text == "" {
			if text, err = file.Read(p.Parent()); err == nil {
				err = file.Write(p, text)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func move(mount cgroup.Mount, controller cgroup.Controller, to cgroup.Path, pids []string) error {
	for _, pid := range pids {
		if err := (File{mount, controller, "cgroup.procs"}).Write(to, pid); err != nil && !errors.Is(err, unix.ESRCH) {
			return err
		}
	}
	return nil
}
