package v1alpha1

// CPUSuppressPolicy is the means by which batch work is limited to its CPU budget.
type CPUSuppressPolicy string

// The suppression policies.
const (
	CPUSuppressByCPUSet   CPUSuppressPolicy = "cpuset"
	CPUSuppressByCFSQuota CPUSuppressPolicy = "cfsQuota"
)

// CPUEvictPolicy names what batch requests are compared with to find their satisfaction.
type CPUEvictPolicy string

// The CPU eviction policies.
const (
	EvictByRealLimit   CPUEvictPolicy = "evictByRealLimit"
	EvictByAllocatable CPUEvictPolicy = "evictByAllocatable"
)

// ResourceThresholdStrategy says when batch work is throttled and when it is evicted.
type ResourceThresholdStrategy struct {
	// Switches on suppression and every kind of eviction. On a node that lends it is true unless set to false.
	Enable *bool `json:"enable,omitempty"`

	// Node CPU use up to which batch work may fill the node. On a node that lends it is 100, which sets no quota.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	CPUSuppressThresholdPercent *int64 `json:"cpuSuppressThresholdPercent,omitempty"`
	// The share of the node's CPU that batch work always keeps.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	CPUSuppressMinPercent *int64 `json:"cpuSuppressMinPercent,omitempty"`
	// cpuset or cfsQuota.
	CPUSuppressPolicy CPUSuppressPolicy `json:"cpuSuppressPolicy,omitempty"`

	// Node memory use at which eviction starts.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	MemoryEvictThresholdPercent *int64 `json:"memoryEvictThresholdPercent,omitempty"`
	// Node memory use at which eviction stops; 2 below the threshold if absent.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	MemoryEvictLowerPercent *int64 `json:"memoryEvictLowerPercent,omitempty"`

	// Batch pods are evicted when they get no more than this share of the CPU they request.
	CPUEvictBESatisfactionLowerPercent *int64 `json:"cpuEvictBESatisfactionLowerPercent,omitempty"`
	// Eviction stops when the rest would get this share.
	CPUEvictBESatisfactionUpperPercent *int64 `json:"cpuEvictBESatisfactionUpperPercent,omitempty"`
	// Low satisfaction counts only while batch pods use this much of what they are allowed.
	CPUEvictBEUsageThresholdPercent *int64 `json:"cpuEvictBEUsageThresholdPercent,omitempty"`
	// The window over which CPU use is averaged for eviction.
	CPUEvictTimeWindowSeconds *int64 `json:"cpuEvictTimeWindowSeconds,omitempty"`
	// evictByRealLimit or evictByAllocatable.
	CPUEvictPolicy CPUEvictPolicy `json:"cpuEvictPolicy,omitempty"`

	// Node CPU use at which pods that opted in are evicted by priority.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	CPUEvictThresholdPercent *int64 `json:"cpuEvictThresholdPercent,omitempty"`
	// Node CPU use at which that eviction stops.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	CPUEvictLowerPercent *int64 `json:"cpuEvictLowerPercent,omitempty"`
	// The highest priority that eviction by node use may take.
	EvictEnabledPriorityThreshold *int32 `json:"evictEnabledPriorityThreshold,omitempty"`

	// Requests of lent CPU, as a percentage of what is lent, above which eviction starts.
	// +kubebuilder:validation:Minimum=0
	CPUAllocatableEvictThresholdPercent *int64 `json:"cpuAllocatableEvictThresholdPercent,omitempty"`
	// The percentage at which that eviction stops.
	// +kubebuilder:validation:Minimum=0
	CPUAllocatableEvictLowerPercent *int64 `json:"cpuAllocatableEvictLowerPercent,omitempty"`
	// Requests of lent memory, as a percentage of what is lent, above which eviction starts.
	// +kubebuilder:validation:Minimum=0
	MemoryAllocatableEvictThresholdPercent *int64 `json:"memoryAllocatableEvictThresholdPercent,omitempty"`
	// The percentage at which that eviction stops.
	// +kubebuilder:validation:Minimum=0
	MemoryAllocatableEvictLowerPercent *int64 `json:"memoryAllocatableEvictLowerPercent,omitempty"`
	// The highest priority that eviction by allocatable may take, at most 7999.
	AllocatableEvictPriorityThreshold *int32 `json:"allocatableEvictPriorityThreshold,omitempty"`

	// Stops or deletes a batch pod whose eviction is refused while memory, disk space or PIDs run out. On a node that lends it is true.
	StopContainersWhenRefused *bool `json:"stopContainersWhenRefused,omitempty"`
	// Cuts batch work's CPU while services wait because of it.
	Pressure *PressureStrategy `json:"pressure,omitempty"`
	// Finds the batch pod that slows a service, and throttles that one.
	Interference *InterferenceStrategy `json:"interference,omitempty"`
	// Frees memory that pods have left untouched.
	ColdReclaim *ColdReclaimStrategy `json:"coldReclaim,omitempty"`
}

// PressureStrategy says how much waiting batch work may add to a service.
type PressureStrategy struct {
	Enable *bool `json:"enable,omitempty"`
	// The percentage of time that batch work may make a service wait for a CPU. The default is 10.
	CPUPercent *int64 `json:"cpuPercent,omitempty"`
	// The percentage of time stalled on memory. The default is 5.
	MemoryPercent *int64 `json:"memoryPercent,omitempty"`
	// The percentage of time stalled on I/O. The default is 2.
	IOPercent *int64 `json:"ioPercent,omitempty"`
	// The lowest budget that a pod's annotation can set; at 100 the annotation does nothing. The default is 2.
	MinBudgetPercent *int64 `json:"minBudgetPercent,omitempty"`
}

// InterferenceStrategy says what happens to a pod that is shown to slow a service.
type InterferenceStrategy struct {
	Enable *bool `json:"enable,omitempty"`
	// How long it is throttled each time. The default is 60.
	ThrottleSeconds *int64 `json:"throttleSeconds,omitempty"`
	// The time that it is caught at which it is evicted; 0 is never. The default is 3.
	EvictAfter *int64 `json:"evictAfter,omitempty"`
}

// ColdReclaimStrategy paces the reclaim of cold memory.
type ColdReclaimStrategy struct {
	Enable *bool `json:"enable,omitempty"`
	// The most that is taken from one pod in a second. The default is 16.
	MebibytesPerSecond *int64 `json:"mebibytesPerSecond,omitempty"`
}
