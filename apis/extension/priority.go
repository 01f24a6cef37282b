package extension

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// PriorityClass says which pool of resources a pod draws on.
type PriorityClass string

const (
	PriorityNone  PriorityClass = ""
	PriorityProd  PriorityClass = "koord-prod"
	PriorityMid   PriorityClass = "koord-mid"
	PriorityBatch PriorityClass = "koord-batch"
	PriorityFree  PriorityClass = "koord-free"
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

// rangeOffset lowers Koordinator's ranges for mid, batch and free, which outrank a pod with no priority class.
const rangeOffset = -10_000

// Value returns the value of the PriorityClass of this name that Headroom installs.
func (c PriorityClass) Value() int32 {
	switch c {
	case PriorityProd:
		return 9000
	case PriorityMid:
		return 7000 + rangeOffset
	case PriorityBatch:
		return 5000 + rangeOffset
	case PriorityFree:
		return 3000 + rangeOffset
	default:
		return 0
	}
}

// Lent is true for the classes that are meant to rank below every ordinary pod.
func (c PriorityClass) Lent() bool { return c.Value() < 0 }

// Rank returns the priority that a value stands for. Those in Koordinator's ranges for mid, batch and free,
// as pods of older classes and plugins' tasks have them, go where Headroom's classes are.
func Rank(value int32) int32 {
	if classOfRange(value).Lent() {
		return value + rangeOffset
	}
	return value
}

// WithinThreshold reports whether a pod's priority is at most a threshold. One that is not negative
// is on Koordinator's scale, where 5999 takes in batch and leaves out mid.
func WithinThreshold(pod *corev1.Pod, threshold int32) bool {
	value := ptr.Deref(pod.Spec.Priority, 0)
	switch {
	case threshold < 0:
		return Rank(value) <= threshold
	case value < 0 && classOfName(pod.Spec.PriorityClassName).Lent():
		return value-rangeOffset <= threshold
	default:
		return value <= threshold
	}
}

// PriorityClassOf returns the class of a PriorityClass object: by its name, or else by Koordinator's ranges of values.
func PriorityClassOf(name string, value int32) PriorityClass {
	return cmp.Or(classOfName(name), classOfRange(value))
}

// OutranksServices says what is wrong with a PriorityClass for lent work whose value is not negative.
func OutranksServices(name string, value int32) string {
	verb := "outranks"
	if value == 0 {
		verb = "ranks with"
	}
	return fmt.Sprintf("PriorityClass %s (%d) %s services that name no class; for work on lent resources, use one with a negative value",
		name, value, verb)
}

// classOfName is exact, since a cluster may have a class of its own named "batch".
func classOfName(name string) PriorityClass {
	if class := PriorityClass(name); class.Value() != 0 {
		return class
	}
	return PriorityNone
}

func classOfRange(value int32) PriorityClass {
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

// ExplicitPriority returns the class that a pod names in its label or, failing that, by its PriorityClass.
func ExplicitPriority(pod *corev1.Pod) PriorityClass {
	if text, ok := pod.Labels[LabelPriorityClass]; ok {
		return ParsePriorityClass(text)
	}
	return PriorityClassOf(pod.Spec.PriorityClassName, ptr.Deref(pod.Spec.Priority, 0))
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
		if classOfName(pod.Spec.PriorityClassName) != PriorityNone {
			return class, "its priorityClassName says so"
		}
		return class, "its spec.priority is in that range"
	}
	const unnamed = "neither a label nor its PriorityClass names one, and "
	if class := Tier(pod); class != PriorityNone {
		return class, unnamed + "it asks for such resources"
	}
	if IsBatch(pod) {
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
