package intercept

import (
	"cmp"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	hookapi "headroom.dev/headroom/apis/runtime/v1alpha1"
	"headroom.dev/headroom/runtimeproxy/internal/resources"
	"headroom.dev/headroom/runtimeproxy/internal/state"
)

// podOf returns the record of a sandbox as the kubelet describes it.
func podOf(config *cri.PodSandboxConfig) state.Pod {
	return state.Pod{
		Name:                  config.GetMetadata().GetName(),
		Namespace:             config.GetMetadata().GetNamespace(),
		UID:                   config.GetMetadata().GetUid(),
		Attempt:               config.GetMetadata().GetAttempt(),
		Labels:                config.GetLabels(),
		Annotations:           config.GetAnnotations(),
		CgroupParent:          config.GetLinux().GetCgroupParent(),
		RequestedCgroupParent: config.GetLinux().GetCgroupParent(),
		Overhead:              resources.FromCRI(config.GetLinux().GetOverhead()),
		Resources:             resources.FromCRI(config.GetLinux().GetResources()),
	}
}

func podMeta(pod state.Pod) *hookapi.PodSandboxMetadata {
	return &hookapi.PodSandboxMetadata{Name: pod.Name, Namespace: pod.Namespace, Uid: pod.UID, Attempt: pod.Attempt}
}

func describePod(pod state.Pod) *hookapi.PodSandboxHookRequest {
	return &hookapi.PodSandboxHookRequest{
		PodMeta:        podMeta(pod),
		RuntimeHandler: pod.RuntimeHandler,
		Labels:         pod.Labels,
		Annotations:    pod.Annotations,
		CgroupParent:   pod.CgroupParent,
		Overhead:       pod.Overhead,
		Resources:      pod.Resources,
	}
}

func describeContainer(pod state.Pod, container state.Container) *hookapi.ContainerResourceHookRequest {
	return &hookapi.ContainerResourceHookRequest{
		PodMeta:              podMeta(pod),
		PodLabels:            pod.Labels,
		PodAnnotations:       pod.Annotations,
		PodResources:         pod.Resources,
		PodCgroupParent:      cmp.Or(container.CgroupParent, pod.CgroupParent),
		ContainerMeta:        &hookapi.ContainerMetadata{Name: container.Name, Attempt: container.Attempt, Id: container.ID},
		ContainerAnnotations: container.Annotations,
		ContainerResources:   container.Applied,
		ContainerEnvs:        unpackEnv(container.Env),
	}
}

// editMap gives a request's map the entries that hooks changed, and reports whether there were any.
func editMap(field *map[string]string, shown, result map[string]string) bool {
	changed := resources.ChangedEntries(shown, result)
	*field = resources.OverlayMap(*field, changed)
	return changed != nil
}

func editCgroupParent(config *cri.PodSandboxConfig, parent string) bool {
	if parent == config.GetLinux().GetCgroupParent() {
		return false
	}
	ensure(&config.Linux).CgroupParent = parent
	return true
}

// ensure returns a section of a request, adding it if it is absent.
func ensure[T any](section **T) *T {
	if *section == nil {
		*section = new(T)
	}
	return *section
}
