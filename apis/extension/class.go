package extension

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const (
	// LabelQoSClass gives a pod's QoSClass. It also works as an annotation.
	LabelQoSClass = "koordinator.sh/qosClass"
	// LabelPriorityClass gives a pod's PriorityClass, and beats its priorityClassName.
	LabelPriorityClass = "koordinator.sh/priority-class"
	// LabelSubPriority ranks the pods of one priority class.
	LabelSubPriority = "koordinator.sh/priority"
	// AnnotationUnmanaged, set to "true", stops the koordlet from changing a pod's
	// CPU and memory values, so that an operator can set them by hand.
	AnnotationUnmanaged = "headroom.dev/unmanaged"
)

// QoSClass says how a pod is treated on its node.
type QoSClass string

const (
	QoSNone   QoSClass = ""
	QoSLSE    QoSClass = "LSE"    // owns its CPUs
	QoSLSR    QoSClass = "LSR"    // shares its CPUs with BE only
	QoSLS     QoSClass = "LS"     // a service in the shared pool
	QoSBE     QoSClass = "BE"     // runs on what the others leave
	QoSSystem QoSClass = "SYSTEM" // a node daemon
)

// ParseQoSClass reads a class in any letter case. Unknown text gives QoSNone.
func ParseQoSClass(text string) QoSClass {
	switch class := QoSClass(strings.ToUpper(strings.TrimSpace(text))); class {
	case QoSLSE, QoSLSR, QoSLS, QoSBE, QoSSystem:
		return class
	default:
		return QoSNone
	}
}

// ExplicitQoS returns the class that a pod names in its label or, failing that, its annotation.
func ExplicitQoS(pod *corev1.Pod) QoSClass {
	if text, ok := pod.Labels[LabelQoSClass]; ok {
		return ParseQoSClass(text)
	}
	return ParseQoSClass(pod.Annotations[LabelQoSClass])
}

// IsBatch is the one definition of a pod that runs on what the others leave. Such pods, and no others,
// are throttled, made idle, evicted for the services, and left out of the use that limits lending.
func IsBatch(pod *corev1.Pod) bool { return QoS(pod) == QoSBE }

// Borrows reports whether a pod is batch or asks for mid resources. Both rank below every other pod.
func Borrows(pod *corev1.Pod) bool {
	return IsBatch(pod) || (Tier(pod) == PriorityMid && !Critical(pod))
}

// QoS returns a pod's class. It is BE only for a pod that opted into that, and never for a critical one.
// Otherwise a pod that names no class is LSR if it is Guaranteed, and LS if not.
func QoS(pod *corev1.Pod) QoSClass {
	class, _ := ExplainQoS(pod)
	return class
}

// ExplainQoS is QoS, with the reason.
func ExplainQoS(pod *corev1.Pod) (QoSClass, string) {
	const unnamed = "it has no valid " + LabelQoSClass + ", and "
	class, kubernetes := ExplicitQoS(pod), KubernetesQoS(pod)
	switch {
	case class != QoSNone && class != QoSBE:
		return class, "its " + LabelQoSClass + " says so"
	case kubernetes == corev1.PodQOSGuaranteed && class == QoSNone && Tier(pod) == PriorityNone:
		return QoSLSR, unnamed + "is Guaranteed"
	case Critical(pod):
		return QoSLS, "it is static or system-critical"
	case class == QoSBE:
		return QoSBE, "its " + LabelQoSClass + " says so"
	case Tier(pod) == PriorityBatch:
		return QoSBE, unnamed + "asks for batch resources"
	case Tier(pod) == PriorityMid:
		return QoSLS, unnamed + "asks for mid resources"
	case kubernetes == corev1.PodQOSBestEffort && namesBatchPriority(pod):
		return QoSBE, unnamed + "is BestEffort at the priority of batch"
	default:
		return QoSLS, unnamed + "is " + string(kubernetes)
	}
}

// namesBatchPriority goes by names alone. A value in Koordinator's range may be that of an unrelated class.
func namesBatchPriority(pod *corev1.Pod) bool {
	class := cmp.Or(ParsePriorityClass(pod.Labels[LabelPriorityClass]), classOfName(pod.Spec.PriorityClassName))
	return class == PriorityBatch || class == PriorityFree
}

// KubernetesQoS returns the class in a pod's status, or works it out for a pod not yet admitted.
func KubernetesQoS(pod *corev1.Pod) corev1.PodQOSClass {
	if pod.Status.QOSClass != "" {
		return pod.Status.QOSClass
	}
	var all []corev1.ResourceRequirements
	if podLevel := pod.Spec.Resources; podLevel != nil && len(podLevel.Requests)+len(podLevel.Limits) > 0 {
		all = append(all, *podLevel)
	} else {
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			all = append(all, container.Resources)
		}
	}
	asks, guaranteed := false, true
	for _, resources := range all {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			limit := resources.Limits[name]
			request, set := resources.Requests[name]
			if !set {
				request = limit
			}
			asks = asks || !request.IsZero() || !limit.IsZero()
			guaranteed = guaranteed && !limit.IsZero() && request.Cmp(limit) == 0
		}
	}
	switch {
	case !asks:
		return corev1.PodQOSBestEffort
	case guaranteed:
		return corev1.PodQOSGuaranteed
	default:
		return corev1.PodQOSBurstable
	}
}

// Unmanaged reports whether a pod carries AnnotationUnmanaged.
func Unmanaged(annotations map[string]string) bool {
	return strings.EqualFold(strings.TrimSpace(annotations[AnnotationUnmanaged]), "true")
}
