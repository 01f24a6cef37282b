package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// NodeSLO is the configuration of one node's koordlet. The manager writes it from
// slo-controller-config and names it after the node.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,path=nodeslos
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Protect",type=boolean,JSONPath=`.spec.resourceUsedThresholdWithBE.enable`
// +kubebuilder:printcolumn:name="Suppress At",type=integer,JSONPath=`.spec.resourceUsedThresholdWithBE.cpuSuppressThresholdPercent`
// +kubebuilder:printcolumn:name="Evict At",type=integer,JSONPath=`.spec.resourceUsedThresholdWithBE.memoryEvictThresholdPercent`
// +kubebuilder:printcolumn:name="Burst",type=string,JSONPath=`.spec.cpuBurstStrategy.policy`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type NodeSLO struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   NodeSLOSpec   `json:"spec,omitempty"`
	Status NodeSLOStatus `json:"status,omitempty"`
}

// NodeSLOList is a list of NodeSLO.
//
// +kubebuilder:object:root=true
type NodeSLOList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NodeSLO `json:"items"`
}

// NodeSLOSpec holds the settings of one node. What is absent takes its default.
type NodeSLOSpec struct {
	// When batch work is throttled or evicted.
	ResourceUsedThresholdWithBE *ResourceThresholdStrategy `json:"resourceUsedThresholdWithBE,omitempty"`
	// Kernel controls for each QoS class.
	ResourceQOSStrategy *ResourceQOSStrategy `json:"resourceQOSStrategy,omitempty"`
	// How far a service may run above its CPU limit.
	CPUBurstStrategy *CPUBurstStrategy `json:"cpuBurstStrategy,omitempty"`
	// Settings of the whole machine.
	SystemStrategy *SystemStrategy `json:"systemStrategy,omitempty"`
	// Programs that run on the node outside any pod.
	HostApplications []HostApplicationSpec `json:"hostApplications,omitempty"`
	// Settings of other agents. Headroom keeps them and does not read them.
	// +kubebuilder:pruning:PreserveUnknownFields
	Extensions *runtime.RawExtension `json:"extensions,omitempty"`
}

// NodeSLOStatus is empty: a node reports through its NodeMetric.
type NodeSLOStatus struct{}

// CPUBurstPolicy chooses between the kernel's burst and a raised quota.
type CPUBurstPolicy string

// The burst policies. Auto is both.
const (
	CPUBurstNone      CPUBurstPolicy = "none"
	CPUBurstOnly      CPUBurstPolicy = "cpuBurstOnly"
	CFSQuotaBurstOnly CPUBurstPolicy = "cfsQuotaBurstOnly"
	CPUBurstAuto      CPUBurstPolicy = "auto"
)

// CPUBurstConfig is the part of CPUBurstStrategy that a pod may override by annotation.
type CPUBurstConfig struct {
	// One of none, cpuBurstOnly, cfsQuotaBurstOnly, auto.
	Policy CPUBurstPolicy `json:"policy,omitempty"`
	// The kernel's burst, as a percentage of the CPU limit.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000
	CPUBurstPercent *int64 `json:"cpuBurstPercent,omitempty"`
	// The most that the quota is raised to, as a percentage of the CPU limit.
	CFSQuotaBurstPercent *int64 `json:"cfsQuotaBurstPercent,omitempty"`
	// How long a container may stay at the raised quota; -1 is for ever.
	CFSQuotaBurstPeriodSeconds *int64 `json:"cfsQuotaBurstPeriodSeconds,omitempty"`
}

// CPUBurstStrategy lets throttled services run above their limit while the node has room.
type CPUBurstStrategy struct {
	CPUBurstConfig `json:",inline"`
	// The load of the shared CPUs at which raised quotas are taken back.
	SharePoolThresholdPercent *int64 `json:"sharePoolThresholdPercent,omitempty"`
}

// SystemStrategy holds machine-wide settings. What is absent is left as it is.
type SystemStrategy struct {
	// vm.min_free_kbytes, in ten-thousandths of the node's memory.
	MinFreeKbytesFactor *int64 `json:"minFreeKbytesFactor,omitempty"`
	// vm.watermark_scale_factor, 10 to 400.
	WatermarkScaleFactor *int64 `json:"watermarkScaleFactor,omitempty"`
	// Scheduler features to switch on or off, by name.
	SchedFeatures map[string]bool `json:"schedFeatures,omitempty"`
	// Bits per second, of which networkQOS percentages are taken.
	TotalNetworkBandwidth *resource.Quantity `json:"totalNetworkBandwidth,omitempty"`
	// 0 or 1. Anolis kernels only.
	MemcgReapBackGround *int64 `json:"memcgReapBackGround,omitempty"`
	// 0 or 1. Anolis kernels only.
	SchedGroupIdentityEnabled *int64 `json:"schedGroupIdentityEnabled,omitempty"`
	// Anolis kernels only.
	SchedIdleSaverWmark *int64 `json:"schedIdleSaverWmark,omitempty"`
	// 0 or 1. Anolis kernels only.
	PageCacheLimitEnabled *int64 `json:"pageCacheLimitEnabled,omitempty"`
}
