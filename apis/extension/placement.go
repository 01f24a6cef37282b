package extension

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/internal/annotation"
)

// What a pod asks of its CPUs and NUMA nodes.
const (
	AnnotationResourceSpec     = "scheduling.koordinator.sh/resource-spec"
	AnnotationNUMATopologySpec = "scheduling.koordinator.sh/numa-topology-spec"
)

// What a node asks of its pods.
const (
	LabelCPUBindPolicy        = "node.koordinator.sh/cpu-bind-policy"
	LabelNUMATopologyPolicy   = "node.koordinator.sh/numa-topology-policy"
	LabelNUMAAllocateStrategy = "node.koordinator.sh/numa-allocate-strategy"
)

// CPUBindPolicy says how a pod's own CPUs lie on physical cores.
type CPUBindPolicy string

const (
	BindDefault          CPUBindPolicy = ""
	BindFullPCPUs        CPUBindPolicy = "FullPCPUs"        // whole cores
	BindSpreadByPCPUs    CPUBindPolicy = "SpreadByPCPUs"    // one thread of each core
	BindConstrainedBurst CPUBindPolicy = "ConstrainedBurst" // no CPUs of its own
)

// CPUExclusivePolicy says what a pod would rather not share with pods of the same policy.
type CPUExclusivePolicy string

const (
	ExclusiveNone     CPUExclusivePolicy = ""
	ExclusivePCPU     CPUExclusivePolicy = "PCPULevel"
	ExclusiveNUMANode CPUExclusivePolicy = "NUMANodeLevel"
)

// NUMAPolicy says how closely a pod's CPUs, memory and devices must lie together.
type NUMAPolicy string

const (
	NUMANone       NUMAPolicy = ""
	NUMABestEffort NUMAPolicy = "BestEffort"
	NUMARestricted NUMAPolicy = "Restricted"
	NUMASingleNode NUMAPolicy = "SingleNUMANode"
)

// NUMAExclusivePolicy says whether SingleNUMANodeExclusive is a preference or a requirement.
type NUMAExclusivePolicy string

const (
	Preferred NUMAExclusivePolicy = "Preferred"
	Required  NUMAExclusivePolicy = "Required"
)

// AllocateStrategy says whether to fill the emptiest or the fullest first.
type AllocateStrategy string

const (
	LeastAllocated AllocateStrategy = "LeastAllocated"
	MostAllocated  AllocateStrategy = "MostAllocated"
)

// enumName is one way to write a value.
type enumName[T ~string] struct {
	text  string
	value T
}

// canonical replaces *value with the one that it names, in any letter case. Blank stays blank.
func canonical[T ~string](where string, value *T, names ...enumName[T]) error {
	text := strings.TrimSpace(string(*value))
	*value = ""
	if text == "" {
		return nil
	}
	var known []string
	for _, s := range names {
		if strings.EqualFold(text, s.text) {
			*value = s.value
			return nil
		}
		known = append(known, s.text)
	}
	return fmt.Errorf("%s: %.40q is not one of %s", where, text, strings.Join(known, ", "))
}

// as names a value by itself.
func as[T ~string](value T) enumName[T] { return enumName[T]{string(value), value} }

// ParseCPUBindPolicy reads a policy, or its alias SameCore or Spread. where starts the error.
func ParseCPUBindPolicy(where string, policy CPUBindPolicy) (CPUBindPolicy, error) {
	err := canonicalBindPolicy(where, &policy)
	return policy, err
}

func canonicalBindPolicy(where string, policy *CPUBindPolicy) error {
	type alias = enumName[CPUBindPolicy]
	return canonical(where, policy, alias{"Default", BindDefault}, as(BindFullPCPUs), alias{"SameCore", BindFullPCPUs},
		as(BindSpreadByPCPUs), alias{"Spread", BindSpreadByPCPUs}, as(BindConstrainedBurst))
}

func canonicalNUMAPolicy(where string, policy *NUMAPolicy) error {
	return canonical(where, policy, enumName[NUMAPolicy]{"None", NUMANone}, as(NUMABestEffort), as(NUMARestricted), as(NUMASingleNode))
}

// ResourceSpec is the value of AnnotationResourceSpec.
type ResourceSpec struct {
	PreferredCPUBindPolicy      CPUBindPolicy      `json:"preferredCPUBindPolicy,omitempty"`
	RequiredCPUBindPolicy       CPUBindPolicy      `json:"requiredCPUBindPolicy,omitempty"`
	PreferredCPUExclusivePolicy CPUExclusivePolicy `json:"preferredCPUExclusivePolicy,omitempty"`
}

// ReadResourceSpec reads AnnotationResourceSpec.
func ReadResourceSpec(annotations map[string]string) (spec ResourceSpec, err error) {
	const where = "annotation " + AnnotationResourceSpec + ": "
	if err := cmp.Or(
		annotation.DecodeStrictInto(annotations, AnnotationResourceSpec, `{"preferredCPUBindPolicy":"FullPCPUs"}`, &spec),
		canonicalBindPolicy(where+"preferredCPUBindPolicy", &spec.PreferredCPUBindPolicy),
		canonicalBindPolicy(where+"requiredCPUBindPolicy", &spec.RequiredCPUBindPolicy),
	); err != nil {
		return ResourceSpec{}, err
	}
	err = canonical(where+"preferredCPUExclusivePolicy", &spec.PreferredCPUExclusivePolicy,
		enumName[CPUExclusivePolicy]{"None", ExclusiveNone}, as(ExclusivePCPU), as(ExclusiveNUMANode))
	return spec, err
}

// NUMATopologySpec is the value of AnnotationNUMATopologySpec.
type NUMATopologySpec struct {
	NUMATopologyPolicy NUMAPolicy `json:"numaTopologyPolicy,omitempty"`
	// SingleNUMANodeExclusive keeps pods on one NUMA node apart from pods on several.
	// It is Required by default when the pod names a policy.
	SingleNUMANodeExclusive NUMAExclusivePolicy `json:"singleNUMANodeExclusive,omitempty"`
}

// ReadNUMATopologySpec reads AnnotationNUMATopologySpec.
func ReadNUMATopologySpec(annotations map[string]string) (spec NUMATopologySpec, err error) {
	const where = "annotation " + AnnotationNUMATopologySpec + ": "
	if err := cmp.Or(
		annotation.DecodeStrictInto(annotations, AnnotationNUMATopologySpec, `{"numaTopologyPolicy":"SingleNUMANode"}`, &spec),
		canonicalNUMAPolicy(where+"numaTopologyPolicy", &spec.NUMATopologyPolicy),
	); err != nil {
		return NUMATopologySpec{}, err
	}
	if spec.SingleNUMANodeExclusive == "" && spec.NUMATopologyPolicy != NUMANone {
		spec.SingleNUMANodeExclusive = Required
	}
	err = canonical(where+"singleNUMANodeExclusive", &spec.SingleNUMANodeExclusive, as(Preferred), as(Required))
	return spec, err
}

// ReadNodeCPUBindPolicy reads LabelCPUBindPolicy as the policy that the node requires, if any.
func ReadNodeCPUBindPolicy(labels map[string]string) (CPUBindPolicy, error) {
	type alias = enumName[CPUBindPolicy]
	policy := CPUBindPolicy(labels[LabelCPUBindPolicy])
	err := canonical("label "+LabelCPUBindPolicy, &policy, alias{"None", BindDefault},
		alias{"FullPCPUsOnly", BindFullPCPUs}, as(BindSpreadByPCPUs))
	return policy, err
}

// ReadNodeNUMAPolicy reads LabelNUMATopologyPolicy.
func ReadNodeNUMAPolicy(labels map[string]string) (NUMAPolicy, error) {
	policy := NUMAPolicy(labels[LabelNUMATopologyPolicy])
	err := canonicalNUMAPolicy("label "+LabelNUMATopologyPolicy, &policy)
	return policy, err
}

// ReadNUMAAllocateStrategy reads LabelNUMAAllocateStrategy. DistributeEvenly is LeastAllocated.
func ReadNUMAAllocateStrategy(labels map[string]string) (AllocateStrategy, error) {
	strategy := AllocateStrategy(labels[LabelNUMAAllocateStrategy])
	err := canonical("label "+LabelNUMAAllocateStrategy, &strategy,
		as(LeastAllocated), as(MostAllocated), enumName[AllocateStrategy]{"DistributeEvenly", LeastAllocated})
	return strategy, err
}

// PodQuantity returns what a pod's containers request of one resource, as a whole number.
func PodQuantity(pod *corev1.Pod, name corev1.ResourceName) int64 {
	return PodTotal(pod, func(c *corev1.Container) Amount { return Amount{Memory: scaled(c.Resources.Requests[name], 0)} }).Memory
}
