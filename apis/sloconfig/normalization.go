package sloconfig

import (
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"headroom.dev/headroom/apis/extension"
)

// LabelNormalizationEnabled on a node, "true" or "false", beats the enable of cpu-normalization-config.
const LabelNormalizationEnabled = "node.koordinator.sh/cpu-normalization-enabled"

// NormalizationStrategy is the settings of cpu-normalization-config.
type NormalizationStrategy struct {
	Enable *bool `json:"enable,omitempty"`
	// The ratio of a node for which ratioModel has no figure.
	DefaultRatio *float64 `json:"defaultRatio,omitempty"`
	// Ratios from 0.1 to 5, by the model name in /proc/cpuinfo.
	RatioModel map[string]ModelRatios `json:"ratioModel,omitempty"`
}

// ModelRatios is the speed of one logical CPU of a model against the standard one.
type ModelRatios struct {
	// With neither SMT nor turbo.
	BaseRatio *float64 `json:"baseRatio,omitempty"`
	// With SMT only.
	HyperThreadEnabledRatio *float64 `json:"hyperThreadEnabledRatio,omitempty"`
	// With turbo only.
	TurboEnabledRatio *float64 `json:"turboEnabledRatio,omitempty"`
	// With both.
	HyperThreadTurboEnabledRatio *float64 `json:"hyperThreadTurboEnabledRatio,omitempty"`
}

// AmplificationStrategy is the settings of resource-amplification-config.
type AmplificationStrategy struct {
	Enable *bool `json:"enable,omitempty"`
	// Factors on the allocatable cpu and memory.
	ResourceAmplificationRatio map[corev1.ResourceName]float64 `json:"resourceAmplificationRatio,omitempty"`
}

// Normalization returns a node's strategy, with Enable set. A label that is bad is left out and reported.
func (c *Config) Normalization(nodeLabels map[string]string) (strategy NormalizationStrategy, errs field.ErrorList) {
	strategy = c.normalization.forNode(nodeLabels)
	enable := isTrue(strategy.Enable)
	if text, ok := nodeLabels[LabelNormalizationEnabled]; ok {
		if value, err := strconv.ParseBool(text); err == nil {
			enable = value
		} else {
			errs = append(errs, field.NotSupported(field.NewPath("labels").Key(LabelNormalizationEnabled), text, []string{"true", "false"}))
		}
	}
	strategy.Enable = &enable
	return strategy, errs
}

// Amplification returns the ratios configured for a node, or nil if amplification is off there.
func (c *Config) Amplification(nodeLabels map[string]string) map[corev1.ResourceName]float64 {
	if strategy := c.amplification.forNode(nodeLabels); isTrue(strategy.Enable) {
		return strategy.ResourceAmplificationRatio
	}
	return nil
}

func checkNormalization(c checker, s *NormalizationStrategy) {
	const low, high = extension.MinNormalizationRatio, extension.MaxNormalizationRatio
	within(c, "defaultRatio", s.DefaultRatio, low, high)
	for _, model := range slices.Sorted(maps.Keys(s.RatioModel)) {
		c, ratios := c.child("ratioModel").key(model), s.RatioModel[model]
		within(c, "baseRatio", ratios.BaseRatio, low, high)
		within(c, "hyperThreadEnabledRatio", ratios.HyperThreadEnabledRatio, low, high)
		within(c, "turboEnabledRatio", ratios.TurboEnabledRatio, low, high)
		within(c, "hyperThreadTurboEnabledRatio", ratios.HyperThreadTurboEnabledRatio, low, high)
	}
}

func checkAmplification(c checker, s *AmplificationStrategy) {
	for _, name := range slices.Sorted(maps.Keys(s.ResourceAmplificationRatio)) {
		oneOf(c, "resourceAmplificationRatio", name, corev1.ResourceCPU, corev1.ResourceMemory)
		within(c.child("resourceAmplificationRatio"), string(name), new(s.ResourceAmplificationRatio[name]), 0.1, 10)
	}
}
