// Package intercept serves the CRI calls that have hook points, or that end
// the life of a pod or container. It runs the hooks around each and passes it
// on to the runtime. A request that no hook changed goes on byte for byte.
package intercept

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"runtime/debug"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"headroom.dev/headroom/runtimeproxy/internal/chain"
	"headroom.dev/headroom/runtimeproxy/internal/state"
)

const (
	// postHookWait is how long a reply is held for the hooks that follow the call. They then go on alone.
	postHookWait = time.Second
	// lookupTimeout bounds the rebuilding of a record from the runtime.
	lookupTimeout = 10 * time.Second
	// window is fixed to switch off gRPC's bandwidth probing.
	window = 1 << 20
)

// Interceptor handles the calls that it Handles.
type Interceptor struct {
	runtime  grpc.ClientConnInterface
	hooks    *chain.Hooks
	store    *state.Store
	log      *slog.Logger
	handlers map[string]func(context.Context, *call) error

	updating  keyedLock
	postHooks sync.WaitGroup
}

// New returns an Interceptor in front of a runtime.
func New(runtime grpc.ClientConnInterface, hooks *chain.Hooks, store *state.Store, log *slog.Logger) *Interceptor {
	i := &Interceptor{runtime: runtime, hooks: hooks, store: store, log: log}
	i.handlers = map[string]func(context.Context, *call) error{
		cri.RuntimeService_RunPodSandbox_FullMethodName:            i.runSandbox,
		cri.RuntimeService_StopPodSandbox_FullMethodName:           i.stopSandbox,
		cri.RuntimeService_RemovePodSandbox_FullMethodName:         i.removeSandbox,
		cri.RuntimeService_CreateContainer_FullMethodName:          i.createContainer,
		cri.RuntimeService_StartContainer_FullMethodName:           i.startContainer,
		cri.RuntimeService_UpdateContainerResources_FullMethodName: i.updateContainer,
		cri.RuntimeService_StopContainer_FullMethodName:            i.stopContainer,
		cri.RuntimeService_RemoveContainer_FullMethodName:          i.removeContainer,
	}
	return i
}

// Handles reports whether a call to this method must come here.
func (i *Interceptor) Handles(method string) bool { return i.handlers[method] != nil }

// NewServer returns a gRPC server for those calls. Its Stop waits for their handlers.
func (i *Interceptor) NewServer() *grpc.Server {
	return grpc.NewServer(
		grpc.UnknownServiceHandler(i.serve),
		grpc.MaxRecvMsgSize(math.MaxInt32), // the runtime's limit is the only one
		grpc.StaticStreamWindowSize(window),
		grpc.StaticConnWindowSize(window),
		grpc.WaitForHandlers(true))
}

// Wait returns when the hooks that outlived their calls have ended, or ctx has. The server must have stopped.
func (i *Interceptor) Wait(ctx context.Context) {
	done := make(chan struct{})
	go func() {
		i.postHooks.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
}

func (i *Interceptor) serve(_ any, stream grpc.ServerStream) (err error) {
	method, _ := grpc.MethodFromServerStream(stream)
	handle := i.handlers[method]
	if handle == nil {
		return status.Errorf(codes.Unimplemented, "unknown method %s", method)
	}
	// The kubelet repeats a request that failed, so one that crashed the proxy would keep it down.
	defer func() {
		if cause := recover(); cause != nil {
			i.log.Error("bug in the handling of a call", "method", method, "panic", cause, "stack", string(debug.Stack()))
			err = status.Error(codes.Internal, "koord-runtime-proxy: internal error; see its log")
		}
	}()
	c := &call{runtime: i.runtime, method: method}
	if err := stream.RecvMsg(&c.request); err != nil {
		return err
	}
	if err := handle(stream.Context(), c); err != nil {
		return err
	}
	return stream.SendMsg(&c.reply)
}

// afterwards runs the hooks that follow a call. The call's cancellation doesn't reach them, and they cannot make it late.
func (i *Interceptor) afterwards(ctx context.Context, hooks func(context.Context)) {
	waiting, done := context.WithTimeout(ctx, chain.HalfOfRemaining(ctx, postHookWait))
	i.postHooks.Go(func() {
		defer done()
		hooks(context.WithoutCancel(ctx))
	})
	<-waiting.Done()
}

// lookup finds a record, leaving the call time to go on without it.
func lookup[R any](ctx context.Context, find func(context.Context, string) (R, error), id string) (R, error) {
	ctx, cancel := context.WithTimeout(ctx, chain.HalfOfRemaining(ctx, lookupTimeout))
	defer cancel()
	return find(ctx, id)
}

// call is one intercepted call. An Empty message keeps all that it is given as unknown fields, so it serves for raw bytes.
type call struct {
	runtime        grpc.ClientConnInterface
	method         string
	request, reply emptypb.Empty
}

func decode(raw *emptypb.Empty, into proto.Message) error {
	if err := proto.Unmarshal(raw.ProtoReflect().GetUnknown(), into); err != nil {
		return fmt.Errorf("decode %s: %w", into.ProtoReflect().Descriptor().Name(), err)
	}
	return nil
}

// forward sends the request to the runtime as it came.
func (c *call) forward(ctx context.Context) error { return c.send(ctx, &c.request) }

// forwardEdited sends the decoded request if it has been edited, and otherwise the bytes that came.
func (c *call) forwardEdited(ctx context.Context, request proto.Message, edited bool) error {
	if edited {
		return c.send(ctx, request)
	}
	return c.forward(ctx)
}

// forwardWithout passes on a call whose hooks cannot be run, unless one of them is required.
func (c *call) forwardWithout(ctx context.Context, hooks chain.Chain, cause error) error {
	if err := forgo(hooks, cause); err != nil {
		return err
	}
	return c.forward(ctx)
}

func (c *call) send(ctx context.Context, request proto.Message) error {
	sent, _ := metadata.FromIncomingContext(ctx)
	sent.Delete("grpc-accept-encoding") // it is the proxy that reads this reply
	var header, trailer metadata.MD
	err := c.runtime.Invoke(metadata.NewOutgoingContext(ctx, sent), c.method, request, &c.reply, grpc.Header(&header), grpc.Trailer(&trailer))
	// These fail only when the client has gone.
	_ = grpc.SetHeader(ctx, header)
	_ = grpc.SetTrailer(ctx, trailer)
	return err
}

// forgo gives up on a chain. For an ID that doesn't exist there is nothing to guard, and the client should hear that from the runtime.
func forgo(hooks chain.Chain, cause error) error {
	if errors.Is(cause, state.ErrUnknown) {
		return nil
	}
	return hooks.Forgo(cause)
}
