package quotas

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
)

// CheckRelabel says why a pod's quota labels cannot change. needsGate is for a pod whose scheduler enforces no quota.
func CheckRelabel(old, pod *corev1.Pod, needsGate bool) error {
	gated := slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: extension.SchedulingGateQuota})
	for _, key := range []string{extension.LabelQuotaName, extension.LabelPreemptible} {
		switch {
		case old.Labels[key] == pod.Labels[key]:
		case old.Spec.NodeName != "":
			return fmt.Errorf("label %s cannot change once a pod has a node; create a new pod", key)
		case needsGate && !gated:
			return fmt.Errorf("label %s can change only while the pod has the scheduling gate %s; create a new pod",
				key, extension.SchedulingGateQuota)
		}
	}
	return nil
}

// CheckName says why a pod in a namespace cannot name a quota. named is the quotas that have that name.
func CheckName(namespace, name string, named []sigs.ElasticQuota) error {
	quotas := index{}
	for i := range named {
		quotas.add(&named[i])
	}
	switch q := quotas[name]; {
	case q == nil:
		return fmt.Errorf("label %s: there is no quota %s; create it first, or remove the label", extension.LabelQuotaName, name)
	case q.IsParent:
		return fmt.Errorf("label %s: %s is a parent and takes no pods; name one of its children", extension.LabelQuotaName, name)
	case !slices.Contains(q.users(), namespace):
		return fmt.Errorf("label %s: namespace %s may not use quota %s; remove the label, "+
			"or have an administrator list the namespace in the quota's annotation %s",
			extension.LabelQuotaName, namespace, name, extension.AnnotationQuotaAllowedNamespaces)
	default:
		return nil
	}
}
