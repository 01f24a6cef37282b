// Package sloconfig reads the ConfigMap slo-controller-config, and says what it means for each node.
//
// Every value is JSON, and may have comments. Names match in any letter case. A key or field that
// is unknown, repeated or out of range is an error that gives its path.
package sloconfig

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
)

// ConfigMapName is the name of the ConfigMap, in the manager's namespace.
const ConfigMapName = "slo-controller-config"

// LastGoodName is the ConfigMap beside it in which the manager keeps the configuration in force.
const LastGoodName = ConfigMapName + "-last-good"

// The keys of the ConfigMap.
const (
	KeyColocation       = "colocation-config"
	KeyThreshold        = "resource-threshold-config"
	KeyQoS              = "resource-qos-config"
	KeyCPUBurst         = "cpu-burst-config"
	KeySystem           = "system-config"
	KeyHostApplications = "host-application-config"
	KeyNormalization    = "cpu-normalization-config"
	KeyAmplification    = "resource-amplification-config"
)

// Config is a checked configuration. It never changes, and what its methods return is read-only.
// The zero value is the defaults.
type Config struct {
	colocation    layers[ColocationStrategy]
	threshold     layers[slo.ResourceThresholdStrategy]
	qos           layers[slo.ResourceQOSStrategy]
	burst         layers[slo.CPUBurstStrategy]
	system        layers[slo.SystemStrategy]
	applications  layers[hostApplications]
	normalization layers[NormalizationStrategy]
	amplification layers[AmplificationStrategy]

	source map[string]string
}

// section reads one key's text into a Config, or changes nothing and says why.
type section func(text string, at *field.Path) field.ErrorList

func (c *Config) sections() map[string]section {
	return map[string]section{
		KeyColocation:       inline(&c.colocation, checkColocation),
		KeyThreshold:        nested(&c.threshold, checkThreshold),
		KeyQoS:              nested(&c.qos, checkQoS),
		KeyCPUBurst:         nested(&c.burst, checkBurst),
		KeySystem:           nested(&c.system, checkSystem),
		KeyHostApplications: inline(&c.applications, checkApplications),
		KeyNormalization:    inline(&c.normalization, checkNormalization),
		KeyAmplification:    inline(&c.amplification, checkAmplification),
	}
}

// Parse reads the ConfigMap's data. The Config is usable even beside errors: a key that is bad
// takes its text from lastGood, which is the Source of an earlier Config or nil.
func Parse(data, lastGood map[string]string) (*Config, field.ErrorList) {
	config := &Config{source: map[string]string{}}
	sections := config.sections()
	keys := slices.Sorted(maps.Keys(sections))

	var errs field.ErrorList
	texts := map[string]string{}
	for _, written := range slices.Sorted(maps.Keys(data)) {
		key := strings.ToLower(written)
		if sections[key] == nil {
			errs = append(errs, unknown(field.NewPath(written), written, keys))
		} else if _, repeated := texts[key]; repeated {
			errs = append(errs, field.Forbidden(field.NewPath(written), "given twice, in different letter case"))
		} else {
			texts[key] = data[written]
		}
	}
	// A misspelt key looks like a removed one, so while there is one nothing counts as removed.
	misspelt := len(errs) > 0

	for _, key := range keys {
		accept := func(text string) field.ErrorList {
			invalid := sections[key](text, field.NewPath(key))
			if len(invalid) == 0 {
				config.source[key] = text
			}
			return invalid
		}
		fallBack := misspelt
		if text, given := texts[key]; given {
			invalid := accept(text)
			errs, fallBack = append(errs, invalid...), len(invalid) > 0
		}
		if text, kept := lastGood[key]; kept && fallBack {
			accept(text)
		}
	}
	return config, errs
}

// ParseConfigMap is Parse for a whole ConfigMap. kubectl puts a file that is not UTF-8
// under binaryData, where it would otherwise look like a key that was removed.
func ParseConfigMap(configMap *corev1.ConfigMap, lastGood map[string]string) (*Config, field.ErrorList) {
	data := map[string]string{}
	maps.Copy(data, configMap.Data)
	for key, value := range configMap.BinaryData {
		data[key] = string(value)
	}
	return Parse(data, lastGood)
}

// Source returns the text that each key's settings came from.
func (c *Config) Source() map[string]string { return c.source }

// Warnings lists settings that are valid and yet will not do what they seem to.
func (c *Config) Warnings() (warnings []string) {
	for _, key := range slices.Sorted(maps.Keys(c.source)) {
		if len(withoutComments(c.source[key])) == 0 {
			warnings = append(warnings, key+" is empty, so the defaults apply")
		}
	}
	for i, override := range c.colocation.overrides {
		if isTrue(override.settings.Enable) && !isTrue(c.colocation.cluster.Enable) {
			warnings = append(warnings,
				fmt.Sprintf("%s.nodeConfigs[%d].enable has no effect while the cluster's enable is false", KeyColocation, i))
		}
	}
	warnings = slices.Concat(warnings, c.protectionWarnings(), ineffectiveSettings(&c.threshold, isTrue(c.colocation.cluster.Enable)))
	warnings = append(warnings, c.overlendingWarnings()...)
	return slices.Concat(warnings, c.colocation.unreachable, c.threshold.unreachable, c.qos.unreachable, c.burst.unreachable,
		c.system.unreachable, c.applications.unreachable, c.normalization.unreachable, c.amplification.unreachable)
}

// Describe joins errors into a message short enough for an event or a refusal.
func Describe(errs field.ErrorList) string {
	const shown, width = 5, 400
	var parts []string
	for _, err := range errs[:min(len(errs), shown)] {
		parts = append(parts, fmt.Sprintf("%.*s", width, err.Error()))
	}
	if len(errs) > shown {
		parts = append(parts, fmt.Sprintf("and %d more", len(errs)-shown))
	}
	return strings.Join(parts, "; ")
}

func isTrue(flag *bool) bool { return flag != nil && *flag }
