package extension

import (
	"cmp"
	"fmt"

	"k8s.io/utils/ptr"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/internal/annotation"
)

const (
	// AnnotationAmplificationRatio holds the factors by which a node's allocatable is multiplied.
	AnnotationAmplificationRatio = "node.koordinator.sh/resource-amplification-ratio"
	// AnnotationRawAllocatable holds the cpu and memory that the kubelet reported, before those factors.
	AnnotationRawAllocatable = "node.koordinator.sh/raw-allocatable"
	// AnnotationRatioSource says where the manager took a node's ratios from. Ratios without it are someone else's.
	AnnotationRatioSource = "headroom.dev/ratio-source"
)

// AmplificationRatios is the value of AnnotationAmplificationRatio.
type AmplificationRatios map[corev1.ResourceName]float64

// ReadAmplificationRatios reads AnnotationAmplificationRatio.
func ReadAmplificationRatios(annotations map[string]string) (AmplificationRatios, error) {
	ratios, err := annotation.Decode[AmplificationRatios](annotations, AnnotationAmplificationRatio, `{"cpu":1.29}`)
	if ratios == nil {
		return nil, err
	}
	for name, ratio := range *ratios {
		if (name != corev1.ResourceCPU && name != corev1.ResourceMemory) || ratio < 0.01 || ratio > 50 {
			return nil, fmt.Errorf("annotation %s: %.40s is %v; give cpu or memory a ratio from 0.01 to 50",
				AnnotationAmplificationRatio, name, ratio)
		}
	}
	return *ratios, nil
}

// ReadRawAllocatable reads AnnotationRawAllocatable.
func ReadRawAllocatable(annotations map[string]string) (corev1.ResourceList, error) {
	raw, err := annotation.Decode[corev1.ResourceList](annotations, AnnotationRawAllocatable, `{"cpu":"96","memory":"380Gi"}`)
	return ptr.Deref(raw, nil), err
}

// KubeletAllocatable returns the cpu and memory that a node really has for pods, before any amplification.
// Usage is measured in these. Beside an error it returns the node's allocatable as it stands.
func KubeletAllocatable(node *corev1.Node) (Amount, error) {
	raw, err := ReadRawAllocatable(node.Annotations)
	allocatable, own := Native(node.Status.Allocatable), Native(raw)
	return Amount{MilliCPU: cmp.Or(own.MilliCPU, allocatable.MilliCPU), Memory: cmp.Or(own.Memory, allocatable.Memory)}, err
}
