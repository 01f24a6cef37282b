package cgroup

// SharesToWeight converts cpu.shares to cpu.weight along a line, as the kubelet does for the cgroups of pods and
// QoS classes. Runtimes convert a container's along a curve, which is containerd/cgroups' conversion.
func SharesToWeight(shares uint64) uint64 {
	const minShares, maxShares, maxWeight = 2, 262144, 10000
	return 1 + (min(max(shares, minShares), maxShares)-minShares)*(maxWeight-1)/(maxShares-minShares)
}
