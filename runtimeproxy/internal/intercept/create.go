package intercept

import (
	"context"
	"errors"
	"maps"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	hookapi "headroom.dev/headroom/apis/runtime/v1alpha1"
	"headroom.dev/headroom/runtimeproxy/internal/resources"
	"headroom.dev/headroom/runtimeproxy/internal/state"
)

func (i *Interceptor) createContainer(ctx context.Context, c call) error {
	hooks := i.hooks.At(hookapi.PreCreateContainer)
	request := &cri.CreateContainerRequest{}
	if err := decode(c.Request, request); err != nil {
		return c.forwardWithout(ctx, hooks, err)
	}
	if request.Config == nil {
		return c.Forward(ctx) // for the runtime to refuse
	}
	// The request describes the pod too, so the hooks can run even if it isn't found.
	known, err := lookup(ctx, i.store.Pod, request.PodSandboxId)
	// After any other failure the runtime may still describe it, with what hooks made of it.
	found, unknown := err == nil, errors.Is(err, state.ErrUnknown)
	pod := podOf(request.SandboxConfig)
	pod.ID = request.PodSandboxId
	if found {
		pod = refresh(known, pod)
	}

	container := state.Container{
		PodID:       pod.ID,
		Name:        request.Config.GetMetadata().GetName(),
		Attempt:     request.Config.GetMetadata().GetAttempt(),
		Annotations: request.Config.Annotations,
		Requested:   resources.FromCRI(request.Config.GetLinux().GetResources()),
	}
	shown := describeContainer(pod, container)
	shown.ContainerResources, shown.ContainerEnvs = container.Requested, visibleEnv(request.Config.Envs)
	result, err := hooks.Container(ctx, shown)
	if err != nil {
		return err
	}
	edited := editContainer(request.Config, shown, result)
	// Runtimes place a container by the parent in this request, so it has to follow a sandbox that a hook moved.
	moved := result.PodCgroupParent != pod.CgroupParent
	if request.SandboxConfig != nil && (moved || pod.CgroupParent != pod.RequestedCgroupParent) {
		edited = editCgroupParent(request.SandboxConfig, result.PodCgroupParent) || edited
	}

	container.RequestedAnnotations = resources.ChangedEntries(result.ContainerAnnotations, shown.ContainerAnnotations)
	container.Annotations, container.Applied = result.ContainerAnnotations, result.ContainerResources
	container.Env = packEnv(result.ContainerEnvs)
	if moved {
		container.CgroupParent = result.PodCgroupParent
	}
	finish := i.store.Containers.Draft(container)
	if err := c.forwardEdited(ctx, request, edited); err != nil {
		finish("")
		return err
	}
	reply := &cri.CreateContainerResponse{}
	_ = decode(c.Response, reply) // the client is the judge of the reply
	finish(reply.ContainerId)
	if unknown {
		i.store.Pods.Put(pod)
	} else if found && !sameMetadata(pod, known) {
		i.store.Pods.Edit(pod.ID, func(saved *state.Pod) {
			pod.Stopped = saved.Stopped
			*saved = pod
		})
	}
	return nil
}

func sameMetadata(a, b state.Pod) bool {
	return a.CgroupParent == b.CgroupParent && maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations)
}

// refresh brings a pod's record up to date with what the kubelet says of it now. What hooks set still wins.
func refresh(known, current state.Pod) state.Pod {
	known.Labels = resources.OverlayMap(resources.OverlayMap(known.Labels, current.Labels), known.HookLabels)
	known.Annotations = resources.OverlayMap(resources.OverlayMap(known.Annotations, current.Annotations), known.HookAnnotations)
	if known.CgroupParent == "" {
		known.CgroupParent, known.RequestedCgroupParent = current.CgroupParent, current.CgroupParent
	}
	return known
}

// editContainer makes the hooks' changes to a request, and reports whether there were any.
func editContainer(config *cri.ContainerConfig, shown, result *hookapi.ContainerResourceHookRequest) bool {
	edited := editMap(&config.Annotations, shown.ContainerAnnotations, result.ContainerAnnotations)
	if devices := result.ContainerAnnotations[hookapi.CDIDevicesKey]; devices != shown.ContainerAnnotations[hookapi.CDIDevicesKey] {
		replaceCDIDevices(config, devices)
	}
	if changed := resources.ChangedEntries(shown.ContainerEnvs, result.ContainerEnvs); changed != nil {
		config.Envs = setEnv(config.Envs, changed)
		edited = true
	}
	requested := config.GetLinux().GetResources()
	if patched := resources.Patch(requested, shown.ContainerResources, result.ContainerResources); patched != requested {
		ensure(&config.Linux).Resources = patched
		edited = true
	}
	return edited
}
