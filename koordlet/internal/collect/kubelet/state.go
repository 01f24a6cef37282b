// Package kubelet reads what the kubelet on this node does with CPUs. It uses files and /proc alone:
// the kubelet's own credentials, which the koordlet may be running with, cannot call /configz.
package kubelet

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/cpuset"

	"headroom.dev/headroom/apis/extension"
)

// maxFileBytes bounds each file read here.
const maxFileBytes = 4 << 20

// CPUState is the CPU manager's checkpoint.
type CPUState struct {
	// Static says that the CPU manager's policy is static: the kubelet pins containers, and rewrites every other
	// container's cpuset.
	Static bool
	// Exclusive is the CPUs that the kubelet gave to each pod's containers.
	Exclusive map[types.UID]cpuset.CPUSet
}

// AllExclusive is every CPU that the kubelet gave to a pod.
func (s CPUState) AllExclusive() cpuset.CPUSet {
	all := cpuset.New()
	for _, cpus := range s.Exclusive {
		all = all.Union(cpus)
	}
	return all
}

// ReadCPUState reads cpu_manager_state in the kubelet's root directory. Without that file, nothing is pinned.
func ReadCPUState(kubeletRoot string) (CPUState, error) {
	name := filepath.Join(kubeletRoot, "cpu_manager_state")
	data, err := readFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return CPUState{}, nil
	}
	if err != nil {
		return CPUState{}, err
	}
	state, err := parseCPUState(data)
	if err != nil {
		return CPUState{}, fmt.Errorf("%s: %w", name, err)
	}
	return state, nil
}

func parseCPUState(data []byte) (CPUState, error) {
	var checkpoint struct {
		PolicyName string                          `json:"policyName"`
		Entries    map[types.UID]map[string]string `json:"entries"`
		// PodEntries are the CPUs of pods that are pinned as a whole.
		PodEntries map[types.UID]struct {
			CPUSet extension.CPUSet `json:"cpuSet"`
		} `json:"podEntries"`
		// Data contains all of the above, as JSON, in version 4 of the checkpoint. The kubelet repeats only some of the
		// fields outside it, and plans to stop doing so.
		Data string `json:"data"`
	}
	err := json.Unmarshal(data, &checkpoint)
	if err == nil && checkpoint.Data != "" {
		err = json.Unmarshal([]byte(checkpoint.Data), &checkpoint)
	}
	if err != nil {
		return CPUState{}, err
	}
	if checkpoint.PolicyName == "" {
		return CPUState{}, errors.New("no policyName: not a CPU manager checkpoint that this koordlet knows")
	}
	state := CPUState{Static: checkpoint.PolicyName == "static", Exclusive: map[types.UID]cpuset.CPUSet{}}
	for uid, pod := range checkpoint.PodEntries {
		state.Exclusive[uid] = pod.CPUSet.CPUSet
	}
	for uid, containers := range checkpoint.Entries {
		for name, list := range containers {
			cpus, err := extension.ParseCPUSet(list)
			if err != nil {
				return CPUState{}, fmt.Errorf("container %q of pod %s: %w", name, uid, err)
			}
			state.Exclusive[uid] = state.Exclusive[uid].Union(cpus)
		}
	}
	return state, nil
}

func readFile(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is over %d MiB", name, maxFileBytes>>20)
	}
	return data, err
}
