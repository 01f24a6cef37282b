package extension

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const (
	// LabelQoSClass holds a pod's QoSClass. It also works as an annotation.
	LabelQoSClass = "koordinator.sh/qosClass"
	// LabelPriorityClass holds a pod's PriorityClass, and beats spec.priority.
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

// QoS returns a pod's class. One that names none gets it from its Kubernetes class:
// Guaranteed is LSR, Burstable is LS, and BestEffort is BE unless it runs on mid resources.
func QoS(pod *corev1.Pod) QoSClass {
	class, _ := ExplainQoS(pod)
	return class
}

// ExplainQoS is QoS, with the reason.
func ExplainQoS(pod *corev1.Pod) (QoSClass, string) {
	if class := ExplicitQoS(pod); class != QoSNone {
		return class, "its " + LabelQoSClass + " says so"
	}
	const unnamed = "it has no valid " + LabelQoSClass + ", and "
	switch kubernetes := KubernetesQoS(pod); {
	case kubernetes == corev1.PodQOSGuaranteed:
		return QoSLSR, unnamed + "is Guaranteed"
	case kubernetes == corev1.PodQOSBurstable:
		return QoSLS, unnamed + "is Burstable"
	case Tier(pod) == PriorityMid:
		return QoSLS, unnamed + "asks for mid resources"
	default:
		return QoSBE, unnamed + "is BestEffort"
	}
}

// KubernetesQoS returns the class in a pod's status, or works it out for a pod not yet admitted.
func KubernetesQoS(pod *corev1.Pod) corev1.PodQOSClass {
	if pod.Status.QOSClass != "" {
		return pod.Status.QOSClass
	}
	var all []corev1.ResourceRequirements
	if whole := pod.Spec.Resources; whole != nil && len(whole.Requests)+len(whole.Limits) > 0 {
		all = append(all, *whole)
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

// PriorityClass says which pool of resources a pod draws on.
type PriorityClass string

const (
	PriorityNone  PriorityClass = ""
	PriorityProd  PriorityClass = "koord-prod"  // spec.priority 9000-9999
	PriorityMid   PriorityClass = "koord-mid"   // 7000-7999
	PriorityBatch PriorityClass = "koord-batch" // 5000-5999
	PriorityFree  PriorityClass = "koord-free"  // 3000-3999
)

// ParsePriorityClass reads a class in any letter case, with or without "koord-".
// "Product" is prod. Unknown text gives PriorityNone.
func ParsePriorityClass(text string) PriorityClass {
	switch strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "koord-") {
	case "prod", "product":
		return PriorityProd
	case "mid":
		return PriorityMid
	case "batch":
		return PriorityBatch
	case "free":
		return PriorityFree
	default:
		return PriorityNone
	}
}

// PriorityClassOf returns the class whose range holds a spec.priority.
func PriorityClassOf(value int32) PriorityClass {
	switch value / 1000 {
	case 9:
		return PriorityProd
	case 7:
		return PriorityMid
	case 5:
		return PriorityBatch
	case 3:
		return PriorityFree
	default:
		return PriorityNone
	}
}

// ExplicitPriority returns the class that a pod names in its label or, failing that, by spec.priority.
func ExplicitPriority(pod *corev1.Pod) PriorityClass {
	if text, ok := pod.Labels[LabelPriorityClass]; ok {
		return ParsePriorityClass(text)
	}
	if pod.Spec.Priority == nil {
		return PriorityNone
	}
	return PriorityClassOf(*pod.Spec.Priority)
}

// Priority returns a pod's class. One that names none has the class of the lent
// resources it asks for; otherwise BE is batch and the rest is prod.
func Priority(pod *corev1.Pod) PriorityClass {
	class, _ := ExplainPriority(pod)
	return class
}

// ExplainPriority is Priority, with the reason.
func ExplainPriority(pod *corev1.Pod) (PriorityClass, string) {
	if class := ExplicitPriority(pod); class != PriorityNone {
		if _, labelled := pod.Labels[LabelPriorityClass]; labelled {
			return class, "its " + LabelPriorityClass + " says so"
		}
		return class, "its spec.priority is in that range"
	}
	const unnamed = "neither a label nor its spec.priority names one, and "
	if class := Tier(pod); class != PriorityNone {
		return class, unnamed + "it asks for such resources"
	}
	if QoS(pod) == QoSBE {
		return PriorityBatch, unnamed + "it is BE"
	}
	return PriorityProd, unnamed + "it is not BE"
}

// SubPriority returns a pod's rank within its priority class, 0 if it has none.
func SubPriority(labels map[string]string) (int32, error) {
	text, ok := labels[LabelSubPriority]
	if !ok {
		return 0, nil
	}
	value, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("label %s: %q is not a 32-bit whole number; write one such as \"1000\"", LabelSubPriority, text)
	}
	return int32(value), nil
}

// Unmanaged reports whether a pod carries AnnotationUnmanaged.
func Unmanaged(annotations map[string]string) bool {
	return strings.EqualFold(strings.TrimSpace(annotations[AnnotationUnmanaged]), "true")
}
