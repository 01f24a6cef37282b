package intercept

import (
	"context"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	hookapi "headroom.dev/headroom/apis/runtime/v1alpha1"
	"headroom.dev/headroom/runtimeproxy/internal/chain"
	"headroom.dev/headroom/runtimeproxy/internal/resources"
	"headroom.dev/headroom/runtimeproxy/internal/state"
)

func (i *Interceptor) runSandbox(ctx context.Context, c call) error {
	hooks := i.hooks.At(hookapi.PreRunPodSandbox)
	request := &cri.RunPodSandboxRequest{}
	if err := decode(c.Request, request); err != nil {
		return c.forwardWithout(ctx, hooks, err)
	}
	if request.Config == nil {
		return c.Forward(ctx) // for the runtime to refuse
	}
	pod := podOf(request.Config)
	pod.RuntimeHandler = request.RuntimeHandler
	shown := describePod(pod)
	result, err := hooks.Sandbox(ctx, shown)
	if err != nil {
		return err
	}
	if err := c.forwardEdited(ctx, request, editSandbox(request.Config, shown, result)); err != nil {
		return err
	}

	reply := &cri.RunPodSandboxResponse{}
	if decode(c.Response, reply) == nil && reply.PodSandboxId != "" {
		pod.ID = reply.PodSandboxId
		pod.Labels, pod.Annotations = result.Labels, result.Annotations
		pod.CgroupParent, pod.Resources = result.CgroupParent, result.Resources
		pod.HookLabels = resources.ChangedEntries(shown.Labels, result.Labels)
		pod.HookAnnotations = resources.ChangedEntries(shown.Annotations, result.Annotations)
		i.store.Pods.Put(pod)
	}
	return nil
}

// editSandbox makes the hooks' changes to a request, and reports whether there were any.
func editSandbox(config *cri.PodSandboxConfig, shown, result *hookapi.PodSandboxHookRequest) bool {
	edited := editMap(&config.Labels, shown.Labels, result.Labels)
	edited = editMap(&config.Annotations, shown.Annotations, result.Annotations) || edited
	edited = editCgroupParent(config, result.CgroupParent) || edited
	requested := config.GetLinux().GetResources()
	if patched := resources.Patch(requested, shown.Resources, result.Resources); patched != requested {
		ensure(&config.Linux).Resources = patched
		edited = true
	}
	return edited
}

func (i *Interceptor) stopSandbox(ctx context.Context, c call) error {
	if err := c.Forward(ctx); err != nil {
		return err
	}
	request := &cri.StopPodSandboxRequest{}
	if decode(c.Request, request) != nil {
		return nil
	}
	i.runPostHooks(ctx, hookapi.PostStopPodSandbox, func(ctx context.Context, hooks chain.Chain) {
		pod, err := lookup(ctx, i.store.Pod, request.PodSandboxId)
		if err != nil {
			_ = skipHooks(hooks, err)
			return
		}
		// The kubelet stops a sandbox several times over, also while a slow hook is still at work.
		if !pod.Stopped {
			i.store.Pods.Edit(pod.ID, func(pod *state.Pod) { pod.Stopped = true })
			_, _ = hooks.Sandbox(ctx, describePod(pod))
		}
	})
	return nil
}

func (i *Interceptor) removeSandbox(ctx context.Context, c call) error {
	err := c.Forward(ctx)
	request := &cri.RemovePodSandboxRequest{}
	if err == nil && decode(c.Request, request) == nil {
		i.store.DeletePod(request.PodSandboxId)
	}
	return err
}
