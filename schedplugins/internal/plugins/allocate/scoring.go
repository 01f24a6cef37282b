package allocate

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/placement"
)

// scoringStrategy is the plugin argument of that name. A nil one gives the defaults.
type scoringStrategy struct {
	Type      extension.AllocateStrategy `json:"type"`
	Resources []struct {
		Name   corev1.ResourceName `json:"name"`
		Weight *int64              `json:"weight"`
	} `json:"resources"`
}

// read checks the strategy, and stores each resource's weight where weightOf points. field and known are for error
// messages. listed is whether the strategy lists any resources.
func (s *scoringStrategy) read(
	field, known string, weightOf func(corev1.ResourceName) *int64,
) (strategy extension.AllocateStrategy, listed bool, err error) {
	if s == nil {
		return extension.LeastAllocated, false, nil
	}
	strategy = cmp.Or(s.Type, extension.LeastAllocated)
	if strategy != extension.LeastAllocated && strategy != extension.MostAllocated {
		return "", false, fmt.Errorf("%s.type: %q is not LeastAllocated or MostAllocated", field, s.Type)
	}
	for i, resource := range s.Resources {
		weight := weightOf(resource.Name)
		if weight == nil {
			return "", false, fmt.Errorf("%s.resources[%d].name: %q is not scored here; use %s", field, i, resource.Name, known)
		}
		*weight = *cmp.Or(resource.Weight, new(int64(1)))
		if err := extension.CheckPercent(fmt.Sprintf("%s.resources[%d].weight", field, i), *weight); err != nil {
			return "", false, err
		}
	}
	return strategy, len(s.Resources) > 0, nil
}

func (s *scoringStrategy) forNodes(field string) (scoring placement.Scoring, err error) {
	var listed bool
	scoring.Strategy, listed, err = s.read(field, "cpu, memory, the batch and mid resources, or huge pages",
		func(name corev1.ResourceName) *int64 {
			if r, ok := placement.ResourceNamed(name); ok {
				return &scoring.Weights[r]
			}
			return nil
		})
	for r := placement.CPU; !listed && r <= placement.MidMemory; r++ {
		scoring.Weights[r] = 1
	}
	return scoring, err
}

func (s *scoringStrategy) forDevices(field string) (scoring placement.DeviceScoring, err error) {
	weights := map[corev1.ResourceName]*int64{
		extension.GPUCore: &scoring.GPU.Core, extension.GPUMemory: &scoring.GPU.Bytes,
		extension.GPUMemoryRatio: &scoring.GPU.Percent,
		extension.RDMA:           &scoring.RDMA, extension.FPGA: &scoring.FPGA,
	}
	var listed bool
	scoring.Strategy, listed, err = s.read(field, "koordinator.sh/ and gpu-core, gpu-memory, gpu-memory-ratio, rdma or fpga",
		func(name corev1.ResourceName) *int64 { return weights[name] })
	if !listed {
		scoring.GPU, scoring.RDMA, scoring.FPGA = placement.Share{Percent: 1, Bytes: 1}, 1, 1
	}
	return scoring, err
}
