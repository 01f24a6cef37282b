// Package v1alpha1 holds the quota.koordinator.sh API: profiles that give a set of nodes a quota tree of its own.
//
// +kubebuilder:object:generate=true
// +groupName=quota.koordinator.sh
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "quota.koordinator.sh", Version: "v1alpha1"}

// AddToScheme registers this API's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&ElasticQuotaProfile{}, &ElasticQuotaProfileList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
