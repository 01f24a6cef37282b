// Package v1alpha1 holds the analysis.koordinator.sh API: what workloads should request.
//
// +kubebuilder:object:generate=true
// +groupName=analysis.koordinator.sh
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "analysis.koordinator.sh", Version: "v1alpha1"}

// AddToScheme registers this API's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Recommendation{}, &RecommendationList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
