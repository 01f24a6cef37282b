package v1alpha1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// MaxReceiptPods is the most pods that a Receipt lists.
const MaxReceiptPods = 20

// WorkloadName names a pod's controller, such as a Deployment, or a pod that has none.
type WorkloadName struct {
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// Receipt is the delay that batch work added to one workload's pods on one node, over the last 2 days.
type Receipt struct {
	Workload WorkloadName `json:"workload"`
	// How the node measures delay, as its BatchDelay condition says.
	Method string `json:"method,omitempty"`
	// The workload's pods together.
	Total PodReceipt `json:"total"`
	// The 20 pods with the most delay, those that have gone included. Their hours are left out.
	Pods []PodReceipt `json:"pods,omitempty"`
	// The pod that was asked about.
	Pod *PodReceipt `json:"pod,omitempty"`
	// That pod's budget. Absent if it has gone, or the pressure controller is off.
	Budget *DelayBudget `json:"budget,omitempty"`
}

// PodReceipt is the delay of one pod, or of several. Pods that have had the same name count as one.
type PodReceipt struct {
	Name string `json:"name,omitempty"`
	// True if it is no longer on the node.
	Gone bool `json:"gone,omitempty"`
	// When it was first and last measured.
	FirstSeen metav1.Time `json:"firstSeen"`
	LastSeen  metav1.Time `json:"lastSeen"`
	// The sum of its hours.
	Delay Delay `json:"delay"`
	// The hours in which it had any delay, oldest first.
	Hours []HourOfDelay `json:"hours,omitempty"`
}

// HourOfDelay is the delay in one hour of the clock.
type HourOfDelay struct {
	Start metav1.Time `json:"start"`
	Delay `json:",inline"`
}

// Delay is time that a service's threads waited because of batch work, by what they waited for.
type Delay struct {
	CPUSeconds    float64 `json:"cpuSeconds,omitempty"`
	MemorySeconds float64 `json:"memorySeconds,omitempty"`
	IOSeconds     float64 `json:"ioSeconds,omitempty"`
	// The time for which some delay was over the service's budget.
	OverBudgetSeconds float64 `json:"overBudgetSeconds,omitempty"`
}

// Add adds other to d.
func (d *Delay) Add(other Delay) {
	d.CPUSeconds += other.CPUSeconds
	d.MemorySeconds += other.MemorySeconds
	d.IOSeconds += other.IOSeconds
	d.OverBudgetSeconds += other.OverBudgetSeconds
}

// Seconds is the delay on all resources.
func (d Delay) Seconds() float64 { return d.CPUSeconds + d.MemorySeconds + d.IOSeconds }

// DelayBudget is the percentage of a service's time that batch work may make it wait for each resource.
type DelayBudget struct {
	CPUPercent    float64 `json:"cpuPercent"`
	MemoryPercent float64 `json:"memoryPercent"`
	IOPercent     float64 `json:"ioPercent"`
}

// Merge adds other's delay and hours to r, and widens r's times to cover other's.
func (r *PodReceipt) Merge(other PodReceipt) {
	if r.FirstSeen.IsZero() || other.FirstSeen.Before(&r.FirstSeen) {
		r.FirstSeen = other.FirstSeen
	}
	if r.LastSeen.Before(&other.LastSeen) {
		r.LastSeen = other.LastSeen
	}
	r.Delay.Add(other.Delay)
	for _, hour := range other.Hours {
		i, found := slices.BinarySearchFunc(r.Hours, hour, func(a, b HourOfDelay) int { return a.Start.Compare(b.Start.Time) })
		if found {
			r.Hours[i].Add(hour.Delay)
		} else {
			r.Hours = slices.Insert(r.Hours, i, hour)
		}
	}
}
