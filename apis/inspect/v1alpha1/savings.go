package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Other stands for the name and kind, and if need be the namespace, of workloads that are counted together because a
// node has too many. It is not a valid name of any object.
const Other = "(other)"

// SavingsQuery asks what a node has lent.
type SavingsQuery struct {
	// The answer covers the hour of the clock that this time is in, and all later ones.
	Since metav1.Time `json:"since"`
}

// Savings is what one node has lent, and what that cost its services. A node keeps 50 hours.
type Savings struct {
	// Where the node's record begins, whatever was asked for.
	Began metav1.Time `json:"began"`
	// The whole node's figures, oldest first.
	Hours []HourOfLending `json:"hours,omitempty"`
	// The same figures by workload, for all of those hours together.
	Workloads []WorkloadLending `json:"workloads,omitempty"`
	// The services that batch work delayed in those hours.
	Services []WorkloadDelay `json:"services,omitempty"`
	// False if the node cannot measure that delay.
	DelayMeasured bool `json:"delayMeasured,omitempty"`
}

// ResourceTime is an amount of CPU and memory, multiplied by the time for which it was held.
type ResourceTime struct {
	CoreSeconds float64 `json:"coreSeconds,omitempty"`
	ByteSeconds float64 `json:"byteSeconds,omitempty"`
}

// Add adds other to r.
func (r *ResourceTime) Add(other ResourceTime) {
	r.CoreSeconds += other.CoreSeconds
	r.ByteSeconds += other.ByteSeconds
}

// Times returns r multiplied by a factor.
func (r ResourceTime) Times(factor float64) ResourceTime {
	return ResourceTime{CoreSeconds: r.CoreSeconds * factor, ByteSeconds: r.ByteSeconds * factor}
}

// Lending is what some batch or mid pods have had.
type Lending struct {
	// Their requests of batch and mid resources, for as long as they ran.
	Lent ResourceTime `json:"lent,omitzero"`
	// Their CPU time, and their memory without page cache.
	Used ResourceTime `json:"used,omitzero"`
	// All that the evicted pods had used. It is counted at the time of the eviction.
	Evicted ResourceTime `json:"evicted,omitzero"`
	// How many pods started.
	Pods int64 `json:"pods,omitempty"`
	// How many were evicted.
	Evictions int64 `json:"evictions,omitempty"`
}

// Add adds other to l.
func (l *Lending) Add(other Lending) {
	l.Lent.Add(other.Lent)
	l.Used.Add(other.Used)
	l.Evicted.Add(other.Evicted)
	l.Pods += other.Pods
	l.Evictions += other.Evictions
}

// NodeLending is what a whole node has lent.
type NodeLending struct {
	Lending `json:",inline"`
	// Its allocatable batch resources, and the mid resources that pods requested.
	Offered ResourceTime `json:"offered,omitzero"`
	// The time for which the koordlet was not measuring. Pods that ran through it are counted all the same.
	UnmeasuredSeconds float64 `json:"unmeasuredSeconds,omitempty"`
	// How many pods went while the koordlet was down, and may have been evicted.
	UnknownPods int64 `json:"unknownPods,omitempty"`
}

// Add adds other to n.
func (n *NodeLending) Add(other NodeLending) {
	n.Lending.Add(other.Lending)
	n.Offered.Add(other.Offered)
	n.UnmeasuredSeconds += other.UnmeasuredSeconds
	n.UnknownPods += other.UnknownPods
}

// HourOfLending is what a node lent in one hour of the clock.
type HourOfLending struct {
	Start       metav1.Time `json:"start"`
	NodeLending `json:",inline"`
}

// WorkloadLending is what was lent to one workload.
type WorkloadLending struct {
	WorkloadName `json:",inline"`
	Lending      `json:",inline"`
}

// WorkloadDelay is the delay that batch work added to one service.
type WorkloadDelay struct {
	WorkloadName `json:",inline"`
	Delay        `json:",inline"`
}
