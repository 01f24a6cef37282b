package intercept

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	hookapi "headroom.dev/headroom/apis/runtime/v1alpha1"
	"headroom.dev/headroom/runtimeproxy/internal/chain"
	"headroom.dev/headroom/runtimeproxy/internal/resources"
	"headroom.dev/headroom/runtimeproxy/internal/state"
)

// updateContainer shows hooks only the kubelet's own values, so that no rewrite
// is applied twice. The runtime gets the update and what the hooks changed, but
// not the rest of what they were shown: if one failed, that would undo its earlier work.
func (i *Interceptor) updateContainer(ctx context.Context, c call) error {
	hooks := i.hooks.At(hookapi.PreUpdateContainerResources)
	request := &cri.UpdateContainerResourcesRequest{}
	if err := decode(c.Request, request); err != nil {
		return c.forwardWithout(ctx, hooks, err)
	}
	container, err := lookup(ctx, i.store.Container, request.ContainerId)
	if err != nil {
		return c.forwardWithout(ctx, hooks, err)
	}
	// The CPU manager's update must not overtake a resize with a quota computed before it.
	unlock, err := i.updating.Lock(ctx, container.ID)
	if err != nil {
		return status.FromContextError(err).Err()
	}
	defer unlock()
	if latest, ok := i.store.Containers.Get(container.ID); ok {
		container = latest
	}

	requested := resources.Overlay(container.Requested, updatable(request.Linux))
	edited := false
	if !hooks.Empty() {
		if edited, err = i.hookUpdate(ctx, hooks, request, container, requested); err != nil {
			return err
		}
	}

	// Saved first: had the proxy died with the update applied, the next one would bring the old values back.
	i.store.Containers.Edit(container.ID, func(saved *state.Container) {
		saved.Requested = requested
		saved.Applied = resources.Overlay(container.Applied, updatable(request.Linux))
	})
	err = c.forwardEdited(ctx, request, edited)
	if refused(err) || !c.Sent() {
		i.store.Containers.Edit(container.ID, func(saved *state.Container) {
			saved.Requested, saved.Applied = container.Requested, container.Applied
		})
	}
	return err
}

// hookUpdate runs the hooks and makes their changes to the request.
func (i *Interceptor) hookUpdate(ctx context.Context, hooks chain.Chain, request *cri.UpdateContainerResourcesRequest,
	container state.Container, requested *resources.Set,
) (edited bool, err error) {
	pod, err := i.findPod(ctx, container)
	if err != nil {
		return false, skipHooks(hooks, err)
	}
	shown := describeContainer(pod, container)
	shown.ContainerResources = requested
	beforeHooks := resources.OverlayMap(container.Annotations, container.RequestedAnnotations)
	shown.ContainerAnnotations = resources.OverlayMap(beforeHooks, request.Annotations)
	result, err := hooks.Container(ctx, shown)
	if err != nil {
		return false, err
	}
	patched := resources.Patch(request.Linux, shown.ContainerResources, result.ContainerResources)
	edited = editMap(&request.Annotations, shown.ContainerAnnotations, result.ContainerAnnotations) || patched != request.Linux
	request.Linux = patched
	return edited, nil
}

// updatable leaves out oom_score_adj, which no runtime changes on a running container.
func updatable(update *cri.LinuxContainerResources) *resources.Set {
	set := resources.FromCRI(update)
	if set != nil {
		set.OomScoreAdj = 0
	}
	return set
}

// refused reports whether the runtime answered no. After a lost connection or a timeout, it may have acted.
func refused(err error) bool {
	code := status.Code(err)
	return code != codes.OK && code != codes.Canceled && code != codes.DeadlineExceeded && code != codes.Unavailable
}
