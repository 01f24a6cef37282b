package sloconfig

import (
	"math"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"headroom.dev/headroom/apis/internal/annotation"
	"headroom.dev/headroom/apis/internal/overlay"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
)

// What a node may carry to override the ConfigMap. The labels beat the annotation.
const (
	// AnnotationColocationStrategy holds fields of ColocationStrategy as JSON.
	AnnotationColocationStrategy = "node.koordinator.sh/colocation-strategy"

	// Each of these is a fraction such as "0.7", for the percentage of the like name.
	LabelCPUReclaimRatio              = "node.koordinator.sh/cpu-reclaim-ratio"
	LabelMemoryReclaimRatio           = "node.koordinator.sh/memory-reclaim-ratio"
	LabelMidStaticCPUReservedRatio    = "node.koordinator.sh/mid-static-cpu-reserved-ratio"
	LabelMidStaticMemoryReservedRatio = "node.koordinator.sh/mid-static-memory-reserved-ratio"
)

// maxPercent bounds the percentages that may exceed 100, so that no product overflows.
const maxPercent = 10000

// CalculatePolicy says what a service counts for when batch resources are worked out.
type CalculatePolicy string

// The policies.
const (
	ByUsage           CalculatePolicy = "usage"
	ByRequest         CalculatePolicy = "request"
	ByMaxUsageRequest CalculatePolicy = "maxUsageRequest"
)

// MidReclaimMode says how mid resources are worked out. Unset, they follow the long-term forecast.
type MidReclaimMode string

// MidStatic lends a fixed share of the node.
const MidStatic MidReclaimMode = "static"

// ColocationStrategy is the settings of colocation-config. docs/overcommit.md explains them.
type ColocationStrategy struct {
	// Switches lending on. A node's override can switch it off, but not on against the cluster.
	Enable *bool `json:"enable,omitempty"`

	// The window that a report averages.
	MetricAggregateDurationSeconds *int64 `json:"metricAggregateDurationSeconds,omitempty"`
	// The time between reports.
	MetricReportIntervalSeconds *int64 `json:"metricReportIntervalSeconds,omitempty"`
	// The windows of the node's percentiles.
	MetricAggregatePolicy *slo.AggregatePolicy `json:"metricAggregatePolicy,omitempty"`
	// usageWithoutPageCache, usageWithHotPageCache or usageWithPageCache.
	MetricMemoryCollectPolicy slo.NodeMemoryCollectPolicy `json:"metricMemoryCollectPolicy,omitempty"`
	// The accepted risk of under-prediction, from 0.1 to 50; 5 if absent.
	ForecastRiskPercent *float64 `json:"forecastRiskPercent,omitempty"`

	// How full lending may make the node's CPU. It may exceed 100, up to 1000.
	CPUReclaimThresholdPercent *int64 `json:"cpuReclaimThresholdPercent,omitempty"`
	// The same for memory.
	MemoryReclaimThresholdPercent *int64 `json:"memoryReclaimThresholdPercent,omitempty"`
	// What a service's CPU counts for: usage, request or maxUsageRequest.
	CPUCalculatePolicy CalculatePolicy `json:"cpuCalculatePolicy,omitempty"`
	// The same for memory.
	MemoryCalculatePolicy CalculatePolicy `json:"memoryCalculatePolicy,omitempty"`
	// A cap on batch CPU, as a share of capacity.
	BatchCPUThresholdPercent *int64 `json:"batchCPUThresholdPercent,omitempty"`
	// The same for memory.
	BatchMemoryThresholdPercent *int64 `json:"batchMemoryThresholdPercent,omitempty"`

	// A cap on mid CPU, as a share of capacity.
	MidCPUThresholdPercent *int64 `json:"midCPUThresholdPercent,omitempty"`
	// The same for memory.
	MidMemoryThresholdPercent *int64 `json:"midMemoryThresholdPercent,omitempty"`
	// The share of unrequested capacity that is added to mid.
	MidUnallocatedPercent *int64 `json:"midUnallocatedPercent,omitempty"`
	// static lends a fixed share as mid. If absent, mid follows the long-term forecast.
	MidReclaimMode MidReclaimMode `json:"midReclaimMode,omitempty"`
	// That fixed share of CPU.
	MidStaticCPUReservedPercent *int64 `json:"midStaticCPUReservedPercent,omitempty"`
	// That fixed share of memory.
	MidStaticMemoryReservedPercent *int64 `json:"midStaticMemoryReservedPercent,omitempty"`

	// The age at which a report is no longer lent on.
	DegradeTimeMinutes *int64 `json:"degradeTimeMinutes,omitempty"`
	// A small change waits until the Node's last write is this old. No change means no write.
	UpdateTimeThresholdSeconds *int64 `json:"updateTimeThresholdSeconds,omitempty"`
	// A change beyond this fraction is written at once.
	ResourceDiffThreshold *float64 `json:"resourceDiffThreshold,omitempty"`
}

func (s ColocationStrategy) withDefaults() ColocationStrategy {
	full := ColocationStrategy{
		Enable:                         new(false),
		MetricAggregateDurationSeconds: new(int64(300)),
		MetricReportIntervalSeconds:    new(int64(60)),
		MetricAggregatePolicy: &slo.AggregatePolicy{Durations: []metav1.Duration{
			{Duration: 5 * time.Minute}, {Duration: 10 * time.Minute}, {Duration: 30 * time.Minute}}},
		MetricMemoryCollectPolicy:      slo.UsageWithoutPageCache,
		CPUReclaimThresholdPercent:     new(int64(60)),
		MemoryReclaimThresholdPercent:  new(int64(65)),
		CPUCalculatePolicy:             ByUsage,
		MemoryCalculatePolicy:          ByUsage,
		MidCPUThresholdPercent:         new(int64(100)),
		MidMemoryThresholdPercent:      new(int64(100)),
		MidUnallocatedPercent:          new(int64(0)),
		MidStaticCPUReservedPercent:    new(int64(0)),
		MidStaticMemoryReservedPercent: new(int64(0)),
		DegradeTimeMinutes:             new(int64(15)),
		UpdateTimeThresholdSeconds:     new(int64(300)),
		ResourceDiffThreshold:          new(0.1),
	}
	overlay.Apply(&full, &s)
	return full
}

// Colocation returns a node's strategy. Only the fields that have no default may be nil.
// An override on the node that is bad is left out and reported.
func (c *Config) Colocation(node *metav1.ObjectMeta) (strategy ColocationStrategy, errs field.ErrorList) {
	strategy = c.colocation.forNode(node.Labels).withDefaults()

	if text, ok := node.Annotations[AnnotationColocationStrategy]; ok {
		at := field.NewPath("annotations").Key(AnnotationColocationStrategy)
		var written ColocationStrategy
		merged := strategy
		if len(text) > annotation.MaxBytes {
			errs = field.ErrorList{field.TooLong(at, "", annotation.MaxBytes)}
		} else if errs = decode(text, at, &written); len(errs) == 0 {
			overlay.Apply(&merged, &written)
			checkColocation(checker{at, &errs}, &merged)
		}
		if len(errs) == 0 {
			strategy = merged
		}
	}

	fromLabel := func(label string, percent **int64) {
		text, ok := node.Labels[label]
		if !ok {
			return
		}
		if ratio, err := strconv.ParseFloat(text, 64); err == nil && ratio >= 0 && ratio <= maxLabelRatio {
			*percent = new(int64(math.Round(ratio * 100)))
			return
		}
		errs = append(errs, field.Invalid(field.NewPath("labels").Key(label), text, `must be a fraction from 0 to 10, such as "0.7"`))
	}
	fromLabel(LabelCPUReclaimRatio, &strategy.CPUReclaimThresholdPercent)
	fromLabel(LabelMemoryReclaimRatio, &strategy.MemoryReclaimThresholdPercent)
	fromLabel(LabelMidStaticCPUReservedRatio, &strategy.MidStaticCPUReservedPercent)
	fromLabel(LabelMidStaticMemoryReservedRatio, &strategy.MidStaticMemoryReservedPercent)

	// The cluster's switch must stop lending everywhere.
	strategy.Enable = new(*strategy.Enable && isTrue(c.colocation.cluster.Enable))
	return strategy, errs
}

// maxLabelRatio catches "70" written for 70%, which would lend the node seventy times over.
const maxLabelRatio = 10

// CollectPolicy returns what the strategy asks of the node's koordlet.
func (s *ColocationStrategy) CollectPolicy() *slo.NodeMetricCollectPolicy {
	return &slo.NodeMetricCollectPolicy{
		AggregateDurationSeconds: s.MetricAggregateDurationSeconds,
		ReportIntervalSeconds:    s.MetricReportIntervalSeconds,
		NodeAggregatePolicy:      s.MetricAggregatePolicy,
		NodeMemoryCollectPolicy:  new(s.MetricMemoryCollectPolicy),
		ForecastRiskPercent:      s.ForecastRiskPercent,
	}
}

func checkColocation(c checker, written *ColocationStrategy) {
	const day = 24 * 60 * 60
	s := written.withDefaults()
	within(c, "metricAggregateDurationSeconds", s.MetricAggregateDurationSeconds, 1, day)
	within(c, "metricReportIntervalSeconds", s.MetricReportIntervalSeconds, 1, day)
	for _, window := range s.MetricAggregatePolicy.Durations {
		if window.Duration <= 0 {
			c.invalid("metricAggregatePolicy.durations", window.Duration.String(), "must be positive")
		}
	}
	oneOf(c, "metricMemoryCollectPolicy", s.MetricMemoryCollectPolicy, slo.UsageWithoutPageCache,
		slo.UsageWithHotPageCache, slo.UsageWithPageCache)
	within(c, "forecastRiskPercent", s.ForecastRiskPercent, 0.1, 50)

	within(c, "cpuReclaimThresholdPercent", s.CPUReclaimThresholdPercent, 0, maxLabelRatio*100)
	within(c, "memoryReclaimThresholdPercent", s.MemoryReclaimThresholdPercent, 0, maxLabelRatio*100)
	oneOf(c, "cpuCalculatePolicy", s.CPUCalculatePolicy, ByUsage, ByRequest, ByMaxUsageRequest)
	oneOf(c, "memoryCalculatePolicy", s.MemoryCalculatePolicy, ByUsage, ByRequest, ByMaxUsageRequest)
	within(c, "batchCPUThresholdPercent", s.BatchCPUThresholdPercent, 0, maxPercent)
	within(c, "batchMemoryThresholdPercent", s.BatchMemoryThresholdPercent, 0, maxPercent)

	within(c, "midCPUThresholdPercent", s.MidCPUThresholdPercent, 0, 100)
	within(c, "midMemoryThresholdPercent", s.MidMemoryThresholdPercent, 0, 100)
	within(c, "midUnallocatedPercent", s.MidUnallocatedPercent, 0, 100)
	oneOf(c, "midReclaimMode", s.MidReclaimMode, MidStatic)
	within(c, "midStaticCPUReservedPercent", s.MidStaticCPUReservedPercent, 0, maxPercent)
	within(c, "midStaticMemoryReservedPercent", s.MidStaticMemoryReservedPercent, 0, maxPercent)

	within(c, "degradeTimeMinutes", s.DegradeTimeMinutes, 1, 365*day/60)
	within(c, "updateTimeThresholdSeconds", s.UpdateTimeThresholdSeconds, 1, 365*day)
	if threshold := *s.ResourceDiffThreshold; threshold <= 0 || threshold > 1 {
		c.invalid("resourceDiffThreshold", threshold, "must be a fraction above 0 and at most 1, such as 0.1")
	}
}
