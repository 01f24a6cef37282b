package extension

import (
	"errors"
	"fmt"
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// What a pod tells the descheduler.
const (
	// AnnotationEvictionCost orders the pods to move, lowest first. The highest 32-bit value means never.
	AnnotationEvictionCost = "scheduling.koordinator.sh/eviction-cost"
	// AnnotationPreferNoEviction, with any value but "false", opts a pod out.
	AnnotationPreferNoEviction = "descheduler.alpha.kubernetes.io/prefer-no-eviction"
	// AnnotationEvict, with any value but "false", lets a pod move that would be protected.
	AnnotationEvict = "descheduler.alpha.kubernetes.io/evict"
	// LabelEvictPolicy, on a pod or a PodMigrationJob, asks for another way out than the Eviction API.
	LabelEvictPolicy = "koordinator.sh/evict-policy"
)

// What the descheduler writes on the PodMigrationJobs that its policies make.
const (
	AnnotationEvictTrigger = "koordinator.sh/evict-trigger"
	AnnotationEvictReason  = "koordinator.sh/evict-reason"
)

// MigrationSettings is what a pod says about being moved by the descheduler.
type MigrationSettings struct {
	OptedIn, OptedOut          bool
	EvictionCost, DeletionCost int32
}

// ReadMigrationSettings reads a pod's descheduling annotations and LabelEvictPolicy.
func ReadMigrationSettings(labels, annotations map[string]string) (MigrationSettings, error) {
	set := func(key string) bool {
		text, present := annotations[key]
		return present && !strings.EqualFold(strings.TrimSpace(text), "false")
	}
	eviction, evictionErr := readInt32(annotations, AnnotationEvictionCost)
	deletion, deletionErr := readInt32(annotations, corev1.PodDeletionCost)
	return MigrationSettings{
		OptedIn: set(AnnotationEvict), OptedOut: set(AnnotationPreferNoEviction) || eviction == math.MaxInt32,
		EvictionCost: eviction, DeletionCost: deletion,
	}, errors.Join(evictionErr, deletionErr, CheckEvictPolicy(labels))
}

// CheckEvictPolicy reports a LabelEvictPolicy that asks for anything but the Eviction API.
func CheckEvictPolicy(labels map[string]string) error {
	if policy := labels[LabelEvictPolicy]; policy != "" && !strings.EqualFold(policy, "Eviction") {
		return fmt.Errorf("label %s: %q is not supported; write Eviction or remove it", LabelEvictPolicy, policy)
	}
	return nil
}
