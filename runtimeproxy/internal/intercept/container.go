package intercept

import (
	"context"
	"errors"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	hookapi "headroom.dev/headroom/apis/runtime/v1alpha1"
	"headroom.dev/headroom/runtimeproxy/internal/chain"
	"headroom.dev/headroom/runtimeproxy/internal/state"
)

func (i *Interceptor) startContainer(ctx context.Context, c call) error {
	hooks := i.hooks.At(hookapi.PreStartContainer)
	request := &cri.StartContainerRequest{}
	if err := decode(c.Request, request); err != nil {
		return c.forwardWithout(ctx, hooks, err)
	}
	if !hooks.Empty() {
		pod, container, err := i.find(ctx, request.ContainerId)
		if err == nil {
			_, err = hooks.Container(ctx, describeContainer(pod, container))
		} else {
			err = skipHooks(hooks, err)
		}
		if err != nil {
			return err
		}
	}
	if err := c.Forward(ctx); err != nil {
		return err
	}
	i.runContainerPostHooks(ctx, hookapi.PostStartContainer, request.ContainerId)
	return nil
}

func (i *Interceptor) stopContainer(ctx context.Context, c call) error {
	err := c.Forward(ctx)
	request := &cri.StopContainerRequest{}
	if err == nil && decode(c.Request, request) == nil {
		i.runContainerPostHooks(ctx, hookapi.PostStopContainer, request.ContainerId)
	}
	return err
}

func (i *Interceptor) removeContainer(ctx context.Context, c call) error {
	err := c.Forward(ctx)
	request := &cri.RemoveContainerRequest{}
	if err == nil && decode(c.Request, request) == nil {
		i.store.Containers.Delete(request.ContainerId)
	}
	return err
}

// runContainerPostHooks runs the hooks that follow a container's start or stop. A repeated stop runs none.
func (i *Interceptor) runContainerPostHooks(ctx context.Context, stage hookapi.Stage, id string) {
	i.runPostHooks(ctx, stage, func(ctx context.Context, hooks chain.Chain) {
		pod, container, err := i.find(ctx, id)
		if err != nil {
			_ = skipHooks(hooks, err)
			return
		}
		stopped := stage == hookapi.PostStopContainer
		if stopped && container.Stopped {
			return
		}
		if stopped != container.Stopped {
			i.store.Containers.Edit(container.ID, func(container *state.Container) { container.Stopped = stopped })
		}
		_, _ = hooks.Container(ctx, describeContainer(pod, container))
	})
}

func (i *Interceptor) find(ctx context.Context, id string) (state.Pod, state.Container, error) {
	container, err := lookup(ctx, i.store.Container, id)
	if err != nil {
		return state.Pod{}, state.Container{}, err
	}
	pod, err := i.findPod(ctx, container)
	return pod, container, err
}

func (i *Interceptor) findPod(ctx context.Context, container state.Container) (state.Pod, error) {
	pod, err := lookup(ctx, i.store.Pod, container.PodID)
	if errors.Is(err, state.ErrUnknown) {
		i.log.Warn("no hooks for a container whose sandbox the runtime doesn't know", "container", container.ID, "sandbox", container.PodID)
	}
	return pod, err
}
