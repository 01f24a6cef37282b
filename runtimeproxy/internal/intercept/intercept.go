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
	// postHookWait is how long a reply waits for the hooks that follow the call. They then go on alone.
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
		return i.failOpen(hookapi.PreRunPodSandbox, i.runSandbox)
	case cri.RuntimeService_StopPodSandbox_FullMethodName:
		return i.failOpen(noStage, i.stopSandbox)
	case cri.RuntimeService_RemovePodSandbox_FullMethodName:
		return i.failOpen(noStage, i.removeSandbox)
	case cri.RuntimeService_CreateContainer_FullMethodName:
		return i.failOpen(hookapi.PreCreateContainer, i.createContainer)
	case cri.RuntimeService_StartContainer_FullMethodName:
		return i.failOpen(hookapi.PreStartContainer, i.startContainer)
	case cri.RuntimeService_UpdateContainerResources_FullMethodName:
		return i.failOpen(hookapi.PreUpdateContainerResources, i.updateContainer)
	case cri.RuntimeService_StopContainer_FullMethodName:
		return i.failOpen(noStage, i.stopContainer)
	case cri.RuntimeService_RemoveContainer_FullMethodName:
		return i.failOpen(noStage, i.removeContainer)
	}
	return nil
}

// failOpen confines a panic to its call. The kubelet repeats a request that failed, so one that crashed the proxy
// would keep it down. A call that has not been forwarded yet goes on without its hooks, unless one has the policy Fail.
func (i *Interceptor) failOpen(stage hookapi.Stage, handle func(context.Context, call) error) relay.Interceptor {
	return func(ctx context.Context, buffered *relay.BufferedCall) error {
		c := call{buffered}
		err := status.Error(codes.Internal, "internal error; see its log")
		panicked := i.recoverFrom(func() { err = handle(ctx, c) })
		if panicked && !c.Sent() {
			// The same bug may strike again. The call then fails, since a required hook cannot be ruled out.
			i.recoverFrom(func() { err = c.forwardWithout(ctx, i.hooks.At(stage), err) })
		}
		return err
	}
}

// recoverFrom calls run, and logs a panic instead of ending the process.
func (i *Interceptor) recoverFrom(run func()) (panicked bool) {
	defer func() {
		if cause := recover(); cause != nil {
			i.log.Error("bug in the handling of a call", "panic", cause, "stack", string(debug.Stack()))
			panicked = true
		}
	}()
	run()
	return false
}

// Wait returns when the hooks that outlived their calls have ended, or ctx has. No call may be in flight.
func (i *Interceptor) Wait(ctx context.Context) {
	waiting, done := context.WithCancel(ctx)
	go func() {
		defer done()
		i.postHooks.Wait()
	}()
	<-waiting.Done()
}

// runPostHooks runs the hooks that follow a call. The call's cancellation doesn't reach them, and they cannot make it late.
func (i *Interceptor) runPostHooks(ctx context.Context, stage hookapi.Stage, run func(context.Context, chain.Chain)) {
	hooks := i.hooks.At(stage)
	if hooks.Empty() {
		return
	}
	waiting, done := context.WithTimeout(ctx, chain.HalfOfRemaining(ctx, postHookWait))
	i.postHooks.Go(func() {
		defer done()
		i.recoverFrom(func() { run(context.WithoutCancel(ctx), hooks) })
	})
	<-waiting.Done()
}

// lookup finds a record, leaving the call time to go on without it.
func lookup[R any](ctx context.Context, find func(context.Context, string) (R, error), id string) (R, error) {
	ctx, cancel := context.WithTimeout(ctx, chain.HalfOfRemaining(ctx, lookupTimeout))
	defer cancel()
	return find(ctx, id)
}

// skipHooks gives up on a chain. A call for an ID that doesn't exist always goes on, for the runtime to refuse.
func skipHooks(hooks chain.Chain, cause error) error {
	if errors.Is(cause, state.ErrUnknown) {
		return nil
	}
	return hooks.Skip(cause)
}
