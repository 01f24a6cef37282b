// Package intercept handles the CRI calls that have hook points, or that end
// the life of a pod or container. It runs the hooks around each and passes it
// on to the runtime. A request that no hook changed goes on byte for byte.
package intercept

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	hookapi "headroom.dev/headroom/apis/runtime/v1alpha1"
	"headroom.dev/headroom/internal/keylock"
	"headroom.dev/headroom/runtimeproxy/internal/chain"
	"headroom.dev/headroom/runtimeproxy/internal/relay"
	"headroom.dev/headroom/runtimeproxy/internal/state"
)

const (
	// postHookWait is how long a reply is held for the hooks that follow the call. They then go on alone.
	postHookWait = time.Second
	// lookupTimeout bounds the rebuilding of a record from the runtime.
	lookupTimeout = 10 * time.Second
	// noStage is for a call that no hook precedes.
	noStage hookapi.Stage = ""
)

// Interceptor runs hooks around CRI calls, and keeps the state that they need.
type Interceptor struct {
	hooks *chain.Hooks
	store *state.Store
	log   *slog.Logger

	updating  keylock.Locks[string]
	postHooks sync.WaitGroup
}

// New returns an Interceptor.
func New(hooks *chain.Hooks, store *state.Store, log *slog.Logger) *Interceptor {
	return &Interceptor{hooks: hooks, store: store, log: log}
}

// For returns the handler of a method, or nil if its calls are to be relayed.
func (i *Interceptor) For(method string) relay.Interceptor {
	switch method {
	case cri.RuntimeService_RunPodSandbox_FullMethodName:
		return i.guard(hookapi.PreRunPodSandbox, i.runSandbox)
	case cri.RuntimeService_StopPodSandbox_FullMethodName:
		return i.guard(noStage, i.stopSandbox)
	case cri.RuntimeService_RemovePodSandbox_FullMethodName:
		return i.guard(noStage, i.removeSandbox)
	case cri.RuntimeService_CreateContainer_FullMethodName:
		return i.guard(hookapi.PreCreateContainer, i.createContainer)
	case cri.RuntimeService_StartContainer_FullMethodName:
		return i.guard(hookapi.PreStartContainer, i.startContainer)
	case cri.RuntimeService_UpdateContainerResources_FullMethodName:
		return i.guard(hookapi.PreUpdateContainerResources, i.updateContainer)
	case cri.RuntimeService_StopContainer_FullMethodName:
		return i.guard(noStage, i.stopContainer)
	case cri.RuntimeService_RemoveContainer_FullMethodName:
		return i.guard(noStage, i.removeContainer)
	}
	return nil
}

// guard confines a bug to its call. The kubelet repeats a request that failed, so one that crashed the proxy would keep it down.
// A call that had not gone on yet does so without its hooks, unless one of them is required.
func (i *Interceptor) guard(stage hookapi.Stage, handle func(context.Context, call) error) relay.Interceptor {
	return func(ctx context.Context, held *relay.Held) (err error) {
		defer i.recovered(func() {
			err = status.Error(codes.Internal, "internal error; see its log")
			if !held.Sent() {
				err = call{held}.forwardWithout(ctx, i.hooks.At(stage), err)
			}
		})
		return handle(ctx, call{held})
	}
}

// recovered is deferred. After a panic it logs that, and calls then.
func (i *Interceptor) recovered(then func()) {
	if cause := recover(); cause != nil {
		i.log.Error("bug in the handling of a call", "panic", cause, "stack", string(debug.Stack()))
		then()
	}
}

// Wait returns when the hooks that outlived their calls have ended, or ctx has. No call may be in flight.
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

// afterwards runs the hooks that follow a call. The call's cancellation doesn't reach them, and they cannot make it late.
func (i *Interceptor) afterwards(ctx context.Context, stage hookapi.Stage, run func(context.Context, chain.Chain)) {
	hooks := i.hooks.At(stage)
	if hooks.Empty() {
		return
	}
	waiting, done := context.WithTimeout(ctx, chain.HalfOfRemaining(ctx, postHookWait))
	i.postHooks.Go(func() {
		defer done()
		defer i.recovered(func() {})
		run(context.WithoutCancel(ctx), hooks)
	})
	<-waiting.Done()
}

// lookup finds a record, leaving the call time to go on without it.
func lookup[R any](ctx context.Context, find func(context.Context, string) (R, error), id string) (R, error) {
	ctx, cancel := context.WithTimeout(ctx, chain.HalfOfRemaining(ctx, lookupTimeout))
	defer cancel()
	return find(ctx, id)
}

// forgo gives up on a chain. For an ID that doesn't exist there is nothing to guard, and the client should hear that from the runtime.
func forgo(hooks chain.Chain, cause error) error {
	if errors.Is(cause, state.ErrUnknown) {
		return nil
	}
	return hooks.Forgo(cause)
}
