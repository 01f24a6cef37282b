// Package profile changes a new pod as the ClusterColocationProfiles that select it say. It is pure.
package profile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	k8slabels "k8s.io/apimachinery/pkg/labels"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	config "headroom.dev/headroom/apis/config/v1alpha1"
	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/apis/strictjson"
)

// Dependencies is what applying a profile depends on besides the pod.
type Dependencies struct {
	PriorityClass func(name string) (*schedulingv1.PriorityClass, error)
	// Draw returns a random number from 0 to 99.
	Draw func() int
}

// Apply applies the profiles that selected a pod, in the order of their names, and marks the pod for Convert.
// Applying them again to the result changes nothing.
func Apply(pod *corev1.Pod, profiles []*config.ClusterColocationProfile, deps Dependencies) error {
	if len(profiles) == 0 {
		return nil
	}
	// A copy of a live pod arrives with the profiles' work already done.
	before := extension.ProfilesOf(pod)
	var applied []string
	convert := true
	for _, profile := range slices.SortedFunc(slices.Values(profiles), byName) {
		if errs := Validate(profile); len(errs) > 0 {
			return fmt.Errorf("ClusterColocationProfile %s: %w", profile.Name, errs.ToAggregate())
		}
		if _, skip := profile.Annotations[config.AnnotationSkipUpdateResources]; skip {
			convert = false
		}
		again := slices.Contains(before, profile.Name)
		if percent, _ := probability(profile.Spec.Probability); !again && deps.Draw() >= percent {
			continue
		}
		if err := applyOne(pod, &profile.Spec, again, deps); err != nil {
			return fmt.Errorf("ClusterColocationProfile %s: %w", profile.Name, err)
		}
		applied = append(applied, profile.Name)
	}
	if len(applied) > 0 {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, extension.AnnotationProfiles, strings.Join(applied, ","))
	}
	classified := extension.ExplicitPriority(pod) != extension.PriorityNone || extension.ExplicitQoS(pod) == extension.QoSBE
	if convert && classified && len(lentResources(pod)) > 0 {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, extension.AnnotationConvertResources, "true")
	}
	return nil
}

func byName(a, b *config.ClusterColocationProfile) int { return cmp.Compare(a.Name, b.Name) }

func applyOne(pod *corev1.Pod, spec *config.ClusterColocationProfileSpec, again bool, deps Dependencies) error {
	labels := k8slabels.Merge(pod.Labels, spec.Labels)
	annotations := k8slabels.Merge(pod.Annotations, spec.Annotations)
	copyKeys(labels, spec.LabelKeysMapping, pod.Labels, again)
	copyKeys(annotations, spec.AnnotationKeysMapping, pod.Annotations, again)
	for key, suffix := range spec.LabelSuffixes {
		if value, ok := labels[key]; ok && (!again || !strings.HasSuffix(value, suffix)) {
			labels[key] = value + suffix
		}
	}
	if spec.QoSClass != "" {
		labels[extension.LabelQoSClass] = string(spec.QoSClass)
	}
	if spec.KoordinatorPriority != nil {
		labels[extension.LabelSubPriority] = strconv.Itoa(int(*spec.KoordinatorPriority))
	}
	pod.Labels, pod.Annotations = labels, annotations
	pod.Spec.SchedulerName = cmp.Or(spec.SchedulerName, pod.Spec.SchedulerName)

	if spec.PriorityClassName != "" {
		if err := setPriority(pod, spec.PriorityClassName, deps); err != nil {
			return err
		}
	}
	class := pod.Spec.PriorityClassName
	if err := patch(pod, spec); err != nil {
		return fmt.Errorf("spec.patch: %w", err)
	}
	if patched := pod.Spec.PriorityClassName; patched != class && patched != "" {
		return setPriority(pod, patched, deps)
	}
	return nil
}

// copyKeys reads every source before it writes, so that the order of the mapping cannot matter.
// On a second pass it keeps the copies of the first, whose sources may since have gained a suffix.
func copyKeys(values, mapping, incoming map[string]string, again bool) {
	sources := maps.Clone(values)
	for _, from := range slices.Sorted(maps.Keys(mapping)) {
		to := mapping[from]
		if kept, copied := incoming[to]; again && copied {
			values[to] = kept
		} else {
			values[to] = sources[from]
		}
	}
}

// setPriority sets all three fields, since the API server refuses a pod in which they disagree.
func setPriority(pod *corev1.Pod, name string, deps Dependencies) error {
	class, err := deps.PriorityClass(name)
	if err != nil {
		return fmt.Errorf("priorityClassName: %w", err)
	}
	pod.Spec.PriorityClassName = name
	pod.Spec.Priority = new(class.Value)
	pod.Spec.PreemptionPolicy = class.PreemptionPolicy
	// This label would outrank the priority that the profile asks for.
	if label, ok := pod.Labels[extension.LabelPriorityClass]; ok {
		wanted := extension.PriorityClassOf(name, class.Value)
		if wanted != extension.PriorityNone && wanted != extension.ParsePriorityClass(label) {
			pod.Labels[extension.LabelPriorityClass] = string(wanted)
		}
	}
	return nil
}

func patch(pod *corev1.Pod, spec *config.ClusterColocationProfileSpec) error {
	if spec.Patch == nil || len(spec.Patch.Raw) == 0 {
		return nil
	}
	original, err := json.Marshal(pod)
	if err != nil {
		return err
	}
	merged, err := strategicpatch.StrategicMergePatch(original, spec.Patch.Raw, corev1.Pod{})
	if err != nil {
		return err
	}
	var patched corev1.Pod
	if err := strictjson.Decode(merged, &patched); err != nil {
		return err
	}
	*pod = patched
	return nil
}

func probability(written *intstr.IntOrString) (percent int, valid bool) {
	if written == nil {
		return 100, true
	}
	percent, err := strconv.Atoi(strings.TrimSpace(strings.TrimSuffix(written.String(), "%")))
	return percent, err == nil && percent >= 0 && percent <= 100
}
