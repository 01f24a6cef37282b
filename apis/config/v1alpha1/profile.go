package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"headroom.dev/headroom/apis/extension"
)

// AnnotationSkipUpdateResources on a profile, with any value, leaves the cpu and memory of its pods as they are.
const AnnotationSkipUpdateResources = "config.koordinator.sh/skip-update-resources"

// ClusterColocationProfile changes the pods that it selects as they are created.
// Profiles that select the same pod apply in the order of their names.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="QoS",type=string,JSONPath=`.spec.qosClass`
// +kubebuilder:printcolumn:name="Priority",type=string,JSONPath=`.spec.priorityClassName`
// +kubebuilder:printcolumn:name="Scheduler",type=string,JSONPath=`.spec.schedulerName`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterColocationProfile struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ClusterColocationProfileSpec   `json:"spec,omitempty"`
	Status ClusterColocationProfileStatus `json:"status,omitempty"`
}

// ClusterColocationProfileList is a list of ClusterColocationProfile.
//
// +kubebuilder:object:root=true
type ClusterColocationProfileList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ClusterColocationProfile `json:"items"`
}

// ClusterColocationProfileSpec selects pods and lists the changes, in the order in which they are made.
type ClusterColocationProfileSpec struct {
	// Selects namespaces; all if absent or empty.
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
	// Selects pods by the labels that they arrive with; all if absent or empty.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// The percentage of selected pods to change, as 30 or "30%". All if absent.
	Probability *intstr.IntOrString `json:"probability,omitempty"`

	// Labels to set.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations to set.
	Annotations map[string]string `json:"annotations,omitempty"`
	// Copies the label of each key to the label that its value names.
	LabelKeysMapping map[string]string `json:"labelKeysMapping,omitempty"`
	// Copies the annotation of each key to the annotation that its value names.
	AnnotationKeysMapping map[string]string `json:"annotationKeysMapping,omitempty"`
	// Text to append to labels that the pod has.
	LabelSuffixes map[string]string `json:"labelSuffixes,omitempty"`
	// The scheduler to use.
	SchedulerName string `json:"schedulerName,omitempty"`
	// The label koordinator.sh/qosClass.
	// +kubebuilder:validation:Enum=LSE;LSR;LS;BE;SYSTEM
	QoSClass extension.QoSClass `json:"qosClass,omitempty"`
	// A PriorityClass, whose priority and preemption policy the pod takes.
	PriorityClassName string `json:"priorityClassName,omitempty"`
	// The label koordinator.sh/priority, which ranks the pods of one priority class.
	KoordinatorPriority *int32 `json:"koordinatorPriority,omitempty"`
	// A strategic merge patch of the pod.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +kubebuilder:validation:Schemaless
	Patch *runtime.RawExtension `json:"patch,omitempty"`

	// How long a pod waits for lent resources before it is replaced by an ordinary one. With 0, a pod
	// is also left as it is if no node has room when it is created. If absent, pods wait while any node lends.
	// +kubebuilder:validation:Minimum=0
	FallbackAfterSeconds *int32 `json:"fallbackAfterSeconds,omitempty"`
}

// ClusterColocationProfileStatus is empty.
type ClusterColocationProfileStatus struct{}
