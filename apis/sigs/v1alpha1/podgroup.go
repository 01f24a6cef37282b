package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PodGroup is a gang: pods that are bound together or not at all. They name it in the label pod-group.scheduling.sigs.k8s.io.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=pg
// +kubebuilder:metadata:annotations="api-approved.kubernetes.io=unapproved, kept for compatibility with Koordinator"
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Min",type=integer,JSONPath=`.spec.minMember`
// +kubebuilder:printcolumn:name="Scheduled",type=integer,JSONPath=`.status.scheduled`
// +kubebuilder:printcolumn:name="Running",type=integer,JSONPath=`.status.running`
// +kubebuilder:printcolumn:name="Succeeded",type=integer,JSONPath=`.status.succeeded`
// +kubebuilder:printcolumn:name="Failed",type=integer,JSONPath=`.status.failed`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type PodGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   PodGroupSpec   `json:"spec,omitempty"`
	Status PodGroupStatus `json:"status,omitempty"`
}

// PodGroupList is a list of PodGroups.
//
// +kubebuilder:object:root=true
type PodGroupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []PodGroup `json:"items"`
}

// PodGroupSpec says when a gang may start.
type PodGroupSpec struct {
	// How many pods must have a place before any is bound.
	// +kubebuilder:validation:Minimum=0
	MinMember int32 `json:"minMember,omitempty"`
	// What the nodes must have free, in all, before the gang is tried.
	MinResources corev1.ResourceList `json:"minResources,omitempty"`
	// How long pods keep their places while they wait for the rest. 0 is the scheduler's default.
	// +kubebuilder:validation:Minimum=0
	ScheduleTimeoutSeconds *int32 `json:"scheduleTimeoutSeconds,omitempty"`
}

// PodGroupPhase is how far a gang has come.
type PodGroupPhase string

// The phases, in order.
const (
	PodGroupPending       PodGroupPhase = "Pending"       // fewer than minMember pods exist
	PodGroupPreScheduling PodGroupPhase = "PreScheduling" // none has a place
	PodGroupScheduling    PodGroupPhase = "Scheduling"    // some have
	PodGroupScheduled     PodGroupPhase = "Scheduled"
	PodGroupRunning       PodGroupPhase = "Running"
	PodGroupFailed        PodGroupPhase = "Failed"
	PodGroupFinished      PodGroupPhase = "Finished"
)

// PodGroupStatus is written by the scheduler.
type PodGroupStatus struct {
	Phase PodGroupPhase `json:"phase,omitempty"`
	// The workload of the oldest pod, as namespace/name.
	OccupiedBy string `json:"occupiedBy,omitempty"`
	// Pods that have been bound, finished ones too.
	Scheduled int32 `json:"scheduled,omitempty"`
	Running   int32 `json:"running,omitempty"`
	Succeeded int32 `json:"succeeded,omitempty"`
	Failed    int32 `json:"failed,omitempty"`
	// When there were first enough pods.
	ScheduleStartTime *metav1.Time `json:"scheduleStartTime,omitempty"`
}
