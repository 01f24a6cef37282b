package profile

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	config "headroom.dev/headroom/apis/config/v1alpha1"
	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/manager/internal/podcheck"
)

// DryRun admits an ordinary pod under a valid profile, and warns if the profile could not apply to it. It only warns,
// since the pods themselves, another profile or a PriorityClass yet to come may supply what is missing.
func DryRun(
	profile *config.ClusterColocationProfile, priorityClass func(name string) (*schedulingv1.PriorityClass, error),
) (warnings []string) {
	if matches(profile.Spec.NamespaceSelector, nil) && matches(profile.Spec.Selector, nil) {
		warnings = append(warnings, "it needs no label on a pod or its namespace, so it also selects the cluster's services; "+
			"narrow it with spec.namespaceSelector or spec.selector")
	}
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{
		Name: "main", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}},
	}}}}
	if selector := profile.Spec.Selector; selector != nil {
		pod.Labels = maps.Clone(selector.MatchLabels)
	}
	always := Dependencies{PriorityClass: priorityClass, Draw: func() int { return 0 }}
	if err := Apply(pod, []*config.ClusterColocationProfile{profile}, always); err != nil {
		return append(warnings, "the pods that it selects will be left as they are: "+err.Error())
	}
	Convert(pod, nil)
	DefaultPriority(pod, always)
	warnings = append(warnings, podcheck.Outranks(pod)...)
	errs, _ := podcheck.Create(pod)
	if profile.Spec.FallbackAfterSeconds != nil && !extension.Converted(pod) {
		warnings = append(warnings, "spec.fallbackAfterSeconds has no effect unless another profile gives the pods batch or mid resources")
	}
	for _, err := range errs {
		warnings = append(warnings, "a selected pod that names no class itself will be left as it is: "+err.ErrorBody())
	}
	return warnings
}
