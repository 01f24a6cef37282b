// Package v1alpha1 holds the slo.koordinator.sh API: what each node reports, and what it is told to enforce.
//
// +kubebuilder:object:generate=true
// +groupName=slo.koordinator.sh
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "slo.koordinator.sh", Version: "v1alpha1"}

// AddToScheme registers this API's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&NodeMetric{}, &NodeMetricList{},
		&NodeSLO{}, &NodeSLOList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
