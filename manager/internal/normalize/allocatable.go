package normalize

import (
	"encoding/json"
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
)

func amplifiable() []corev1.ResourceName {
	return []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}
}

// Amplify rewrites the allocatable of node, an update of old, to the kubelet's own figures times the node's ratios.
//
// The kubelet's figures are kept in an annotation, and every result is worked out from them, so a
// ratio never compounds. An incoming value replaces the kept one only if the update changes it to
// something other than the result, which only the kubelet does.
//
// A kubelet that restarts kills the pods that no longer fit, so a figure that has been rewritten does not fall
// below what they have requested. Requests never raise it: a pod's author could make room by asking for a resize.
func Amplify(old, node *corev1.Node, requested extension.Amount) error {
	ratios, err := extension.ReadAmplificationRatios(node.Annotations)
	if err != nil {
		return err
	}
	// A writer that drops the annotation must not make amplified figures look raw.
	kept, _ := extension.ReadRawAllocatable(node.Annotations)
	if kept == nil {
		kept, _ = extension.ReadRawAllocatable(old.Annotations)
	}
	raw, rewritten := corev1.ResourceList{}, len(ratios) > 0
	for _, name := range amplifiable() {
		incoming, listed := node.Status.Allocatable[name]
		if !listed {
			continue
		}
		before := old.Status.Allocatable[name]
		own, known := kept[name]
		var floor resource.Quantity
		if _, scaled := ratios[name]; scaled || (known && !own.Equal(before)) {
			floor = quantityOf(name, requested)
			if before.Cmp(floor) < 0 {
				floor = before
			}
		}
		amplified := func(own resource.Quantity) resource.Quantity {
			if scaled := times(name, own, ratios); scaled.Cmp(floor) >= 0 {
				return scaled
			}
			return floor
		}
		if !known || (!incoming.Equal(before) && !incoming.Equal(amplified(own))) {
			own = incoming
		}
		raw[name] = own
		node.Status.Allocatable[name] = amplified(own)
		rewritten = rewritten || !own.Equal(amplified(own))
	}
	if !rewritten {
		delete(node.Annotations, extension.AnnotationRawAllocatable)
		return nil
	}
	text, err := json.Marshal(raw)
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, extension.AnnotationRawAllocatable, string(text))
	return err
}

// UpToDate reports whether a node's allocatable already reflects its ratios and what its pods have requested.
func UpToDate(node *corev1.Node, requested extension.Amount) bool {
	amplified := node.DeepCopy()
	return Amplify(node, amplified, requested) != nil ||
		extension.Native(amplified.Status.Allocatable) == extension.Native(node.Status.Allocatable)
}

// CheckBinding refuses a pod that fits only because the node's allocatable is kept up for other pods.
// Otherwise waiting pods would take the room of each that ends, and a lower ratio would never take effect.
func CheckBinding(node *corev1.Node, requested, asked extension.Amount) error {
	ratios, err := extension.ReadAmplificationRatios(node.Annotations)
	raw, _ := extension.ReadRawAllocatable(node.Annotations)
	for _, name := range amplifiable() {
		own, known := raw[name]
		due, more, total := times(name, own, ratios), quantityOf(name, asked), quantityOf(name, requested.Add(asked))
		if err == nil && known && !more.IsZero() && due.Cmp(node.Status.Allocatable[name]) < 0 && total.Cmp(due) > 0 {
			return fmt.Errorf("node %s is shrinking to %s of %s, so there is no room for %s more", node.Name, &due, name, &more)
		}
	}
	return nil
}

func quantityOf(name corev1.ResourceName, a extension.Amount) resource.Quantity {
	if name == corev1.ResourceCPU {
		return *resource.NewMilliQuantity(a.MilliCPU, resource.DecimalSI)
	}
	return *resource.NewQuantity(a.Memory, resource.BinarySI)
}

func times(name corev1.ResourceName, q resource.Quantity, ratios extension.AmplificationRatios) resource.Quantity {
	ratio, ok := ratios[name]
	switch {
	case !ok:
		return q
	case name == corev1.ResourceCPU:
		return *resource.NewMilliQuantity(int64(math.Round(float64(q.MilliValue())*ratio)), resource.DecimalSI)
	default:
		return *resource.NewQuantity(int64(math.Round(float64(q.Value())*ratio)), resource.BinarySI)
	}
}
