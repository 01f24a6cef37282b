// Package v1alpha1 holds the scheduling.sigs.k8s.io API: elastic quotas and pod groups.
//
// +kubebuilder:object:generate=true
// +groupName=scheduling.sigs.k8s.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "scheduling.sigs.k8s.io", Version: "v1alpha1"}

// AddToScheme registers this API's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&ElasticQuota{}, &ElasticQuotaList{},
		&PodGroup{}, &PodGroupList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
