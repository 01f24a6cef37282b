package policy

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/apis/podqos"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

const (
	featureMemory     setting.Feature = "MemoryQoS"
	featureWatermarks setting.Feature = "MemoryWatermarks"

	// memory.high is removed when a container's unreclaimable memory reaches the first share of it, and is set again
	// under the second.
	memoryHighRemoveRatio = 0.9
	memoryHighSetRatio    = 0.7
	// memoryHighMaxStall is the share of time in PSI memory "full" that removes memory.high too.
	memoryHighMaxStall = 0.5
)

// MemoryQoS sets memory.min and memory.low from a container's request, and memory.high between its request and its
// limit.
func MemoryQoS(in Input) (d Decision) {
	// memory.min and memory.low are capped by every ancestor's, so the sums go on the ancestors too.
	protected := map[setting.Key]int64{}
	var order []setting.Key
	protect := func(control setting.Control, p cgroup.Path, bytes int64) {
		key := setting.Key{Control: control, Cgroup: p}
		if bytes > 0 && protected[key] == 0 {
			order = append(order, key)
		}
		protected[key] += bytes
	}
	lacksWatermarks := false

	for _, pod := range in.RunningPods() {
		config, err := podqos.Memory(pod.Annotations, in.Class(pod.Info.QoS).MemoryQOS)
		d.warn(pod, err)
		if config == (slo.MemoryQOS{}) || pod.Info.Unmanaged {
			continue
		}
		var sum protection
		for _, container := range pod.Containers {
			requirements := pod.Info.Containers[container.Name]
			request := grantedMemory(pod, container.Name, requirements.Request.Memory)
			own := protectionOf(config, request)
			sum.min, sum.low = sum.min+own.min, sum.low+own.low
			protect(setting.MemoryMin, container.Cgroup, own.min)
			protect(setting.MemoryLow, container.Cgroup, own.low)

			if percent := valueOf(config.ThrottlingPercent); percent > 0 && percent < 100 {
				d.EverySample = true
				limit := cmp.Or(requirements.Limit.Memory, allocatableMemory(in))
				if high := max(request+percentOf(limit-request, percent), own.min); high < limit {
					d.add(memoryHigh(in, container, containerUsage(in.Sample, pod.Info.UID, container.ID), high)...)
				}
			}
			d.add(memoryFiles(in.Kernel, container.Cgroup, config, requirements.Limit.Memory)...)
		}
		for p := pod.Cgroup; in.CgroupLayout.Kubepods.Contains(p) && p != cgroup.Root; p = p.Parent() {
			protect(setting.MemoryMin, p, sum.min)
			protect(setting.MemoryLow, p, sum.low)
		}
		lacksWatermarks = lacksWatermarks || (config.WmarkRatio != nil && !in.Kernel.MemoryWatermarks)
	}

	for _, key := range order {
		d.add(setting.Setting{
			Key: key, Value: setting.Number(protected[key]), Feature: featureMemory,
			Reason: "protects a share of the memory requested",
		})
	}
	if lacksWatermarks {
		d.Conditions = append(d.Conditions, sample.Condition{
			Type: string(featureWatermarks), Reason: "Unsupported",
			Message: "wmarkRatio, wmarkScalePermill and wmarkMinAdj need an Anolis kernel",
		})
	}
	return d
}

type protection struct{ min, low int64 }

func protectionOf(config slo.MemoryQOS, request int64) protection {
	p := protection{
		min: percentOf(request, valueOf(config.MinLimitPercent)), low: percentOf(request, valueOf(config.LowLimitPercent)),
	}
	if p.low > 0 {
		p.low = max(p.low, p.min)
	}
	return p
}

// percentOf is exact, and caps its arguments at 1 PiB and 1000% so that the product does not overflow.
func percentOf(bytes, percent int64) int64 {
	bytes, percent = min(bytes, 1<<50), min(percent, 1000)
	return bytes * percent / 100
}

// grantedMemory keeps a resize that the kubelet has not accepted from protecting more.
func grantedMemory(pod *inventory.Pod, name string, request int64) int64 {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if granted := extension.Native(status.AllocatedResources).Memory; status.Name == name && granted > 0 {
			return min(request, granted)
		}
	}
	return request
}

func allocatableMemory(in Input) int64 {
	if in.Node == nil {
		return 0
	}
	return in.Node.Status.Allocatable.Name(corev1.ResourceMemory, "").Value()
}

// memoryHigh sets the throttle unless it would stall the container. Above memory.high the kernel
// only reclaims and sleeps, so one with nothing to reclaim would hang there, under its limit.
func memoryHigh(in Input, container inventory.Container, usage sample.Usage, high int64) []setting.Setting {
	key := setting.Key{Control: setting.MemoryHigh, Cgroup: container.Cgroup}
	share := memoryHighSetRatio
	if in.Applied(key) {
		share = memoryHighRemoveRatio
	}
	// Without a fresh sample nobody would notice a stall, so memory.high is not set.
	if usage.Memory == nil || !in.HasFreshSample() || float64(usage.Memory.WithoutCache) >= share*float64(high) {
		return nil
	}
	if stall := usage.Pressure.Memory; stall != nil && stall.Full != nil && stall.Full.Share >= memoryHighMaxStall {
		return nil
	}
	return []setting.Setting{{
		Key: key, Value: setting.Number(high), Feature: featureMemory, Transient: true,
		Reason: "is throttled part of the way from its request to its limit",
	}}
}

// memoryFiles sets the memory controller's files that contain one plain number.
func memoryFiles(kernel setting.KernelFeatures, p cgroup.Path, config slo.MemoryQOS, limit int64) (settings []setting.Setting) {
	set := func(feature setting.Feature, file string, value *int64) {
		if value != nil {
			settings = append(settings, setting.Setting{
				Key: setting.Key{Control: setting.MemoryFile, Cgroup: p, Item: file}, Value: setting.Number(*value),
				Feature: feature, Reason: fmt.Sprintf("memoryQOS sets %s", file),
			})
		}
	}
	// 0 is the default, and must not undo the 1 that the kubelet sets on cgroup v2.
	if valueOf(config.OomKillGroup) == 1 {
		set(featureMemory, "oom.group", config.OomKillGroup)
	}
	if kernel.MemoryWatermarks {
		set(featureWatermarks, "wmark_ratio", config.WmarkRatio)
		set(featureWatermarks, "wmark_scale_factor", config.WmarkScalePermill)
		set(featureWatermarks, "wmark_min_adj", config.WmarkMinAdj)
	}
	if config.PageCacheEnable != nil && *config.PageCacheEnable {
		synchronous := int64(0)
		if config.PageCacheReclaimSync != nil && *config.PageCacheReclaimSync {
			synchronous = 1
		}
		size := cmp.Or(valueOf(config.PageCacheLimitSize), percentOf(limit, valueOf(config.PageCacheLimitPercent)))
		set(featureMemory, "pagecache_limit.enable", new(int64(1)))
		set(featureMemory, "pagecache_limit.size", &size)
		set(featureMemory, "pagecache_limit.sync", &synchronous)
	}
	return settings
}
