// Package nri applies package hooks' results as a plugin of the runtime's Node Resource Interface, with no proxy.
package nri

import (
	"context"
	"log/slog"

	"github.com/containerd/nri/pkg/api"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/hooks"
)

// plugin never returns an error, because the runtime would fail the pod with it.
type plugin struct {
	agent hooks.Agent
	log   *slog.Logger
}

func (p *plugin) RunPodSandbox(ctx context.Context, pod *api.PodSandbox) error {
	if err := p.agent.PreparePod(ctx, sandboxOf(pod)); err != nil {
		p.log.Warn("pod starts unprepared", "namespace", pod.GetNamespace(), "pod", pod.GetName(), "error", err)
	}
	return nil
}

func (p *plugin) CreateContainer(
	ctx context.Context, pod *api.PodSandbox, container *api.Container,
) (*api.ContainerAdjustment, []*api.ContainerUpdate, error) {
	result := p.decide(ctx, pod, container, container.GetLinux().GetResources())
	if result.Empty() {
		return nil, nil, nil
	}
	adjustment := &api.ContainerAdjustment{}
	set(adjustment, result)
	for _, variable := range result.Env {
		adjustment.AddEnv(variable.Name, variable.Value)
	}
	addCDIDevices(adjustment, container, result)
	return adjustment, nil, nil
}

// StartContainer is called once the container's cgroup exists, and before its program runs.
func (p *plugin) StartContainer(ctx context.Context, pod *api.PodSandbox, container *api.Container) error {
	request := hooks.Request{Sandbox: sandboxOf(pod), Container: container.GetName(), ID: container.GetId()}
	if err := p.agent.PrepareContainer(ctx, request); err != nil {
		p.log.Warn("container starts unprepared", "namespace", pod.GetNamespace(), "pod", pod.GetName(),
			"container", container.GetName(), "error", err)
	}
	return nil
}

func (p *plugin) UpdateContainer(
	ctx context.Context, pod *api.PodSandbox, container *api.Container, resources *api.LinuxResources,
) ([]*api.ContainerUpdate, error) {
	result := p.decide(ctx, pod, container, resources)
	if result.Empty() {
		return nil, nil
	}
	update := &api.ContainerUpdate{ContainerId: container.GetId()}
	set(update, result)
	return []*api.ContainerUpdate{update}, nil
}

func (p *plugin) decide(
	ctx context.Context, pod *api.PodSandbox, container *api.Container, resources *api.LinuxResources,
) hooks.Result {
	result, err := p.agent.Decide(ctx, hooks.Request{
		Sandbox:   sandboxOf(pod),
		Container: container.GetName(),
		Quota:     resources.GetCpu().GetQuota().GetValue(),
		Period:    int64(resources.GetCpu().GetPeriod().GetValue()),
	})
	if err != nil {
		p.log.Warn("container is left to drift repair",
			"namespace", pod.GetNamespace(), "pod", pod.GetName(), "container", container.GetName(), "error", err)
		return hooks.Unchanged()
	}
	return result
}

func sandboxOf(pod *api.PodSandbox) hooks.Sandbox {
	return hooks.Sandbox{
		UID: types.UID(pod.GetUid()), Namespace: pod.GetNamespace(), Name: pod.GetName(),
		Labels: pod.GetLabels(), Annotations: pod.GetAnnotations(), CgroupParent: pod.GetLinux().GetCgroupParent(),
	}
}

// target is an adjustment or an update.
type target interface {
	SetLinuxCPUQuota(int64)
	SetLinuxCPUPeriod(int64)
	SetLinuxCPUSetCPUs(string)
	SetLinuxCPUSetMems(string)
	AddLinuxUnified(file, text string)
}

func set(to target, result hooks.Result) {
	cpu := result.Resources.CPU
	if cpu.Quota != nil {
		to.SetLinuxCPUQuota(*cpu.Quota)
		to.SetLinuxCPUPeriod(int64(*cpu.Period))
	}
	if cpu.Cpus != "" {
		to.SetLinuxCPUSetCPUs(cpu.Cpus)
	}
	if cpu.Mems != "" {
		to.SetLinuxCPUSetMems(cpu.Mems)
	}
	for file, text := range result.Resources.Unified {
		to.AddLinuxUnified(file, text)
	}
}
