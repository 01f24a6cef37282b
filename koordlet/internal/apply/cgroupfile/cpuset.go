package cgroupfile

import (
	"errors"

	"golang.org/x/sys/unix"
	"k8s.io/utils/cpuset"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/apply/writer"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

func cpusetAccessors(mount cgroup.Mount) writer.Accessors {
	return writer.Accessors{
		setting.CPUs: cpusetAccessor(File{mount, cgroup.CPUSet, "cpuset.cpus"},
			func(cpus, _ cpuset.CPUSet) cpuset.CPUSet { return cpus }),
		setting.Mems: cpusetAccessor(File{mount, cgroup.CPUSet, "cpuset.mems"},
			func(_, mems cpuset.CPUSet) cpuset.CPUSet { return mems }),
	}
}

// cpusetAccessor allows for v2, where an empty set means the parent's.
func cpusetAccessor(file File, pick func(cpus, mems cpuset.CPUSet) cpuset.CPUSet) writer.Accessor {
	inherited := func(p cgroup.Path) (string, error) {
		cpus, mems, err := file.Mount.EffectiveSets(p.Parent())
		return pick(cpus, mems).String(), err
	}
	accessor := file.Accessor()
	accessor.Encode = func(key setting.Key, value string) ([]string, error) {
		if parents, err := inherited(key.Cgroup); err == nil && value == parents && file.Mount.Version() == cgroup.V2 {
			return []string{value, ""}, nil
		}
		return []string{value}, nil
	}
	accessor.Write = func(key setting.Key, text string) error {
		err := file.Write(key.Cgroup, text)
		if text == "" && errors.Is(err, unix.ENOSPC) {
			// Once set, a cgroup with processes cannot go back to inheriting.
			if text, err = inherited(key.Cgroup); err == nil {
				err = file.Write(key.Cgroup, text)
			}
		}
		return err
	}
	// All cpusets shrink before any grows, so that two pods never share an exclusive CPU.
	accessor.Stage = func(from, to string) writer.Stage {
		oldSet, _ := extension.ParseCPUSet(from)
		newSet, _ := extension.ParseCPUSet(to)
		if from == "" || (to != "" && newSet.IsSubsetOf(oldSet)) {
			return writer.StageMain
		}
		return writer.StageGrowCPUSets
	}
	return accessor
}
