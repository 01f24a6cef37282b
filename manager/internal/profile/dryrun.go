package profile

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	config "headroom.dev/headroom/apis/config/v1alpha1"
	"headroom.dev/headroom/manager/internal/podcheck"
)

// DryRun admits an ordinary pod under a valid profile, and warns if that would be refused. It only warns,
// since the pods themselves, another profile or a PriorityClass yet to come may supply what is missing.
func DryRun(
	profile *config.ClusterColocationProfile, priorityClass func(name string) (*schedulingv1.PriorityClass, error),
) (warnings []string) {
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{
		Name: "main", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}},
	}}}}
	if selector := profile.Spec.Selector; selector != nil {
		pod.Labels = maps.Clone(selector.MatchLabels)
	}
	always := Dependencies{PriorityClass: priorityClass, Draw: func() int { return 0 }}
	if err := Apply(pod, []*config.ClusterColocationProfile{profile}, always); err != nil {
		return []string{"the pods that it selects will be refused: " + err.Error()}
	}
	Convert(pod)
	DefaultPriority(pod, always)
	warnings = podcheck.Outranks(pod)
	errs, _ := podcheck.Create(pod)
	for _, err := range errs {
		warnings = append(warnings, "a selected pod that names no class itself will be refused: "+err.ErrorBody())
	}
	return warnings
}
