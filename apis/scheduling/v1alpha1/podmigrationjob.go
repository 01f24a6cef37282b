package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// PodMigrationJob moves one pod off its node. A policy of the descheduler or a user makes it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=pmj
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.reason`
// +kubebuilder:printcolumn:name="Namespace",type=string,JSONPath=`.spec.podRef.namespace`
// +kubebuilder:printcolumn:name="Pod",type=string,JSONPath=`.spec.podRef.name`
// +kubebuilder:printcolumn:name="From",type=string,JSONPath=`.status.source.nodeName`
// +kubebuilder:printcolumn:name="To",type=string,JSONPath=`.status.nodeName`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="New-Pod",type=string,priority=1,JSONPath=`.status.podRef.name`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.message`
type PodMigrationJob struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   PodMigrationJobSpec   `json:"spec"`
	Status PodMigrationJobStatus `json:"status,omitempty"`
}

// PodMigrationJobList is a list of PodMigrationJobs.
//
// +kubebuilder:object:root=true
type PodMigrationJobList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []PodMigrationJob `json:"items"`
}

// PodMigrationJobSpec says which pod moves, and how.
//
// +kubebuilder:validation:XValidation:rule="self.podRef == oldSelf.podRef",message="podRef cannot change; make a new job"
type PodMigrationJobSpec struct {
	// The pod's namespace and name. With a uid, no other pod of that name will do.
	PodRef corev1.ObjectReference `json:"podRef"`
	// The descheduler's defaultJobMode if unset. It is read once, when the job is first seen.
	Mode MigrationMode `json:"mode,omitempty"`
	// The job fails this long after its creation, paused or not: 30m if unset or zero. It counts anew from the eviction.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$') && duration(self) <= duration('8760h')",message="write a duration of at most a year, such as 5m or 1h30m"
	TTL *metav1.Duration `json:"ttl,omitempty"`
	// A paused job takes no further step, and keeps its reservation.
	Paused bool `json:"paused,omitempty"`
	// The only node on which room is reserved. Any but the pod's own if unset. EvictDirectly cannot steer a pod.
	TargetNode string `json:"targetNode,omitempty"`
	// Passed to the Eviction API.
	DeleteOptions      *metav1.DeleteOptions `json:"deleteOptions,omitempty"`
	ReservationOptions *ReservationOptions   `json:"reservationOptions,omitempty"`
}

// MigrationMode says whether room is reserved before a pod is evicted.
//
// +kubebuilder:validation:Enum=ReservationFirst;EvictDirectly
type MigrationMode string

// The modes.
const (
	ReservationFirst MigrationMode = "ReservationFirst"
	EvictDirectly    MigrationMode = "EvictDirectly"
)

// ReservationOptions replace the Reservation that a job would derive from its pod.
type ReservationOptions struct {
	// A Reservation that exists already. The job leaves it in place.
	ReservationRef *corev1.ObjectReference `json:"reservationRef,omitempty"`
	// The metadata and spec of the Reservation to make. What it leaves out comes from the pod.
	// +kubebuilder:pruning:PreserveUnknownFields
	Template *runtime.RawExtension `json:"template,omitempty"`
	// Not supported: a job that has it fails.
	PreemptionOptions *PreemptionOptions `json:"preemptionOptions,omitempty"`
}

// PreemptionOptions has no fields.
type PreemptionOptions struct{}

// MigrationPhase is how far a job has come.
type MigrationPhase string

// The phases. A user aborts a job by writing MigrationAborted to its status.
const (
	MigrationPending   MigrationPhase = "Pending"
	MigrationRunning   MigrationPhase = "Running"
	MigrationSucceeded MigrationPhase = "Succeeded"
	MigrationFailed    MigrationPhase = "Failed"
	MigrationAborted   MigrationPhase = "Aborted"
)

// Finished reports whether a job in this phase takes no more steps.
func (p MigrationPhase) Finished() bool {
	return p == MigrationSucceeded || p == MigrationFailed || p == MigrationAborted
}

// PodMigrationJobStatus holds all that the descheduler needs to resume a job.
type PodMigrationJobStatus struct {
	// Pending until arbitration lets the job start. Write Aborted to stop it.
	// +kubebuilder:validation:Enum=Pending;Running;Succeeded;Failed;Aborted
	Phase MigrationPhase `json:"phase,omitempty"`
	// The type of the latest condition, and Complete after success.
	Status     string               `json:"status,omitempty"`
	Reason     string               `json:"reason,omitempty"`
	Message    string               `json:"message,omitempty"`
	Conditions []MigrationCondition `json:"conditions,omitempty"`
	// Where room was reserved.
	NodeName string `json:"nodeName,omitempty"`
	// The pod that took the reservation.
	PodRef *corev1.ObjectReference `json:"podRef,omitempty"`
	// The pod as it was when the job was first seen.
	Source *MigrationSource `json:"source,omitempty"`
}

// MigrationSource is what must be known of a pod after it has gone.
type MigrationSource struct {
	UID      types.UID     `json:"uid"`
	NodeName string        `json:"nodeName,omitempty"`
	Mode     MigrationMode `json:"mode"`

	WorkloadKind string `json:"workloadKind"`
	WorkloadName string `json:"workloadName"`
	Replicas     int32  `json:"replicas"`
	// Its measured use, which its replacement is expected to reach.
	MilliCPU    int64 `json:"milliCPU,omitempty"`
	MemoryBytes int64 `json:"memoryBytes,omitempty"`
}

// MigrationStep is the type of a job's condition.
type MigrationStep string

// The steps, in order. EvictDirectly has only StepArbitration and StepEviction.
const (
	StepArbitration          MigrationStep = "Arbitration"
	StepReservationCreated   MigrationStep = "ReservationCreated"
	StepReservationScheduled MigrationStep = "ReservationScheduled"
	StepEviction             MigrationStep = "Eviction"
	StepReservationBound     MigrationStep = "ReservationBound"
	StepBoundPodReady        MigrationStep = "BoundPodReady"
	StepPodBoundReservation  MigrationStep = "PodBoundReservation"
	// StepPodScheduled takes the place of the last four for a pod that had no node.
	StepPodScheduled MigrationStep = "PodScheduled"
)

// Why a job fails.
const (
	ReasonTimeout             = "Timeout"
	ReasonInvalidJob          = "InvalidJob"
	ReasonInvalidPodRef       = "InvalidPodRef"
	ReasonMissingPod          = "MissingPod"
	ReasonForbiddenMigratePod = "ForbiddenMigratePod"
	ReasonMissingReservation  = "MissingReservation"
	ReasonReservationLapsed   = "ReservationExpired"
	ReasonUnschedulable       = "Unschedulable"
	ReasonReplacedElsewhere   = "ReplacedElsewhere"
)

// The reasons of StepEviction. The last two mean that the API server accepted it.
const (
	ReasonReadyToEvict            = "ReadyToEvict"
	ReasonWaitForDisruptionBudget = "WaitForDisruptionBudget"
	ReasonFailedEvict             = "FailedEvict"
	ReasonEvicting                = "Evicting"
	ReasonEvictComplete           = "EvictComplete"
)

// MigrationCondition says whether a step is done, or what it waits for.
type MigrationCondition struct {
	Type               MigrationStep          `json:"type"`
	Status             corev1.ConditionStatus `json:"status"`
	Reason             string                 `json:"reason,omitempty"`
	Message            string                 `json:"message,omitempty"`
	LastProbeTime      metav1.Time            `json:"lastProbeTime,omitempty,omitzero"`
	LastTransitionTime metav1.Time            `json:"lastTransitionTime,omitempty,omitzero"`
}

// Condition returns a step's condition, or the zero value.
func (s *PodMigrationJobStatus) Condition(step MigrationStep) MigrationCondition {
	for _, condition := range s.Conditions {
		if condition.Type == step {
			return condition
		}
	}
	return MigrationCondition{}
}

// Done reports whether a step's condition is true.
func (s *PodMigrationJobStatus) Done(step MigrationStep) bool {
	return s.Condition(step).Status == corev1.ConditionTrue
}

// Evicted reports whether the job's pod is going or gone by its doing.
func (s *PodMigrationJobStatus) Evicted() bool {
	reason := s.Condition(StepEviction).Reason
	return reason == ReasonEvicting || reason == ReasonEvictComplete
}
