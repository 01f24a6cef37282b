package nri

import (
	"context"
	"testing"

	"github.com/containerd/nri/pkg/api"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/hooks"
)

type batchAgent struct{ hooks.Agent }

func (batchAgent) Decide(_ context.Context, request hooks.Request) (hooks.Result, error) {
	demand := hooks.Demand{Limit: extension.Amount{MilliCPU: 500, Memory: 64 << 20}}
	return hooks.ForRequest(&hooks.Node{}, &hooks.Pod{Containers: map[string]hooks.Demand{"main": demand}}, request), nil
}

func TestTheMemoryLimitIsLeftOutWhereItWouldStopTheContainer(t *testing.T) {
	for noSwapLimit, want := range map[bool]int64{false: 64 << 20, true: 0} {
		p := &plugin{agent: batchAgent{}, noSwapLimit: noSwapLimit}
		adjustment, _, err := p.CreateContainer(t.Context(), &api.PodSandbox{}, &api.Container{Name: "main"})
		got := adjustment.GetLinux().GetResources()
		if err != nil || got.GetMemory().GetLimit().GetValue() != want || got.GetCpu().GetQuota().GetValue() != 50_000 {
			t.Errorf("noSwapLimit %t: got %v, %v", noSwapLimit, got, err)
		}
	}
}
