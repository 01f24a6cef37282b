package extension

import (
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"headroom.dev/headroom/apis/internal/annotation"
	"headroom.dev/headroom/apis/strictjson"
)

const (
	// AnnotationNodeReservation keeps part of a node away from pods.
	AnnotationNodeReservation = "node.koordinator.sh/reservation"
	// AnnotationSystemQoSResource names the CPUs of SYSTEM pods.
	AnnotationSystemQoSResource = "node.koordinator.sh/system-qos-resource"
	// AnnotationCPUNormalizationRatio is the speed of a node's CPUs against the standard one.
	AnnotationCPUNormalizationRatio = "node.koordinator.sh/cpu-normalization-ratio"
	// AnnotationNetworkBandwidth is a node's bits per second. It beats totalNetworkBandwidth and its links' speed.
	AnnotationNetworkBandwidth = "node.koordinator.sh/network-bandwidth"
)

// The range of a CPU normalization ratio.
const (
	MinNormalizationRatio = 0.1
	MaxNormalizationRatio = 5.0
)

// NodeReservation is the value of AnnotationNodeReservation.
type NodeReservation struct {
	Resources corev1.ResourceList `json:"resources,omitempty"`
	// ReservedCPUs, if set, replaces the cpu in Resources.
	ReservedCPUs CPUSet `json:"reservedCPUs,omitzero"`
	// ApplyPolicy is Default or ReservedCPUsOnly.
	ApplyPolicy string `json:"applyPolicy,omitempty"`
}

// ReadNodeReservation reads AnnotationNodeReservation.
func ReadNodeReservation(annotations map[string]string) (*NodeReservation, error) {
	return annotation.Decode[NodeReservation](annotations, AnnotationNodeReservation,
		`{"resources":{"memory":"2Gi"},"reservedCPUs":"0-1"}`)
}

// Amount returns the reserved CPU and memory. A nil reservation is none.
func (r *NodeReservation) Amount() Amount {
	if r == nil {
		return Amount{}
	}
	amount := Native(r.Resources)
	if !r.ReservedCPUs.IsEmpty() {
		amount.MilliCPU = int64(r.ReservedCPUs.Size()) * 1000
	}
	return amount
}

// SystemQoSResource is the value of AnnotationSystemQoSResource.
type SystemQoSResource struct {
	CPUSet          CPUSet `json:"cpuset,omitzero"`
	CPUSetExclusive *bool  `json:"cpusetExclusive,omitempty"`
}

// Exclusive reports whether other pods must stay off these CPUs, which is the default.
func (r *SystemQoSResource) Exclusive() bool { return r.CPUSetExclusive == nil || *r.CPUSetExclusive }

// ReadSystemQoSResource reads AnnotationSystemQoSResource.
func ReadSystemQoSResource(annotations map[string]string) (*SystemQoSResource, error) {
	return annotation.Decode[SystemQoSResource](annotations, AnnotationSystemQoSResource,
		`{"cpuset":"0-1","cpusetExclusive":true}`)
}

// ReadCPUNormalizationRatio reads AnnotationCPUNormalizationRatio.
// The ratio is 1 when the annotation is absent, and also beside an error.
func ReadCPUNormalizationRatio(annotations map[string]string) (float64, error) {
	text, err := annotation.Text(annotations, AnnotationCPUNormalizationRatio)
	if text == "" {
		return 1, err
	}
	ratio, err := strconv.ParseFloat(text, 64)
	if inRange := ratio >= MinNormalizationRatio && ratio <= MaxNormalizationRatio; err != nil || !inRange {
		return 1, fmt.Errorf("annotation %s: %.20q is not a number from %v to %v; write one such as \"1.29\"",
			AnnotationCPUNormalizationRatio, text, MinNormalizationRatio, MaxNormalizationRatio)
	}
	return ratio, nil
}

// ReadNetworkBandwidth reads AnnotationNetworkBandwidth.
func ReadNetworkBandwidth(annotations map[string]string) (*resource.Quantity, error) {
	text, err := annotation.Text(annotations, AnnotationNetworkBandwidth)
	if text == "" {
		return nil, err
	}
	bandwidth, err := strictjson.ParseQuantity(text)
	if err != nil || bandwidth.Sign() < 0 {
		return nil, fmt.Errorf(`annotation %s: %.20q is not bits per second; write one such as "10G"`, AnnotationNetworkBandwidth, text)
	}
	return &bandwidth, nil
}
