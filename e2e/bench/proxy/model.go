package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"strings"

	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"headroom.dev/headroom/e2e/internal/lab"
)

// hookedMemory is the limit that the koordlet gives the model's container. The kubelet asks for none.
const hookedMemory = 64 << 20

// model makes requests like the one that the kubelet sent for a batch pod's container.
type model struct {
	request *cri.CreateContainerRequest
}

// newModel has the kubelet run a batch pod, and then stops all that would disturb a measurement.
func newModel(ctx context.Context, l *lab.Lab) (*model, error) {
	log.Println("... Running a batch pod")
	pod, err := l.RunPod(ctx, "default", lab.NewPod("model").Batch("500", "1000", "64Mi"))
	if err != nil {
		return nil, err
	}
	for _, c := range []lab.Component{lab.Kubelet, lab.Manager, lab.Scheduler, lab.ControllerManager} {
		if err := l.Stop(ctx, c); err != nil {
			return nil, err
		}
	}
	conn, err := l.DialCRI(lab.ContainerdSocket)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	runtime := cri.NewRuntimeServiceClient(conn)

	var container struct {
		SandboxID string
		Config    *cri.ContainerConfig
	}
	id := strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "containerd://")
	containerStatus, err := runtime.ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: id, Verbose: true})
	if err := errors.Join(err, json.Unmarshal([]byte(containerStatus.GetInfo()["info"]), &container)); err != nil {
		return nil, fmt.Errorf("read the container's configuration: %w", err)
	}
	var sandbox struct{ Config *cri.PodSandboxConfig }
	sandboxStatus, err := runtime.PodSandboxStatus(ctx, &cri.PodSandboxStatusRequest{PodSandboxId: container.SandboxID, Verbose: true})
	if err := errors.Join(err, json.Unmarshal([]byte(sandboxStatus.GetInfo()["info"]), &sandbox)); err != nil {
		return nil, fmt.Errorf("read the sandbox's configuration: %w", err)
	}
	// Undo the hook's work, so that it has to do it again.
	asked := container.Config.Linux.Resources
	asked.CpuShares, asked.CpuQuota, asked.MemoryLimitInBytes, asked.MemorySwapLimitInBytes = 2, 0, 0, 0
	return &model{
		&cri.CreateContainerRequest{PodSandboxId: container.SandboxID, Config: container.Config, SandboxConfig: sandbox.Config},
	}, nil
}

func (m *model) next() *cri.CreateContainerRequest {
	m.request.Config.Metadata.Attempt++
	return proto.CloneOf(m.request)
}
