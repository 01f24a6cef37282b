// Package normalize makes a unit of CPU mean the same work on every node. It picks a node's ratio,
// and applies it to allocatable. It is pure.
package normalize

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/apis/sloconfig"
)

// Annotate sets or removes a node's ratio annotations. cpu is nil until the node has reported its model.
// The error says why a node that should have a normalization ratio has none; the rest is done regardless.
func Annotate(
	node *metav1.ObjectMeta, strategy sloconfig.NormalizationStrategy,
	amplification extension.AmplificationRatios, cpu *extension.CPUBasicInfo,
) (err error) {
	ratios, sources := extension.AmplificationRatios{}, []string(nil)
	if len(amplification) > 0 {
		maps.Copy(ratios, amplification)
		sources = append(sources, sloconfig.KeyAmplification)
	}
	var ratio float64
	if *strategy.Enable {
		if cpu == nil && len(strategy.RatioModel) > 0 {
			// The topology may be gone only for a moment, and pods were placed by the ratio that is there.
			return nil
		}
		var source string
		if ratio, source, err = pick(strategy, cpu); err == nil {
			sources = append(sources, sloconfig.KeyNormalization+" "+source)
		}
	}

	if _, ours := node.Annotations[extension.AnnotationRatioSource]; !ours && len(sources) == 0 {
		return err
	}
	delete(node.Annotations, extension.AnnotationRatioSource)
	delete(node.Annotations, extension.AnnotationCPUNormalizationRatio)
	delete(node.Annotations, extension.AnnotationAmplificationRatio)
	if len(sources) == 0 {
		return err
	}
	metav1.SetMetaDataAnnotation(node, extension.AnnotationRatioSource, strings.Join(sources, "; "))
	if ratio != 0 {
		ratio = hundredths(ratio)
		node.Annotations[extension.AnnotationCPUNormalizationRatio] = strconv.FormatFloat(ratio, 'f', 2, 64)
		if configured, ok := ratios[corev1.ResourceCPU]; ok {
			ratio *= configured
		}
		ratios[corev1.ResourceCPU] = hundredths(ratio)
	}
	maps.DeleteFunc(ratios, func(_ corev1.ResourceName, ratio float64) bool { return ratio == 1 })
	if len(ratios) > 0 {
		text, _ := json.Marshal(ratios) // finite numbers, which cannot fail
		node.Annotations[extension.AnnotationAmplificationRatio] = string(text)
	}
	return err
}

func pick(strategy sloconfig.NormalizationStrategy, cpu *extension.CPUBasicInfo) (ratio float64, source string, err error) {
	source = "ratioModel"
	if cpu != nil {
		model := ratiosOf(strategy.RatioModel, cpu.CPUModel)
		name, figure := "baseRatio", model.BaseRatio
		switch {
		case cpu.HyperThreadEnabled && cpu.TurboEnabled:
			name, figure = "hyperThreadTurboEnabledRatio", model.HyperThreadTurboEnabledRatio
		case cpu.HyperThreadEnabled:
			name, figure = "hyperThreadEnabledRatio", model.HyperThreadEnabledRatio
		case cpu.TurboEnabled:
			name, figure = "turboEnabledRatio", model.TurboEnabledRatio
		}
		source = fmt.Sprintf("ratioModel[%s].%s", cpu.CPUModel, name)
		if figure != nil {
			return *figure, source, nil
		}
	}
	if strategy.DefaultRatio == nil {
		return 0, "", fmt.Errorf("%s has neither %s nor defaultRatio, so this node is not normalized", sloconfig.KeyNormalization, source)
	}
	return *strategy.DefaultRatio, "defaultRatio", nil
}

// ratiosOf ignores letter case and runs of spaces, with which /proc/cpuinfo pads some models.
func ratiosOf(models map[string]sloconfig.ModelRatios, name string) sloconfig.ModelRatios {
	if ratios, ok := models[name]; ok {
		return ratios
	}
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	for _, written := range slices.Sorted(maps.Keys(models)) {
		if strings.EqualFold(squeeze(written), squeeze(name)) {
			return models[written]
		}
	}
	return sloconfig.ModelRatios{}
}

func hundredths(ratio float64) float64 { return math.Round(ratio*100) / 100 }
