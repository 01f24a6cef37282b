package nri

import (
	"context"
	"testing"

	"github.com/containerd/nri/pkg/api"
	"github.com/google/go-cmp/cmp"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/hooks"
)

// batchAgent has one container, of 500m and 64 MiB of lent resources, on cgroup v2.
type batchAgent struct{ hooks.Agent }

func (batchAgent) Decide(_ context.Context, request hooks.Request) (hooks.Result, error) {
	requirements := hooks.Requirements{
		Request: extension.Amount{MilliCPU: 1000}, Limit: extension.Amount{MilliCPU: 500, Memory: 64 << 20},
	}
	return hooks.ForRequest(&hooks.Node{Unified: true},
		&hooks.Pod{Containers: map[string]hooks.Requirements{"main": requirements}}, request), nil
}

// At an update, containerd copies the whole of a container's spec into the status that the kubelet reads.
func TestLentValuesStayOutOfTheFieldsThatTheRuntimeReports(t *testing.T) {
	p, container := &plugin{agent: batchAgent{}}, &api.Container{Name: "main"}
	adjustment, _, err := p.CreateContainer(t.Context(), &api.PodSandbox{}, container)
	if err != nil {
		t.Fatal(err)
	}
	updates, err := p.UpdateContainer(t.Context(), &api.PodSandbox{}, container, nil)
	if err != nil || len(updates) != 1 {
		t.Fatal(updates, err)
	}
	want := map[string]string{"cpu.weight": "100", "cpu.max": "50000 100000", "memory.max": "67108864"}
	for _, got := range []*api.LinuxResources{adjustment.GetLinux().GetResources(), updates[0].GetLinux().GetResources()} {
		if diff := cmp.Diff(want, got.GetUnified()); diff != "" || got.GetCpu() != nil || got.GetMemory() != nil {
			t.Errorf("got %v\n%s", got, diff)
		}
	}
}
