package v1alpha1

import "k8s.io/apimachinery/pkg/util/intstr"

// ResourceQOSStrategy holds the kernel controls of each QoS class.
type ResourceQOSStrategy struct {
	// Which mechanism serves each control.
	Policies *ResourceQOSPolicies `json:"policies,omitempty"`
	// LSR and LSE pods.
	LSRClass *ResourceQOS `json:"lsrClass,omitempty"`
	// LS pods.
	LSClass *ResourceQOS `json:"lsClass,omitempty"`
	// BE pods.
	BEClass *ResourceQOS `json:"beClass,omitempty"`
	// SYSTEM pods.
	SystemClass *ResourceQOS `json:"systemClass,omitempty"`
	// The root cgroup, for the disk cost model.
	CgroupRoot *ResourceQOS `json:"cgroupRoot,omitempty"`
}

// CPUQOSPolicy is the mechanism that ranks services above batch work.
type CPUQOSPolicy string

// NetQOSPolicy is the mechanism that shares out bandwidth.
type NetQOSPolicy string

// The mechanisms.
const (
	CPUQOSGroupIdentity CPUQOSPolicy = "groupIdentity"
	CPUQOSCoreSched     CPUQOSPolicy = "coreSched"
	NetQOSTC            NetQOSPolicy = "tc"
	NetQOSTerway        NetQOSPolicy = "terway-qos"
)

// ResourceQOSPolicies chooses mechanisms for the whole node.
type ResourceQOSPolicies struct {
	// groupIdentity or coreSched.
	CPUPolicy CPUQOSPolicy `json:"cpuPolicy,omitempty"`
	// tc or terway-qos.
	NetQOSPolicy NetQOSPolicy `json:"netQOSPolicy,omitempty"`
}

// ResourceQOS holds the controls of one class. Each is off until its enable is true.
type ResourceQOS struct {
	CPUQOS     *CPUQOSCfg     `json:"cpuQOS,omitempty"`
	MemoryQOS  *MemoryQOSCfg  `json:"memoryQOS,omitempty"`
	BlkIOQOS   *BlkIOQOSCfg   `json:"blkioQOS,omitempty"`
	ResctrlQOS *ResctrlQOSCfg `json:"resctrlQOS,omitempty"`
	NetworkQOS *NetworkQOSCfg `json:"networkQOS,omitempty"`
}

// CPUQOSCfg ranks a class in the CPU scheduler.
type CPUQOSCfg struct {
	Enable *bool `json:"enable,omitempty"`
	// From -1, which yields to every other class, to 2.
	GroupIdentity *int64 `json:"groupIdentity,omitempty"`
	// 1 runs the class only when nothing else wants the CPU.
	SchedIdle *int64 `json:"schedIdle,omitempty"`
	// Under coreSched, keeps classes without it off the same physical core.
	CoreExpeller *bool `json:"coreExpeller,omitempty"`
}

// MemoryQOSCfg protects or restrains the memory of a class.
type MemoryQOSCfg struct {
	Enable    *bool `json:"enable,omitempty"`
	MemoryQOS `json:",inline"`
}

// MemoryQOS is the part of MemoryQOSCfg that a pod may override by annotation.
type MemoryQOS struct {
	// memory.min, as a percentage of the request.
	// +kubebuilder:validation:Minimum=0
	MinLimitPercent *int64 `json:"minLimitPercent,omitempty"`
	// memory.low, as a percentage of the request.
	// +kubebuilder:validation:Minimum=0
	LowLimitPercent *int64 `json:"lowLimitPercent,omitempty"`
	// memory.high, as a percentage of the way from request to limit; 0 is off.
	// +kubebuilder:validation:Minimum=0
	ThrottlingPercent *int64 `json:"throttlingPercent,omitempty"`
	// 1 makes an OOM kill take the whole container.
	OomKillGroup *int64 `json:"oomKillGroup,omitempty"`
	// The percentage of the limit at which background reclaim starts.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	WmarkRatio *int64 `json:"wmarkRatio,omitempty"`
	// How far below that it stops, in thousandths.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	WmarkScalePermill *int64 `json:"wmarkScalePermill,omitempty"`
	// Moves the global minimum watermark for this class, in percent.
	// +kubebuilder:validation:Minimum=-25
	// +kubebuilder:validation:Maximum=50
	WmarkMinAdj *int64 `json:"wmarkMinAdj,omitempty"`
	// 1 orders OOM kills by priority.
	PriorityEnable *int64 `json:"priorityEnable,omitempty"`
	// 0 to 12; the lowest is killed first.
	Priority *int64 `json:"priority,omitempty"`
	// Limits the page cache. Anolis kernels only.
	PageCacheEnable *bool `json:"pageCacheEnable,omitempty"`
	// The page cache limit, as a percentage of the memory limit.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	PageCacheLimitPercent *int64 `json:"pageCacheLimitPercent,omitempty"`
	// The page cache limit in bytes.
	PageCacheLimitSize *int64 `json:"pageCacheLimitSize,omitempty"`
	// Reclaims page cache in the allocating task rather than in the background.
	PageCacheReclaimSync *bool `json:"pageCacheReclaimSync,omitempty"`
}

// ResctrlQOSCfg gives a class a part of the last-level cache and of memory bandwidth.
type ResctrlQOSCfg struct {
	Enable *bool `json:"enable,omitempty"`
	// Where the class's cache ways start.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	CATRangeStartPercent *int64 `json:"catRangeStartPercent,omitempty"`
	// Where they end.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	CATRangeEndPercent *int64 `json:"catRangeEndPercent,omitempty"`
	// The class's ceiling on memory bandwidth.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	MBAPercent *int64 `json:"mbaPercent,omitempty"`
}

// NetworkQOSCfg gives a class a guaranteed share and a ceiling. A number is a percentage of
// systemStrategy.totalNetworkBandwidth; a string such as "50M" is bits per second.
type NetworkQOSCfg struct {
	Enable *bool `json:"enable,omitempty"`
	// Guaranteed inbound.
	// +kubebuilder:default=0
	IngressRequest *intstr.IntOrString `json:"ingressRequest,omitempty"`
	// Inbound ceiling.
	// +kubebuilder:default=100
	IngressLimit *intstr.IntOrString `json:"ingressLimit,omitempty"`
	// Guaranteed outbound.
	// +kubebuilder:default=0
	EgressRequest *intstr.IntOrString `json:"egressRequest,omitempty"`
	// Outbound ceiling.
	// +kubebuilder:default=100
	EgressLimit *intstr.IntOrString `json:"egressLimit,omitempty"`
}

// BlkIOQOSCfg weighs and limits a class's disk use.
type BlkIOQOSCfg struct {
	Enable *bool      `json:"enable,omitempty"`
	Blocks []BlockCfg `json:"blocks,omitempty"`
}

// BlockType says how a block's name leads to a disk.
type BlockType string

// The block types.
const (
	BlockDevice      BlockType = "device"
	BlockVolumeGroup BlockType = "volumegroup"
	BlockPodVolume   BlockType = "podvolume"
)

// BlockCfg holds the settings for one disk.
type BlockCfg struct {
	// A device path, a volume group or a pod's volume.
	Name string `json:"name,omitempty"`
	// device, volumegroup or podvolume.
	Type  BlockType `json:"type,omitempty"`
	IOCfg IOCfg     `json:"ioCfg,omitempty"`
}

// IOCfg holds limits, a weight and, for cgroupRoot, the disk's cost model.
type IOCfg struct {
	// Reads per second; 0 is no limit.
	// +kubebuilder:validation:Minimum=0
	ReadIOPS *int64 `json:"readIOPS,omitempty"`
	// Writes per second; 0 is no limit.
	// +kubebuilder:validation:Minimum=0
	WriteIOPS *int64 `json:"writeIOPS,omitempty"`
	// Bytes read per second; 0 is no limit.
	// +kubebuilder:validation:Minimum=0
	ReadBPS *int64 `json:"readBPS,omitempty"`
	// Bytes written per second; 0 is no limit.
	// +kubebuilder:validation:Minimum=0
	WriteBPS *int64 `json:"writeBPS,omitempty"`
	// The class's weight on a contended disk.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	IOWeightPercent *int64 `json:"ioWeightPercent,omitempty"`
	// The read latency, in microseconds, above which the disk counts as saturated.
	ReadLatency *int64 `json:"readLatency,omitempty"`
	// The same for writes.
	WriteLatency *int64 `json:"writeLatency,omitempty"`
	// The percentile to which readLatency applies.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	ReadLatencyPercent *int64 `json:"readLatencyPercent,omitempty"`
	// The percentile to which writeLatency applies.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	WriteLatencyPercent *int64 `json:"writeLatencyPercent,omitempty"`
	// Uses the model figures instead of the kernel's own estimate.
	EnableUserModel *bool `json:"enableUserModel,omitempty"`
	// The disk's sequential read rate in bytes per second.
	// +kubebuilder:validation:Minimum=1
	ModelReadBPS *int64 `json:"modelReadBPS,omitempty"`
	// Its sequential write rate.
	// +kubebuilder:validation:Minimum=1
	ModelWriteBPS *int64 `json:"modelWriteBPS,omitempty"`
	// Its sequential reads per second.
	// +kubebuilder:validation:Minimum=1
	ModelReadSeqIOPS *int64 `json:"modelReadSeqIOPS,omitempty"`
	// Its sequential writes per second.
	// +kubebuilder:validation:Minimum=1
	ModelWriteSeqIOPS *int64 `json:"modelWriteSeqIOPS,omitempty"`
	// Its random reads per second.
	// +kubebuilder:validation:Minimum=1
	ModelReadRandIOPS *int64 `json:"modelReadRandIOPS,omitempty"`
	// Its random writes per second.
	// +kubebuilder:validation:Minimum=1
	ModelWriteRandIOPS *int64 `json:"modelWriteRandIOPS,omitempty"`
}
