package quotagate

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/manager/internal/quotas"
)

func gate() corev1.PodSchedulingGate {
	return corev1.PodSchedulingGate{Name: extension.SchedulingGateQuota}
}

// Gated reports whether a pod waits for its quotas.
func Gated(pod *corev1.Pod) bool { return slices.Contains(pod.Spec.SchedulingGates, gate()) }

// AddGate makes a new pod wait for its quotas. Adding it again changes nothing.
func AddGate(pod *corev1.Pod) (warnings []string) {
	if !Gated(pod) {
		pod.Spec.SchedulingGates = append(pod.Spec.SchedulingGates, gate())
	}
	node := pod.Spec.NodeName
	if node == "" {
		return nil
	}
	// Kubernetes refuses a gate beside a nodeName.
	pod.Spec.NodeName = ""
	requireNode(pod, node)
	// A pod that names its node is not kept off by these taints, nor by a cordon.
	pod.Spec.Tolerations = append(pod.Spec.Tolerations,
		corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
	return []string{fmt.Sprintf("spec.nodeName became a node affinity for %s, so that the pod can wait for its quota", node)}
}

// requireNode adds to each of a pod's terms, since any one of them is enough to choose a node.
func requireNode(pod *corev1.Pod, node string) {
	if pod.Spec.Affinity == nil {
		pod.Spec.Affinity = &corev1.Affinity{}
	}
	if pod.Spec.Affinity.NodeAffinity == nil {
		pod.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{}
	}
	affinity := pod.Spec.Affinity.NodeAffinity
	if affinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{
			NodeSelectorTerms: make([]corev1.NodeSelectorTerm, 1),
		}
	}
	terms := affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	for i := range terms {
		terms[i].MatchFields = append(terms[i].MatchFields, corev1.NodeSelectorRequirement{
			Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node},
		})
	}
}

// CheckCreate says why a new pod would not fit its namespace's ResourceQuotas even if they were unused.
// A pod that a profile translated is left to wait, since its author asked for no lent resources.
func CheckCreate(pod *corev1.Pod, resourceQuotas []corev1.ResourceQuota) error {
	if extension.Converted(pod) {
		return nil
	}
	charged := quotas.ReadPod(pod, extension.DesiredRequests(pod))
	for _, claim := range quotas.NewLimits(resourceQuotas, nil).Claims(&charged) {
		if !claim.Fits(0) {
			return fmt.Errorf("exceeded quota: %w", quotas.Exceeded{Claim: claim, Who: "the pod"})
		}
	}
	return nil
}
