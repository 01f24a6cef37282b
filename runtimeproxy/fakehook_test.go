package runtimeproxy

import (
	"context"
	"path"
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	hookapi "headroom.dev/headroom/apis/runtime/v1alpha1"
	"headroom.dev/headroom/internal/hookregistry"
)

type (
	podRequest       = hookapi.PodSandboxHookRequest
	podReply         = hookapi.PodSandboxHookResponse
	containerRequest = hookapi.ContainerResourceHookRequest
	containerReply   = hookapi.ContainerResourceHookResponse
)

// behaviour is what a hook server does. The zero value answers every call with an empty reply.
type behaviour struct {
	policy  hookapi.FailurePolicy
	timeout string
	stages  []hookapi.Stage // all, if nil

	// before may delay or fail any call.
	before    func(context.Context) error
	pod       func(*podRequest) *podReply
	container func(*containerRequest) *containerReply
}

type fakeHook struct {
	behaviour
	env    *env
	socket string
	server *grpc.Server

	mu       sync.Mutex
	called   []hookapi.Stage
	requests map[hookapi.Stage]proto.Message // the last of each
}

// hook starts a hook server and registers it as name.json.
func (b *env) hook(name string, does behaviour) *fakeHook {
	h := &fakeHook{behaviour: does, env: b, socket: b.path(name + ".sock"), requests: map[hookapi.Stage]proto.Message{}}
	if does.stages == nil {
		does.stages = hookregistry.Stages()
	}
	if does.timeout == "" {
		does.timeout = "30s" // a loaded machine must not pass for a hung server
	}
	h.start()
	b.register(name+".json", hookapi.Registration{
		RemoteEndpoint: h.socket, FailurePolicy: does.policy, RuntimeHooks: does.stages, Timeout: does.timeout,
	})
	return h
}

func (h *fakeHook) start() {
	h.server = grpc.NewServer(grpc.UnaryInterceptor(h.handle))
	hookapi.RegisterRuntimeHookServiceServer(h.server, hookapi.UnimplementedRuntimeHookServiceServer{})
	serve(h.env.T, h.server, h.socket)
}

func (h *fakeHook) handle(ctx context.Context, request any, info *grpc.UnaryServerInfo, _ grpc.UnaryHandler) (any, error) {
	stage := hookapi.Stage(strings.TrimSuffix(path.Base(info.FullMethod), "Hook"))
	h.mu.Lock()
	h.called = append(h.called, stage)
	h.requests[stage] = proto.Clone(request.(proto.Message))
	h.mu.Unlock()
	if h.before != nil {
		if err := h.before(ctx); err != nil {
			return nil, err
		}
	}
	if request, ok := request.(*podRequest); ok && h.pod != nil {
		return h.pod(request), nil
	}
	if request, ok := request.(*containerRequest); ok && h.container != nil {
		return h.container(request), nil
	}
	return raw(nil), nil
}

func (h *fakeHook) stagesCalled() []hookapi.Stage {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.called)
}

// shown waits for a call at the stage, and returns the request of the latest.
func (h *fakeHook) shown(stage hookapi.Stage) proto.Message {
	h.env.Helper()
	h.env.await(string(stage), func() bool { return slices.Contains(h.stagesCalled(), stage) })
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.requests[stage]
}

func (h *fakeHook) shownContainer(stage hookapi.Stage) *containerRequest {
	h.env.Helper()
	return h.shown(stage).(*containerRequest)
}

// echoing copies the request and edits it, as koordlets do.
func echoing(edit func(*containerReply)) func(*containerRequest) *containerReply {
	return func(request *containerRequest) *containerReply {
		reply := &containerReply{
			ContainerAnnotations: request.ContainerAnnotations,
			ContainerResources:   request.ContainerResources,
			PodCgroupParent:      request.PodCgroupParent,
			ContainerEnvs:        request.ContainerEnvs,
		}
		edit(reply)
		return reply
	}
}

func replying(reply *containerReply) func(*containerRequest) *containerReply {
	return func(*containerRequest) *containerReply { return reply }
}

func halveQuota(reply *containerReply) { reply.ContainerResources.CpuQuota /= 2 }

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}
