package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
)

// NodeMetric is the measured use of the node of the same name. The manager writes the spec and the koordlet the status.
// What could not be measured is left out, and a condition says why.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="CPU",type=string,JSONPath=`.status.nodeMetric.nodeUsage.resources.cpu`
// +kubebuilder:printcolumn:name="Memory",type=string,JSONPath=`.status.nodeMetric.nodeUsage.resources.memory`
// +kubebuilder:printcolumn:name="CPU-PSI%",type=number,JSONPath=`.status.nodeMetric.pressure.cpu`
// +kubebuilder:printcolumn:name="Mem-PSI%",type=number,JSONPath=`.status.nodeMetric.pressure.memory`
// +kubebuilder:printcolumn:name="IO-PSI%",type=number,JSONPath=`.status.nodeMetric.pressure.io`
// +kubebuilder:printcolumn:name="Reported",type=date,JSONPath=`.status.updateTime`
// +kubebuilder:printcolumn:name="Cold",type=string,priority=1,JSONPath=`.status.nodeMetric.memory.cold`
// +kubebuilder:printcolumn:name="Disk-Read/s",type=string,priority=1,JSONPath=`.status.nodeMetric.disk.read`
// +kubebuilder:printcolumn:name="Disk-Write/s",type=string,priority=1,JSONPath=`.status.nodeMetric.disk.write`
// +kubebuilder:printcolumn:name="Net-RX/s",type=string,priority=1,JSONPath=`.status.nodeMetric.network.receive`
// +kubebuilder:printcolumn:name="Net-TX/s",type=string,priority=1,JSONPath=`.status.nodeMetric.network.transmit`
type NodeMetric struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   NodeMetricSpec   `json:"spec,omitempty"`
	Status NodeMetricStatus `json:"status,omitempty"`
}

// NodeMetricList is a list of NodeMetrics.
//
// +kubebuilder:object:root=true
type NodeMetricList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []NodeMetric `json:"items"`
}

// NodeMetricSpec tells the koordlet what to report.
type NodeMetricSpec struct {
	CollectPolicy *NodeMetricCollectPolicy `json:"metricCollectPolicy,omitempty"`
}

// NodeMetricCollectPolicy sets a report's period, windows and meaning of memory.
type NodeMetricCollectPolicy struct {
	// The window that usage is averaged over: 300 by default, from 10 to 43200.
	AggregateDurationSeconds *int64 `json:"aggregateDurationSeconds,omitempty"`
	// The time between reports: 60 by default, at least 5.
	ReportIntervalSeconds *int64 `json:"reportIntervalSeconds,omitempty"`
	// The windows of the node's percentiles: 5m, 10m and 30m by default.
	NodeAggregatePolicy *AggregatePolicy `json:"nodeAggregatePolicy,omitempty"`
	// What counts as used memory: usageWithoutPageCache by default.
	NodeMemoryCollectPolicy *NodeMemoryCollectPolicy `json:"nodeMemoryCollectPolicy,omitempty"`
	// The accepted risk that use exceeds the forecast peak, from 0.1 to 50. The koordlet's default if unset.
	ForecastRiskPercent *float64 `json:"forecastRiskPercent,omitempty"`
}

// AggregatePolicy lists windows.
type AggregatePolicy struct {
	Durations []metav1.Duration `json:"durations,omitempty"`
}

// NodeMemoryCollectPolicy says how much of the page cache counts as used memory.
//
// +kubebuilder:validation:Enum=usageWithHotPageCache;usageWithoutPageCache;usageWithPageCache
type NodeMemoryCollectPolicy string

// The memory policies.
const (
	UsageWithoutPageCache NodeMemoryCollectPolicy = "usageWithoutPageCache"
	UsageWithHotPageCache NodeMemoryCollectPolicy = "usageWithHotPageCache"
	UsageWithPageCache    NodeMemoryCollectPolicy = "usageWithPageCache"
)

// NodeMetricStatus is one report. Figures are averages over aggregateDurationSeconds.
type NodeMetricStatus struct {
	UpdateTime *metav1.Time    `json:"updateTime,omitempty"`
	NodeMetric *NodeMetricInfo `json:"nodeMetric,omitempty"`
	// Sorted by namespace and name. A pod that has no samples yet is left out.
	PodsMetric            []PodMetricInfo             `json:"podsMetric,omitempty"`
	HostApplicationMetric []HostApplicationMetricInfo `json:"hostApplicationMetric,omitempty"`
	// The pods of each QoS class, together.
	QoSMetric []QoSMetricInfo `json:"qosMetric,omitempty"`
	// What Prod pods request and are not expected to use.
	ProdReclaimableMetric *PredictedMetric `json:"prodReclaimableMetric,omitempty"`
	// The expected peak of Prod pods.
	ProdPeakMetric *PredictedMetric `json:"prodPeakMetric,omitempty"`
	// The limit, use and forecast peaks of Prod pods.
	Bands *Bands `json:"bands,omitempty"`
	// The services that their neighbours have slowed lately.
	Interference []Interference `json:"interference,omitempty"`
	// One per capability: whether this node has it, and if not, why.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ResourceMap is an amount of resources, and of each device's resources.
type ResourceMap struct {
	Resources corev1.ResourceList     `json:"resources,omitempty"`
	Devices   []scheduling.DeviceInfo `json:"devices,omitempty"`
}

// PredictedMetric is a forecast amount.
type PredictedMetric struct {
	Resource ResourceMap `json:"resource,omitempty"`
}

// NodeMetricInfo is the whole node's use.
type NodeMetricInfo struct {
	NodeUsage            ResourceMap       `json:"nodeUsage,omitempty"`
	AggregatedNodeUsages []AggregatedUsage `json:"aggregatedNodeUsages,omitempty"`
	// What is in no pod and no host application. Its memory never includes page cache.
	SystemUsage            ResourceMap       `json:"systemUsage,omitempty"`
	AggregatedSystemUsages []AggregatedUsage `json:"aggregatedSystemUsages,omitempty"`
	NUMAUsages             []NUMAUsage       `json:"numaUsages,omitempty"`
	// The node's use over the last 10 seconds. A sharp change in it sends a report early.
	RecentUsage *ResourceMap `json:"recentUsage,omitempty"`

	Detail `json:",inline"`
}

// AggregationType is a statistic of a window.
type AggregationType string

// The statistics reported for each window.
const (
	AVG AggregationType = "avg"
	P50 AggregationType = "p50"
	P90 AggregationType = "p90"
	P95 AggregationType = "p95"
	P99 AggregationType = "p99"
)

// AggregatedUsage is the statistics of one window. Usage is empty until samples cover half of it.
type AggregatedUsage struct {
	Usage    map[AggregationType]ResourceMap `json:"usage,omitempty"`
	Duration metav1.Duration                 `json:"duration,omitempty"`
}

// NUMAUsage is one NUMA node's use.
type NUMAUsage struct {
	NUMANodeID  int32       `json:"numaNodeID"`
	NodeUsage   ResourceMap `json:"nodeUsage,omitempty"`
	SystemUsage ResourceMap `json:"systemUsage,omitempty"`
}

// PodMetricInfo is one pod's use.
type PodMetricInfo struct {
	Name      string      `json:"name,omitempty"`
	Namespace string      `json:"namespace,omitempty"`
	PodUsage  ResourceMap `json:"podUsage,omitempty"`
	// koord-prod, koord-mid, koord-batch or koord-free.
	Priority string `json:"priority,omitempty"`
	// LSE, LSR, LS, BE or SYSTEM.
	QoS string `json:"qos,omitempty"`
	// Free for third parties; Headroom writes nothing here.
	// +kubebuilder:pruning:PreserveUnknownFields
	Extensions *runtime.RawExtension `json:"extensions,omitempty"`
	// Sorted by name. A container that has no samples since the previous report is left out.
	Containers []ContainerUsage `json:"containers,omitempty"`

	Detail `json:",inline"`
}

// ContainerUsage is one container's use since the previous report.
type ContainerUsage struct {
	Name string `json:"name"`
	// The mean.
	MilliCPU int64 `json:"milliCPU"`
	// The highest working set.
	MemoryBytes int64 `json:"memoryBytes"`
}

// HostApplicationMetricInfo is the use of one application that runs outside Kubernetes.
type HostApplicationMetricInfo struct {
	Name     string      `json:"name,omitempty"`
	Usage    ResourceMap `json:"usage,omitempty"`
	Priority string      `json:"priority,omitempty"`
	QoS      string      `json:"qos,omitempty"`

	Detail `json:",inline"`
}

// QoSMetricInfo is the use of all the pods of one QoS class.
type QoSMetricInfo struct {
	// LSE, LSR, LS, BE or SYSTEM.
	QoS   string      `json:"qos"`
	Usage ResourceMap `json:"usage,omitempty"`

	Detail `json:",inline"`
}
