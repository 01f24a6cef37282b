package profile

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	config "headroom.dev/headroom/apis/config/v1alpha1"
	"headroom.dev/headroom/apis/extension"
)

// Validate finds the faults that would otherwise surface only when a pod is created.
func Validate(profile *config.ClusterColocationProfile) field.ErrorList {
	spec, at := &profile.Spec, field.NewPath("spec")
	errs := slices.Concat(
		ValidateSelectors(profile),
		metavalidation.ValidateLabels(spec.Labels, at.Child("labels")),
		apivalidation.ValidateAnnotations(spec.Annotations, at.Child("annotations")))
	if _, valid := probability(spec.Probability); !valid {
		errs = append(errs, field.Invalid(at.Child("probability"), spec.Probability.String(),
			`must be a percentage from 0 to 100, such as 30 or "30%"`))
	}
	for _, to := range spec.LabelKeysMapping {
		errs = append(errs, metavalidation.ValidateLabelName(to, at.Child("labelKeysMapping"))...)
	}
	for _, to := range spec.AnnotationKeysMapping {
		errs = append(errs, apivalidation.ValidateAnnotations(map[string]string{to: ""}, at.Child("annotationKeysMapping"))...)
	}
	for key, suffix := range spec.LabelSuffixes {
		if suffix != "" && len(validation.IsValidLabelValue("x"+suffix)) > 0 {
			errs = append(errs, field.Invalid(at.Child("labelSuffixes").Key(key), suffix, "cannot end a label's value"))
		}
	}

	sample := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: maps.Clone(spec.Annotations)}}
	if err := patch(sample, spec); err != nil {
		errs = append(errs, field.Invalid(at.Child("patch"), field.OmitValueType{}, "not a strategic merge patch of a pod: "+err.Error()))
	}
	for _, key := range extension.ProtectedAnnotations() {
		if _, set := sample.Annotations[key]; set || slices.Contains(slices.Collect(maps.Values(spec.AnnotationKeysMapping)), key) {
			errs = append(errs, field.Forbidden(at.Child("annotations").Key(key),
				"a pod's author may not write it, so every selected pod would be refused"))
		}
	}
	return errs
}

// ValidateSelectors finds the faults that keep a profile from selecting any pod.
func ValidateSelectors(profile *config.ClusterColocationProfile) field.ErrorList {
	var strict metavalidation.LabelSelectorValidationOptions
	return slices.Concat(
		metavalidation.ValidateLabelSelector(profile.Spec.NamespaceSelector, strict, field.NewPath("spec", "namespaceSelector")),
		metavalidation.ValidateLabelSelector(profile.Spec.Selector, strict, field.NewPath("spec", "selector")))
}
