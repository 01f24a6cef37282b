package extension

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"headroom.dev/headroom/apis/internal/annotation"
)

const (
	// LabelEvictionEnabled is "true" on a pod that the koordlet may evict by priority, and "false" on one that it never may.
	LabelEvictionEnabled = "koordinator.sh/eviction-enabled"
	// AnnotationEvictionPriority orders the koordlet's victims before their priority does; the lowest goes first.
	AnnotationEvictionPriority = "koordinator.sh/eviction-priority"
	// AnnotationEvictionPolicy lists the only eviction policies that may take a pod.
	AnnotationEvictionPolicy = "koordinator.sh/eviction-policy"
)

// StoppedMessage is the termination message of a container that the koordlet stopped because it could not evict its pod.
const StoppedMessage = "The koordlet stopped this container to take lent resources back."

// EvictionPolicy names one of the koordlet's reasons to evict.
type EvictionPolicy string

const (
	EvictBEMemory          EvictionPolicy = "BEMemoryEvict"
	EvictBECPU             EvictionPolicy = "BECPUEvict"
	EvictBEDisk            EvictionPolicy = "BEDiskEvict"
	EvictBEPIDs            EvictionPolicy = "BEPIDEvict"
	EvictMemory            EvictionPolicy = "MemoryEvict"
	EvictCPU               EvictionPolicy = "CPUEvict"
	EvictMemoryAllocatable EvictionPolicy = "MemoryAllocatableEvict"
	EvictCPUAllocatable    EvictionPolicy = "CPUAllocatableEvict"
	EvictInterference      EvictionPolicy = "InterferenceEvict"
)

// EvictionPolicies lists them all.
func EvictionPolicies() []EvictionPolicy {
	return []EvictionPolicy{
		EvictBEMemory, EvictBECPU, EvictBEDisk, EvictBEPIDs,
		EvictMemory, EvictCPU, EvictMemoryAllocatable, EvictCPUAllocatable, EvictInterference,
	}
}

// EvictionSettings is what a pod says about its own eviction by the koordlet.
type EvictionSettings struct {
	OptedIn, OptedOut bool
	Priority          int32
	// Policies is nil if any may take the pod.
	Policies *[]EvictionPolicy
}

// Allows reports whether a policy may take the pod.
func (t EvictionSettings) Allows(policy EvictionPolicy) bool {
	named := func(p EvictionPolicy) bool { return strings.EqualFold(string(p), string(policy)) }
	return !t.OptedOut && (t.Policies == nil || slices.ContainsFunc(*t.Policies, named))
}

// ReadEvictionSettings reads a pod's eviction label and annotations. Beside an error it returns those that are valid.
func ReadEvictionSettings(labels, annotations map[string]string) (EvictionSettings, error) {
	policies, policiesErr := annotation.Decode[[]EvictionPolicy](annotations, AnnotationEvictionPolicy, `["BEMemoryEvict"]`)
	priority, priorityErr := readInt32(annotations, AnnotationEvictionPriority)
	return EvictionSettings{
		OptedIn:  strings.EqualFold(labels[LabelEvictionEnabled], "true"),
		OptedOut: strings.EqualFold(labels[LabelEvictionEnabled], "false"),
		Priority: priority,
		Policies: policies,
	}, errors.Join(policiesErr, priorityErr)
}

// readInt32 returns zero for an annotation that is absent or cannot be read.
func readInt32(annotations map[string]string, key string) (int32, error) {
	text, err := annotation.Text(annotations, key)
	if text == "" {
		return 0, err
	}
	value, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("annotation %s: %.20q is not a 32-bit whole number", key, text)
	}
	return int32(value), nil
}
