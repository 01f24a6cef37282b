package normalize

import (
	"encoding/json"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"headroom.dev/headroom/apis/extension"
)

// Amplify rewrites the allocatable of node, an update of old, to the kubelet's own figures times the node's ratios.
//
// The kubelet's figures are kept in an annotation, and every result is worked out from them, so a
// ratio never compounds. An incoming value replaces the kept one only if the update changes it to
// something other than the result, which only the kubelet does.
func Amplify(old, node *corev1.Node) error {
	ratios, err := extension.ReadAmplificationRatios(node.Annotations)
	if err != nil {
		return err
	}
	// A writer that drops the annotation must not make amplified figures look raw.
	kept, _ := extension.ReadRawAllocatable(node.Annotations)
	if kept == nil {
		kept, _ = extension.ReadRawAllocatable(old.Annotations)
	}
	raw := corev1.ResourceList{}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		incoming, listed := node.Status.Allocatable[name]
		if !listed {
			continue
		}
		raw[name] = incoming
		if q, ok := kept[name]; ok && (incoming.Equal(old.Status.Allocatable[name]) || incoming.Equal(times(name, q, ratios))) {
			raw[name] = q
		}
		node.Status.Allocatable[name] = times(name, raw[name], ratios)
	}
	if len(ratios) == 0 {
		delete(node.Annotations, extension.AnnotationRawAllocatable)
		return nil
	}
	text, err := json.Marshal(raw)
	node.Annotations[extension.AnnotationRawAllocatable] = string(text)
	return err
}

// Settled reports whether a node's allocatable already reflects its ratios.
func Settled(node *corev1.Node) bool {
	amplified := node.DeepCopy()
	return Amplify(node, amplified) != nil ||
		extension.Native(amplified.Status.Allocatable) == extension.Native(node.Status.Allocatable)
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
