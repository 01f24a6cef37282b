package runtimeproxy

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"path"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// fakeRuntime keeps pods and containers as containerd does, and lets a test take over any method.
type fakeRuntime struct {
	t      *testing.T
	socket string
	server *grpc.Server

	mu         sync.Mutex
	overrides  map[string]func(grpc.ServerStream) error
	received   map[string][]byte // the last request to each method
	made       int
	pods       map[string]*cri.PodSandboxConfig
	containers map[string]*cri.CreateContainerRequest
}

func newFakeRuntime(t *testing.T, socket string) *fakeRuntime {
	return &fakeRuntime{
		t: t, socket: socket,
		overrides:  map[string]func(grpc.ServerStream) error{},
		received:   map[string][]byte{},
		pods:       map[string]*cri.PodSandboxConfig{},
		containers: map[string]*cri.CreateContainerRequest{},
	}
}

func (f *fakeRuntime) start(options ...grpc.ServerOption) {
	f.server = grpc.NewServer(append(options, grpc.UnknownServiceHandler(f.handle), grpc.MaxRecvMsgSize(math.MaxInt32))...)
	serve(f.t, f.server, f.socket)
}

// on takes over a method, named without its service. A nil handler gives it back.
func (f *fakeRuntime) on(method string, handler func(grpc.ServerStream) error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.overrides[method] = handler
}

func (f *fakeRuntime) refuse(method string) {
	f.on(method, func(grpc.ServerStream) error { return status.Error(codes.Aborted, "the runtime says no") })
}

// block makes calls to a method wait until they are released or cancelled.
func (f *fakeRuntime) block(method string) (arrived chan context.Context, release func()) {
	arrived, released := make(chan context.Context, 16), make(chan struct{})
	f.on(method, func(stream grpc.ServerStream) error {
		arrived <- stream.Context()
		select {
		case <-released:
			return f.simulate(method, stream)
		case <-stream.Context().Done():
			return stream.Context().Err()
		}
	})
	return arrived, func() { close(released) }
}

func (f *fakeRuntime) last(method string) []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.received[method]
}

func (f *fakeRuntime) container(id string) *cri.CreateContainerRequest {
	f.mu.Lock()
	defer f.mu.Unlock()
	return proto.CloneOf(f.containers[id])
}

func (f *fakeRuntime) pod(id string) *cri.PodSandboxConfig {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.pods[id]
}

func (f *fakeRuntime) resources(id string) *cri.LinuxContainerResources {
	return f.container(id).GetConfig().GetLinux().GetResources()
}

// forget removes a pod behind the proxy's back.
func (f *fakeRuntime) forget(podID, id string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.pods, podID)
	delete(f.containers, id)
}

func (f *fakeRuntime) handle(_ any, stream grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(stream)
	f.mu.Lock()
	override := f.overrides[path.Base(method)]
	f.mu.Unlock()
	if override != nil {
		return override(stream)
	}
	return f.simulate(path.Base(method), stream)
}

func (f *fakeRuntime) simulate(method string, stream grpc.ServerStream) error {
	request := &emptypb.Empty{}
	if err := stream.RecvMsg(request); err != nil {
		return err
	}
	f.mu.Lock()
	f.received[method] = bytesOf(request)
	reply, err := f.answer(method, bytesOf(request))
	reply = proto.Clone(reply)
	f.mu.Unlock()
	if err != nil {
		return err
	}
	return stream.SendMsg(reply)
}

func (f *fakeRuntime) answer(method string, request []byte) (proto.Message, error) {
	switch method {
	case "RunPodSandbox":
		id := f.newID()
		f.pods[id] = parsed[cri.RunPodSandboxRequest](request).Config
		return &cri.RunPodSandboxResponse{PodSandboxId: id}, nil
	case "CreateContainer":
		id := f.newID()
		f.containers[id] = parsed[cri.CreateContainerRequest](request)
		return &cri.CreateContainerResponse{ContainerId: id}, nil
	case "StartContainer":
		if f.containers[f.resolve(parsed[cri.StartContainerRequest](request).ContainerId)] == nil {
			return nil, status.Error(codes.NotFound, "no such container")
		}
	case "UpdateContainerResources":
		update := parsed[cri.UpdateContainerResourcesRequest](request)
		proto.Merge(f.containers[f.resolve(update.ContainerId)].Config, &cri.ContainerConfig{
			Linux: &cri.LinuxContainerConfig{Resources: update.Linux},
		})
	case "RemoveContainer":
		delete(f.containers, parsed[cri.RemoveContainerRequest](request).ContainerId)
	case "RemovePodSandbox":
		delete(f.pods, parsed[cri.RemovePodSandboxRequest](request).PodSandboxId)
	case "ListPodSandbox":
		list := &cri.ListPodSandboxResponse{}
		for id, pod := range f.pods {
			list.Items = append(list.Items, &cri.PodSandbox{
				Id: id, Metadata: pod.Metadata, Labels: pod.Labels, Annotations: pod.Annotations, RuntimeHandler: "runc",
			})
		}
		return list, nil
	case "ListContainers":
		list := &cri.ListContainersResponse{}
		for id, c := range f.containers {
			list.Containers = append(list.Containers, &cri.Container{
				Id: id, PodSandboxId: c.PodSandboxId, Metadata: c.Config.Metadata, Annotations: c.Config.Annotations,
			})
		}
		return list, nil
	case "PodSandboxStatus":
		info, err := json.Marshal(map[string]*cri.PodSandboxConfig{
			"config": f.pods[parsed[cri.PodSandboxStatusRequest](request).PodSandboxId],
		})
		return &cri.PodSandboxStatusResponse{Info: map[string]string{"info": string(info)}}, err
	case "ContainerStatus":
		c := f.containers[parsed[cri.ContainerStatusRequest](request).ContainerId]
		return &cri.ContainerStatusResponse{
			Status: &cri.ContainerStatus{Resources: &cri.ContainerResources{Linux: c.GetConfig().GetLinux().GetResources()}},
		}, nil
	}
	return &emptypb.Empty{}, nil
}

func (f *fakeRuntime) newID() string {
	f.made++
	return fmt.Sprintf("%04d%s", f.made, strings.Repeat("f", 60))
}

func (f *fakeRuntime) resolve(prefix string) (full string) {
	for id := range f.containers {
		if strings.HasPrefix(id, prefix) {
			full = id
		}
	}
	return cmp.Or(full, prefix)
}

// parsed decodes what it can, as runtimes that don't check for UTF-8 would.
func parsed[T any, P interface {
	*T
	proto.Message
}](wire []byte) P {
	message := P(new(T))
	_ = proto.Unmarshal(wire, message)
	return message
}

func bytesOf(message *emptypb.Empty) []byte { return message.ProtoReflect().GetUnknown() }

// raw returns a message that is encoded as exactly these bytes.
func raw(wire []byte) *emptypb.Empty {
	message := &emptypb.Empty{}
	message.ProtoReflect().SetUnknown(wire)
	return message
}
