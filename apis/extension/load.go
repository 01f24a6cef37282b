package extension

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/internal/annotation"
)

// AnnotationUsageThresholds replaces, on one node, the scheduler's thresholds of load.
const AnnotationUsageThresholds = "scheduling.koordinator.sh/usage-thresholds"

// How a pod's load is estimated until it is measured, if the scheduler lets pods say.
const (
	AnnotationEstimatedScalingFactors          = "scheduling.koordinator.sh/load-estimated-scaling-factors"
	AnnotationEstimatedSecondsAfterScheduled   = "scheduling.koordinator.sh/load-estimated-seconds-after-pod-scheduled"
	AnnotationEstimatedSecondsAfterInitialized = "scheduling.koordinator.sh/load-estimated-seconds-after-initialized"
)

// LoadFigures holds a threshold or a weight for each kind of load. Zero turns one off.
type LoadFigures struct {
	CPU    int64 `json:"cpu,omitempty"`
	Memory int64 `json:"memory,omitempty"`
	// Disk is about the busiest disk's share of time with I/O in flight.
	Disk int64 `json:"disk,omitempty"`
	// Network is about the busier direction's share of the links' speed.
	Network int64 `json:"network,omitempty"`
}

// Check reports a figure outside 0 to 100 by its path below field. Nil is valid.
func (f *LoadFigures) Check(field string) error {
	if f == nil {
		return nil
	}
	return cmp.Or(CheckPercent(field+".cpu", f.CPU), CheckPercent(field+".memory", f.Memory),
		CheckPercent(field+".disk", f.Disk), CheckPercent(field+".network", f.Network))
}

// CheckPercent reports a value outside 0 to 100.
func CheckPercent(field string, value int64) error {
	if value < 0 || value > 100 {
		return fmt.Errorf("%s: %d is not from 0 to 100", field, value)
	}
	return nil
}

// UsageThresholds is the value of AnnotationUsageThresholds. Each section that is present replaces the scheduler's.
type UsageThresholds struct {
	UsageThresholds     *LoadFigures          `json:"usageThresholds,omitempty"`
	ProdUsageThresholds *LoadFigures          `json:"prodUsageThresholds,omitempty"`
	AggregatedUsage     *AggregatedThresholds `json:"aggregatedUsage,omitempty"`
}

// AggregatedThresholds apply to a percentile of a window instead of the mean.
type AggregatedThresholds struct {
	UsageThresholds      *LoadFigures `json:"usageThresholds,omitempty"`
	UsageAggregationType string       `json:"usageAggregationType,omitempty"`
	// UsageAggregatedDuration is the longest window that the node reports, if zero.
	UsageAggregatedDuration metav1.Duration `json:"usageAggregatedDuration,omitzero"`
}

// Check reports a wrong value by its path below field. Nil is valid.
func (a *AggregatedThresholds) Check(field string) error {
	if a == nil {
		return nil
	}
	if a.UsageThresholds != nil && a.UsageAggregationType == "" {
		return fmt.Errorf("%s.usageAggregationType: it is needed beside usageThresholds; write one such as p95", field)
	}
	return cmp.Or(a.UsageThresholds.Check(field+".usageThresholds"),
		CheckAggregation(field+".usage", a.UsageAggregationType, a.UsageAggregatedDuration))
}

// CheckAggregation checks the fields prefixAggregationType and prefixAggregatedDuration.
func CheckAggregation(prefix, statistic string, window metav1.Duration) error {
	if !slices.Contains([]string{"", "avg", "p50", "p90", "p95", "p99"}, statistic) {
		return fmt.Errorf("%sAggregationType: %.20q is not one of avg, p50, p90, p95, p99", prefix, statistic)
	}
	if window.Duration < 0 {
		return fmt.Errorf("%sAggregatedDuration: %v is negative", prefix, window.Duration)
	}
	return nil
}

// ReadUsageThresholds reads AnnotationUsageThresholds.
func ReadUsageThresholds(annotations map[string]string) (t UsageThresholds, err error) {
	if err := annotation.DecodeStrictInto(annotations, AnnotationUsageThresholds, `{"usageThresholds":{"cpu":65}}`, &t); err != nil {
		return UsageThresholds{}, err
	}
	err = cmp.Or(t.UsageThresholds.Check("usageThresholds"), t.ProdUsageThresholds.Check("prodUsageThresholds"),
		t.AggregatedUsage.Check("aggregatedUsage"))
	if err != nil {
		return UsageThresholds{}, fmt.Errorf("annotation %s: %w", AnnotationUsageThresholds, err)
	}
	return t, nil
}

// ScalingFactors are the percentages of its request or limit that a pod is expected to use.
type ScalingFactors struct {
	CPU    int64 `json:"cpu"`
	Memory int64 `json:"memory"`
}

// Estimation says how a pod's load is estimated, and for how long after it starts.
type Estimation struct {
	Factors ScalingFactors `json:"estimatedScalingFactors"`
	// Until these have passed, a pod counts as no less than its estimate.
	SecondsAfterScheduled   int64 `json:"estimatedSecondsAfterPodScheduled"`
	SecondsAfterInitialized int64 `json:"estimatedSecondsAfterInitialized"`
}

// Check reports a wrong value by its field.
func (e Estimation) Check() error {
	return cmp.Or(CheckPercent("estimatedScalingFactors.cpu", e.Factors.CPU),
		CheckPercent("estimatedScalingFactors.memory", e.Factors.Memory),
		checkSeconds("estimatedSecondsAfterPodScheduled", e.SecondsAfterScheduled),
		checkSeconds("estimatedSecondsAfterInitialized", e.SecondsAfterInitialized))
}

func checkSeconds(field string, value int64) error {
	if year := int64(365 * 24 * 60 * 60); value < 0 || value > year {
		return fmt.Errorf("%s: %d is not from 0 to %d", field, value, year)
	}
	return nil
}

// ReadEstimation lays a pod's estimation annotations over defaults, which it also returns beside an error.
func ReadEstimation(annotations map[string]string, defaults Estimation) (Estimation, error) {
	e := defaults
	seconds := func(key string, into *int64) error {
		text, err := annotation.Text(annotations, key)
		if text == "" {
			return err
		}
		if *into, err = strconv.ParseInt(text, 10, 64); err != nil {
			return fmt.Errorf("annotation %s: %.20q is not a whole number of seconds", key, text)
		}
		return checkSeconds("annotation "+key, *into)
	}
	if err := cmp.Or(
		annotation.DecodeStrictInto(annotations, AnnotationEstimatedScalingFactors, `{"cpu":85,"memory":70}`, &e.Factors),
		seconds(AnnotationEstimatedSecondsAfterScheduled, &e.SecondsAfterScheduled),
		seconds(AnnotationEstimatedSecondsAfterInitialized, &e.SecondsAfterInitialized),
	); err != nil {
		return defaults, err
	}
	if err := e.Check(); err != nil {
		return defaults, fmt.Errorf("annotation %s: %w", AnnotationEstimatedScalingFactors, err)
	}
	return e, nil
}
