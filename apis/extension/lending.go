package extension

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/internal/annotation"
)

const (
	// AnnotationLending is the manager's account of what a node lends, and why.
	AnnotationLending = "headroom.dev/lending"
	// AnnotationOriginExtendedAllocatable is a node's batch resources before third parties take theirs.
	AnnotationOriginExtendedAllocatable = "node.koordinator.sh/originExtendedAllocatable"
	// AnnotationThirdPartyAllocations is what schedulers outside Kubernetes, such as YARN, have allocated on a node.
	AnnotationThirdPartyAllocations = "node.koordinator.sh/thirdPartyAllocations"
)

// LendingState says whether a node lends.
type LendingState string

const (
	LendingActive   LendingState = "Lending"
	LendingDegraded LendingState = "Degraded" // what it has to spare is unknown, so it lends nothing
	LendingDisabled LendingState = "Disabled" // colocation is off, and pods still use lent resources
)

// Lending is the value of AnnotationLending.
type Lending struct {
	State  LendingState `json:"state"`
	Reason string       `json:"reason,omitempty"`
	// Lendable is the batch and mid resources that the node can spare. Its allocatable is higher
	// while running pods request more, so whoever takes resources back must go by this.
	Lendable corev1.ResourceList `json:"lendable,omitempty"`
	// Evicting is the eviction policy for which the node takes no new batch work, whatever is lendable. Mid is not affected.
	Evicting EvictionPolicy `json:"evicting,omitempty"`
	// CPU, in millicores, and Memory, in bytes, are the terms of the batch formula.
	CPU    *LendingTerms `json:"cpu,omitempty"`
	Memory *LendingTerms `json:"memory,omitempty"`
	// Updated is when these figures were taken.
	Updated metav1.Time `json:"updated"`
}

// Schedulable returns what pods may be placed on: Lendable, less the batch resources while the node is evicting.
func (l *Lending) Schedulable() corev1.ResourceList {
	if l.Evicting == "" {
		return l.Lendable
	}
	list := l.Lendable.DeepCopy()
	delete(list, BatchCPU)
	delete(list, BatchMemory)
	return list
}

// LendingTerms is capacity and what is taken from it.
type LendingTerms struct {
	Policy   string `json:"policy"`
	Capacity int64  `json:"capacity"`
	Margin   int64  `json:"margin"`
	System   int64  `json:"system"`
	Pods     int64  `json:"pods"`
	// Cap is the most that may be left, where one is set. Ratio then multiplies normalized CPU.
	Cap   *int64  `json:"cap,omitempty"`
	Ratio float64 `json:"ratio,omitempty"`
	// ThirdParty is taken last, after the cap and normalization.
	ThirdParty int64 `json:"thirdParty,omitempty"`
}

// ReadLending reads AnnotationLending.
func ReadLending(annotations map[string]string) (*Lending, error) {
	return annotation.Decode[Lending](annotations, AnnotationLending, `{"state":"Lending","lendable":{"kubernetes.io/batch-cpu":"500"}}`)
}

// OriginExtendedAllocatable is the value of AnnotationOriginExtendedAllocatable.
type OriginExtendedAllocatable struct {
	Resources corev1.ResourceList `json:"resources,omitempty"`
}

// ReadOriginExtendedAllocatable reads AnnotationOriginExtendedAllocatable.
func ReadOriginExtendedAllocatable(annotations map[string]string) (*OriginExtendedAllocatable, error) {
	return annotation.Decode[OriginExtendedAllocatable](annotations, AnnotationOriginExtendedAllocatable,
		`{"resources":{"kubernetes.io/batch-cpu":"34k"}}`)
}

// ThirdPartyAllocations is the value of AnnotationThirdPartyAllocations.
type ThirdPartyAllocations struct {
	Allocations []ThirdPartyAllocation `json:"allocations,omitempty"`
}

// ThirdPartyAllocation is what one outside scheduler has allocated.
type ThirdPartyAllocation struct {
	Name      string              `json:"name"`
	Priority  PriorityClass       `json:"priority"`
	Resources corev1.ResourceList `json:"resources,omitempty"`
}

// ReadThirdPartyAllocations reads AnnotationThirdPartyAllocations.
func ReadThirdPartyAllocations(annotations map[string]string) (*ThirdPartyAllocations, error) {
	return annotation.Decode[ThirdPartyAllocations](annotations, AnnotationThirdPartyAllocations,
		`{"allocations":[{"name":"hadoop-yarn","priority":"koord-batch","resources":{"kubernetes.io/batch-cpu":"500"}}]}`)
}

// Batch adds up the batch resources allocated at batch priority. Nil has none.
func (a *ThirdPartyAllocations) Batch() (total Amount) {
	if a == nil {
		return total
	}
	for _, allocation := range a.Allocations {
		if ParsePriorityClass(string(allocation.Priority)) == PriorityBatch {
			total = total.Add(Batch(allocation.Resources))
		}
	}
	return total
}
