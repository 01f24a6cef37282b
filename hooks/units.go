package hooks

import "headroom.dev/headroom/apis/extension"

const (
	// CFSPeriodMicros is the CFS period in which the rules state quotas.
	CFSPeriodMicros = 100_000
	// Unlimited is the quota or memory limit of a cgroup that has none.
	Unlimited = -1

	// The kernel's bounds.
	minShares = 2
	maxShares = 262_144
	minQuota  = 1000
	// maxMilliCPU keeps products inside the kernel's range.
	maxMilliCPU = extension.MaxLentMilliCPU
)

// Values are a cgroup's CPU shares, quota per CFSPeriodMicros, and memory limit in bytes.
type Values struct {
	Shares      uint64
	Quota       int64
	MemoryLimit int64
}

// sharesOf and quotaOf convert as the kubelet does.
func sharesOf(milliCPU int64) uint64 {
	return uint64(min(max(min(milliCPU, maxMilliCPU)*1024/1000, minShares), maxShares))
}

func quotaOf(milliCPU int64) int64 {
	if milliCPU <= 0 {
		return Unlimited
	}
	return max(min(milliCPU, maxMilliCPU)*CFSPeriodMicros/1000, minQuota)
}

func limitOf(bytes int64) int64 {
	if bytes <= 0 {
		return Unlimited
	}
	return bytes
}

// QuotaFor restates a quota per CFSPeriodMicros for another period. A period of 0 changes nothing.
func QuotaFor(quota, period int64) int64 {
	if quota <= 0 || period <= 0 {
		return quota
	}
	return max(quota*period/CFSPeriodMicros, minQuota)
}
