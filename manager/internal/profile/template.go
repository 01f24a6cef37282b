package profile

import (
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	config "headroom.dev/headroom/apis/config/v1alpha1"
	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/limitrange"
)

// PodOf returns the pod that a controller makes of a template, as the first webhook would see it.
func PodOf(template *corev1.PodTemplateSpec, ranges LimitRanges, deps Dependencies) *corev1.Pod {
	template = template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	limitrange.ApplyDefaults(ranges, pod)
	if name := pod.Spec.PriorityClassName; name != "" {
		if class, err := deps.PriorityClass(name); err == nil {
			pod.Spec.Priority = new(class.Value)
		}
	}
	return pod
}

// JobTemplate returns a Job's template with the labels that Kubernetes adds after admission.
func JobTemplate(name string, spec *batchv1.JobSpec) *corev1.PodTemplateSpec {
	template := spec.Template.DeepCopy()
	generated := labels.Set{}
	if spec.ManualSelector == nil || !*spec.ManualSelector {
		// A generateName may end in a dash, and the UID is not known yet.
		name = strings.TrimRight(name[:min(len(name), 63)], "-.")
		generated = labels.Set{batchv1.JobNameLabel: name, "job-name": name, batchv1.ControllerUidLabel: "", "controller-uid": ""}
	}
	if spec.CompletionMode != nil && *spec.CompletionMode == batchv1.IndexedCompletion {
		generated[batchv1.JobCompletionIndexAnnotation] = "0"
	}
	template.Labels = labels.Merge(generated, template.Labels)
	return template
}

// Selecting returns the profiles that select a pod. For a real pod, the API server does this through the webhooks' selectors.
func Selecting(all []config.ClusterColocationProfile, pod *corev1.Pod, namespaceLabels map[string]string) (selecting []*config.ClusterColocationProfile) {
	if strings.HasPrefix(pod.Spec.PriorityClassName, "system-") {
		return nil
	}
	for i := range all {
		if matches(all[i].Spec.NamespaceSelector, namespaceLabels) && matches(all[i].Spec.Selector, pod.Labels) {
			selecting = append(selecting, &all[i])
		}
	}
	slices.SortFunc(selecting, byName)
	return selecting
}

// SelectsLentFlavor reports whether a profile selects any pod that Kueue admits to a lent flavor.
func SelectsLentFlavor(profile *config.ClusterColocationProfile) bool {
	return matches(profile.Spec.Selector, labels.Set{extension.LabelLent: extension.LentBatch})
}

func matches(written *metav1.LabelSelector, set labels.Set) bool {
	if written == nil {
		return true
	}
	selector, err := metav1.LabelSelectorAsSelector(written)
	return err == nil && selector.Matches(set)
}
