package cgroup

import (
	"os"
	"path/filepath"

	"k8s.io/utils/cpuset"

	"headroom.dev/headroom/apis/extension"
)

// EffectiveSets returns the CPUs and memory nodes that a cgroup's processes can use.
func (m Mount) EffectiveSets(p Path) (cpus, mems cpuset.CPUSet, err error) {
	read := func(v1, v2 string) (cpuset.CPUSet, error) {
		name := v1
		if m.version == V2 {
			name = v2
		}
		text, err := os.ReadFile(filepath.Join(m.Dir(CPUSet, p), name))
		if err != nil {
			return cpuset.New(), err
		}
		return extension.ParseCPUSet(string(text))
	}
	if cpus, err = read("cpuset.effective_cpus", "cpuset.cpus.effective"); err == nil {
		mems, err = read("cpuset.effective_mems", "cpuset.mems.effective")
	}
	return cpus, mems, err
}
