package load

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
)

// Settings are the arguments of LoadAwareScheduling. Thresholds are percentages of a node's capacity. Prod pods are
// those of extension.PriorityProd, the class of ordinary services.
type Settings struct {
	// A node whose NodeMetric has expired is rejected if FilterExpiredNodeMetrics is true and
	// EnableScheduleWhenNodeMetricsExpired is false.
	FilterExpiredNodeMetrics             bool  `json:"filterExpiredNodeMetrics"`
	NodeMetricExpirationSeconds          int64 `json:"nodeMetricExpirationSeconds"`
	EnableScheduleWhenNodeMetricsExpired bool  `json:"enableScheduleWhenNodeMetricsExpired"`

	UsageThresholds *extension.LoadFigures `json:"usageThresholds"`
	// ProdUsageThresholds, if set, check a prod pod against the usage of prod pods alone. ProdUsageIncludeSys adds what
	// runs outside pods to that usage.
	ProdUsageThresholds *extension.LoadFigures `json:"prodUsageThresholds"`
	ProdUsageIncludeSys bool                   `json:"prodUsageIncludeSys"`
	Aggregated          Aggregated             `json:"aggregated"`

	// ResourceWeights weigh each resource's free percentage in the score. DominantResourceWeight is a further weight
	// for whichever resource has the least free.
	ResourceWeights         *extension.LoadFigures `json:"resourceWeights"`
	DominantResourceWeight  int64                  `json:"dominantResourceWeight"`
	ScoreAccordingProdUsage bool                   `json:"scoreAccordingProdUsage"`

	// Estimation says how a new pod's usage is estimated. AllowCustomizeEstimation lets a pod's annotations override
	// it.
	extension.Estimation     `json:",inline"`
	AllowCustomizeEstimation bool `json:"allowCustomizeEstimation"`
}

// Aggregated chooses percentiles to filter and to score by.
type Aggregated struct {
	extension.AggregatedThresholds `json:",inline"`
	ScoreAggregationType           string          `json:"scoreAggregationType"`
	ScoreAggregatedDuration        metav1.Duration `json:"scoreAggregatedDuration"`
}

// NewSettings returns the defaults that a file overrides field by field. Complete adds those that it replaces whole.
func NewSettings() Settings {
	return Settings{
		FilterExpiredNodeMetrics: true, NodeMetricExpirationSeconds: 180,
		Estimation: extension.Estimation{Factors: extension.ScalingFactors{CPU: 85, Memory: 70}},
	}
}

// Complete fills in the sections that were left out, and reports a wrong value by its field.
func (s *Settings) Complete() error {
	s.UsageThresholds = cmp.Or(s.UsageThresholds, &extension.LoadFigures{CPU: 65, Memory: 95, Disk: 95, Network: 90})
	s.ResourceWeights = cmp.Or(s.ResourceWeights, &extension.LoadFigures{CPU: 4, Memory: 4, Disk: 1, Network: 1})
	if seconds := s.NodeMetricExpirationSeconds; seconds <= 0 || seconds > 1e9 {
		return fmt.Errorf("nodeMetricExpirationSeconds: %d is not from 1 to 1000000000", seconds)
	}
	return cmp.Or(
		s.UsageThresholds.Check("usageThresholds"), s.ProdUsageThresholds.Check("prodUsageThresholds"),
		s.ResourceWeights.Check("resourceWeights"), extension.CheckPercent("dominantResourceWeight", s.DominantResourceWeight),
		s.Aggregated.Check("aggregated"), extension.CheckAggregation("aggregated.score",
			s.Aggregated.ScoreAggregationType, s.Aggregated.ScoreAggregatedDuration),
		s.Check())
}
