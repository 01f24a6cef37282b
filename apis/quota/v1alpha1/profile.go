package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ElasticQuotaProfile keeps a root ElasticQuota as large as the nodes that it selects. The pods of that tree run only on them.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=eqp
// +kubebuilder:printcolumn:name="Quota",type=string,JSONPath=`.spec.quotaName`
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.nodes`
// +kubebuilder:printcolumn:name="CPU",type=string,JSONPath=`.status.total.cpu`
// +kubebuilder:printcolumn:name="Memory",type=string,JSONPath=`.status.total.memory`
// +kubebuilder:printcolumn:name="Fault",type=string,JSONPath=`.status.fault`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ElasticQuotaProfile struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ElasticQuotaProfileSpec   `json:"spec,omitempty"`
	Status ElasticQuotaProfileStatus `json:"status,omitempty"`
}

// ElasticQuotaProfileList is a list of ElasticQuotaProfiles.
//
// +kubebuilder:object:root=true
type ElasticQuotaProfileList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ElasticQuotaProfile `json:"items"`
}

// ElasticQuotaProfileSpec describes a tree's root.
type ElasticQuotaProfileSpec struct {
	// The root quota, which is made in the profile's namespace.
	QuotaName string `json:"quotaName"`
	// More labels for it.
	QuotaLabels map[string]string `json:"quotaLabels,omitempty"`
	// The part of the nodes' allocatable that the tree may use: above 0 and at most 1, such as "0.9".
	ResourceRatio *string               `json:"resourceRatio,omitempty"`
	NodeSelector  *metav1.LabelSelector `json:"nodeSelector"`
}

// ElasticQuotaProfileStatus is written by the manager.
type ElasticQuotaProfileStatus struct {
	// How many nodes are selected.
	// +optional
	Nodes int32 `json:"nodes"`
	// The root quota's min.
	Total corev1.ResourceList `json:"total,omitempty"`
	// Why the root quota is not being kept up to date.
	Fault string `json:"fault,omitempty"`
}
