package state

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"headroom.dev/headroom/runtimeproxy/internal/resources"
)

type identified interface{ GetId() string }

func rebuildPod(ctx context.Context, runtime cri.RuntimeServiceClient, id string) (Pod, error) {
	list, err := runtime.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{Filter: &cri.PodSandboxFilter{Id: id}})
	if failed(err) {
		return Pod{}, fmt.Errorf("ask the runtime for sandbox %q: %w", id, err)
	}
	listed, ok := find(list.GetItems(), id)
	if !ok {
		return Pod{}, ErrUnknown
	}
	details, err := runtime.PodSandboxStatus(ctx, &cri.PodSandboxStatusRequest{PodSandboxId: listed.Id, Verbose: true})
	if failed(err) {
		return Pod{}, fmt.Errorf("ask the runtime about sandbox %q: %w", id, err)
	}
	var info sandboxInfo
	_ = json.Unmarshal([]byte(details.GetInfo()["info"]), &info) // the CRI promises no format, so take what fits
	return Pod{
		ID:             listed.Id,
		Name:           listed.GetMetadata().GetName(),
		Namespace:      listed.GetMetadata().GetNamespace(),
		UID:            listed.GetMetadata().GetUid(),
		Attempt:        listed.GetMetadata().GetAttempt(),
		RuntimeHandler: listed.RuntimeHandler,
		Labels:         listed.Labels,
		Annotations:    listed.Annotations,
		CgroupParent:   cmp.Or(info.Config.Linux.CgroupParent, parentOf(info.RuntimeSpec.Linux.CgroupsPath)),
		Overhead:       info.Config.Linux.Overhead,
		Resources:      info.Config.Linux.Resources,
	}, nil
}

func rebuildContainer(ctx context.Context, runtime cri.RuntimeServiceClient, id string) (Container, error) {
	list, err := runtime.ListContainers(ctx, &cri.ListContainersRequest{Filter: &cri.ContainerFilter{Id: id}})
	if failed(err) {
		return Container{}, fmt.Errorf("ask the runtime for container %q: %w", id, err)
	}
	listed, ok := find(list.GetContainers(), id)
	if !ok {
		return Container{}, ErrUnknown
	}
	details, err := runtime.ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: listed.Id})
	if failed(err) {
		return Container{}, fmt.Errorf("ask the runtime about container %q: %w", id, err)
	}
	return Container{
		ID:          listed.Id,
		PodID:       listed.PodSandboxId,
		Name:        listed.GetMetadata().GetName(),
		Attempt:     listed.GetMetadata().GetAttempt(),
		Annotations: listed.Annotations,
		Applied:     resources.FromCRI(details.GetStatus().GetResources().GetLinux()),
	}, nil
}

// failed is false for the errors which say that the runtime has nothing to tell.
func failed(err error) bool {
	code := status.Code(err)
	return code != codes.OK && code != codes.NotFound && code != codes.Unimplemented
}

// find returns the item with the ID, or else the only one whose ID starts with it.
func find[L identified](items []L, id string) (found L, ok bool) {
	matches := 0
	for _, item := range items {
		if id == "" || !strings.HasPrefix(item.GetId(), id) {
			continue
		}
		if item.GetId() == id {
			return item, true
		}
		found, matches = item, matches+1
	}
	return found, matches == 1
}

// sandboxInfo is the part we use of a verbose status. containerd gives both fields, and CRI-O the second.
type sandboxInfo struct {
	Config struct {
		Linux struct {
			CgroupParent string         `json:"cgroup_parent"`
			Overhead     *resources.Set `json:"overhead"`
			Resources    *resources.Set `json:"resources"`
		} `json:"linux"`
	} `json:"config"`
	RuntimeSpec struct {
		Linux struct {
			CgroupsPath string `json:"cgroupsPath"`
		} `json:"linux"`
	} `json:"runtimeSpec"`
}

// parentOf turns an OCI cgroupsPath into the cgroup parent that the kubelet asked for.
func parentOf(cgroupsPath string) string {
	slice, _, systemd := strings.Cut(cgroupsPath, ".slice:")
	if !systemd {
		if !path.IsAbs(cgroupsPath) {
			return ""
		}
		return path.Dir(cgroupsPath)
	}
	// The name of a slice spells out its ancestors: a-b.slice is in a.slice.
	var parent strings.Builder
	for i := range slice {
		if slice[i] == '-' {
			parent.WriteString("/" + slice[:i] + ".slice")
		}
	}
	return parent.String() + "/" + slice + ".slice"
}
