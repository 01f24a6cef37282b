// Package v1alpha1 holds the scheduling.koordinator.sh API.
//
// +kubebuilder:object:generate=true
// +groupName=scheduling.koordinator.sh
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "scheduling.koordinator.sh", Version: "v1alpha1"}

// AddToScheme registers this API's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&Device{}, &DeviceList{},
		&Reservation{}, &ReservationList{},
		&PodMigrationJob{}, &PodMigrationJobList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
