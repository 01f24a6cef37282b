package chain

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	hookapi "headroom.dev/headroom/apis/runtime/v1alpha1"
	"headroom.dev/headroom/runtimeproxy/internal/resources"
)

// mergeSandbox returns the request as the reply leaves it.
func mergeSandbox(request *hookapi.PodSandboxHookRequest, reply *hookapi.PodSandboxHookResponse) (*hookapi.PodSandboxHookRequest, error) {
	echoed := repeats(request.CgroupParent, reply.CgroupParent) ||
		repeatsMap(request.Labels, reply.Labels) || repeatsMap(request.Annotations, reply.Annotations)
	set, err := mergeResources(request.Resources, reply.Resources, echoed)
	if err != nil {
		return nil, err
	}
	merged := proto.CloneOf(request)
	merged.Labels = resources.OverlayMap(request.Labels, reply.Labels)
	merged.Annotations = resources.OverlayMap(request.Annotations, reply.Annotations)
	merged.CgroupParent = cmp.Or(reply.CgroupParent, request.CgroupParent)
	merged.Resources = set
	return merged, nil
}

// mergeContainer returns the request as the reply leaves it.
func mergeContainer(
	request *hookapi.ContainerResourceHookRequest, reply *hookapi.ContainerResourceHookResponse,
) (*hookapi.ContainerResourceHookRequest, error) {
	for name, value := range resources.ChangedEntries(request.ContainerEnvs, reply.ContainerEnvs) {
		// The name isn't quoted: one with "=" in it may hold a value.
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") {
			return nil, errors.New(`container_envs has a NUL byte, or a name that is empty or contains "="`)
		}
	}
	echoed := repeats(request.PodCgroupParent, reply.PodCgroupParent) ||
		repeatsMap(request.ContainerAnnotations, reply.ContainerAnnotations) || repeatsMap(request.ContainerEnvs, reply.ContainerEnvs)
	set, err := mergeResources(request.ContainerResources, reply.ContainerResources, echoed)
	if err != nil {
		return nil, err
	}
	merged := proto.CloneOf(request)
	merged.ContainerAnnotations = resources.OverlayMap(request.ContainerAnnotations, reply.ContainerAnnotations)
	merged.ContainerEnvs = resources.OverlayMap(request.ContainerEnvs, reply.ContainerEnvs)
	merged.PodCgroupParent = cmp.Or(reply.PodCgroupParent, request.PodCgroupParent)
	merged.ContainerResources = set
	return merged, nil
}

// mergeResources lays a reply's values over those shown. restEchoed says that the reply repeats some other part of the request.
func mergeResources(shown, reply *resources.Set, restEchoed bool) (*resources.Set, error) {
	if reply == nil {
		return shown, nil
	}
	if reply.CpusetCpus != shown.GetCpusetCpus() && !isList(reply.CpusetCpus) {
		return nil, fmt.Errorf(`cpuset_cpus %.64q is not a list such as "0-3,8"`, reply.CpusetCpus)
	}
	if reply.CpusetMems != shown.GetCpusetMems() && !isList(reply.CpusetMems) {
		return nil, fmt.Errorf(`cpuset_mems %.64q is not a list such as "0-1"`, reply.CpusetMems)
	}
	// As in Koordinator, a value out of range counts as unset.
	given := proto.CloneOf(reply)
	for _, value := range []*int64{&given.CpuPeriod, &given.CpuShares, &given.MemoryLimitInBytes, &given.MemorySwapLimitInBytes} {
		*value = max(*value, 0)
	}
	if given.OomScoreAdj < -1000 || given.OomScoreAdj > 1000 {
		given.OomScoreAdj = 0
	}
	merged := resources.Overlay(shown, given)
	if isEcho(shown, reply, restEchoed) {
		merged.CpusetCpus, merged.CpusetMems = reply.CpusetCpus, reply.CpusetMems
	}
	return merged, nil
}

// isEcho tells a reply that was copied from the request and edited from one
// that was built from nothing. On the wire an emptied cpuset looks like one
// never set, so this is the only way to know that the server means to clear it.
// An echo gives every number that the request gave, and repeats something.
func isEcho(shown, reply *resources.Set, restEchoed bool) bool {
	repeated := restEchoed || repeats(shown.GetCpusetCpus(), reply.CpusetCpus) || repeats(shown.GetCpusetMems(), reply.CpusetMems)
	for _, number := range []func(*resources.Set) int64{
		(*resources.Set).GetCpuPeriod, (*resources.Set).GetCpuQuota, (*resources.Set).GetCpuShares,
		(*resources.Set).GetMemoryLimitInBytes, (*resources.Set).GetMemorySwapLimitInBytes, (*resources.Set).GetOomScoreAdj,
	} {
		if number(shown) != 0 && number(reply) == 0 {
			return false
		}
		repeated = repeated || repeats(number(shown), number(reply))
	}
	return repeated
}

func repeats[T comparable](shown, reply T) bool {
	var unset T
	return shown != unset && shown == reply
}

func repeatsMap(shown, reply map[string]string) bool {
	return len(shown) > 0 && maps.Equal(shown, reply)
}

// isList reports whether text is empty or in the kernel's list format. Unlike
// a cpuset parser it builds no set, which a range such as 0-4000000000 would make huge.
func isList(text string) bool {
	text = strings.TrimSpace(text)
	if text == "" {
		return true
	}
	for item := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(item), "-")
		if !isRange {
			to = from
		}
		low, lowErr := strconv.ParseUint(from, 10, 16)
		high, highErr := strconv.ParseUint(to, 10, 16)
		if lowErr != nil || highErr != nil || low > high {
			return false
		}
	}
	return true
}
