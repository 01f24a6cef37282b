// Package resources combines sets of container resources. In a set, as in the
// CRI, a zero value means "not given". No function here changes what it is passed.
package resources

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	hookapi "headroom.dev/headroom/apis/runtime/v1alpha1"
)

// Set is the hook protocol's resources. A nil one is empty.
type Set = hookapi.LinuxContainerResources

// Overlay returns base with every value that top gives.
func Overlay(base, top *Set) *Set {
	if top == nil {
		return base
	}
	merged := &Set{}
	proto.Merge(merged, base)
	proto.Merge(merged, top)
	merged.HugepageLimits = slices.Clone(base.GetHugepageLimits())
	for _, limit := range top.HugepageLimits {
		if i := indexOfSize(merged.HugepageLimits, limit.GetPageSize()); i >= 0 {
			merged.HugepageLimits[i] = limit
		} else {
			merged.HugepageLimits = append(merged.HugepageLimits, limit)
		}
	}
	return merged
}

func indexOfSize[L interface{ GetPageSize() string }](limits []L, size string) int {
	return slices.IndexFunc(limits, func(limit L) bool { return limit.GetPageSize() == size })
}

// OverlayMap returns base with the entries of top.
func OverlayMap(base, top map[string]string) map[string]string {
	if len(top) == 0 {
		return base
	}
	merged := make(map[string]string, len(base)+len(top))
	maps.Copy(merged, base)
	maps.Copy(merged, top)
	return merged
}

// ChangedEntries returns the entries of after that before lacks or has otherwise.
func ChangedEntries(before, after map[string]string) map[string]string {
	var changed map[string]string
	for key, value := range after {
		if old, ok := before[key]; !ok || old != value {
			if changed == nil {
				changed = map[string]string{}
			}
			changed[key] = value
		}
	}
	return changed
}

// FromCRI converts a request's resources.
func FromCRI(r *cri.LinuxContainerResources) *Set {
	if r == nil {
		return nil
	}
	set := &Set{
		CpuPeriod:              r.CpuPeriod,
		CpuQuota:               r.CpuQuota,
		CpuShares:              r.CpuShares,
		MemoryLimitInBytes:     r.MemoryLimitInBytes,
		OomScoreAdj:            r.OomScoreAdj,
		CpusetCpus:             r.CpusetCpus,
		CpusetMems:             r.CpusetMems,
		Unified:                r.Unified,
		MemorySwapLimitInBytes: r.MemorySwapLimitInBytes,
	}
	for _, limit := range r.HugepageLimits {
		set.HugepageLimits = append(set.HugepageLimits, &hookapi.HugepageLimit{PageSize: limit.GetPageSize(), Limit: limit.GetLimit()})
	}
	return set
}

// Patch returns a request's resources with the values that differ between
// before and after. All else stays, including fields of a newer CRI. If none
// differs, it returns the request's own.
func Patch(request *cri.LinuxContainerResources, before, after *Set) *cri.LinuxContainerResources {
	if proto.Equal(Overlay(&Set{}, before), Overlay(&Set{}, after)) {
		return request
	}
	r := &cri.LinuxContainerResources{}
	proto.Merge(r, request)
	patch(&r.CpuPeriod, before.GetCpuPeriod(), after.GetCpuPeriod())
	patch(&r.CpuQuota, before.GetCpuQuota(), after.GetCpuQuota())
	patch(&r.CpuShares, before.GetCpuShares(), after.GetCpuShares())
	patch(&r.MemoryLimitInBytes, before.GetMemoryLimitInBytes(), after.GetMemoryLimitInBytes())
	patch(&r.OomScoreAdj, before.GetOomScoreAdj(), after.GetOomScoreAdj())
	patch(&r.CpusetCpus, before.GetCpusetCpus(), after.GetCpusetCpus())
	patch(&r.CpusetMems, before.GetCpusetMems(), after.GetCpusetMems())
	patch(&r.MemorySwapLimitInBytes, before.GetMemorySwapLimitInBytes(), after.GetMemorySwapLimitInBytes())
	r.Unified = OverlayMap(r.Unified, ChangedEntries(before.GetUnified(), after.GetUnified()))
	for _, limit := range after.GetHugepageLimits() {
		old := before.GetHugepageLimits()
		if i := indexOfSize(old, limit.GetPageSize()); i >= 0 && old[i].GetLimit() == limit.GetLimit() {
			continue
		}
		if i := indexOfSize(r.HugepageLimits, limit.GetPageSize()); i >= 0 {
			r.HugepageLimits[i].Limit = limit.GetLimit()
		} else {
			r.HugepageLimits = append(r.HugepageLimits, &cri.HugepageLimit{PageSize: limit.GetPageSize(), Limit: limit.GetLimit()})
		}
	}
	return r
}

func patch[T comparable](field *T, before, after T) {
	if before != after {
		*field = after
	}
}
