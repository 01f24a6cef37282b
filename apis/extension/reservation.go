package extension

import (
	"encoding/json"
	"fmt"
	"strconv"

	"k8s.io/utils/ptr"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/internal/annotation"
)

// On a pod.
const (
	// AnnotationReservationAllocated names the Reservation that the scheduler gave a pod. Its author may not write it.
	AnnotationReservationAllocated = "scheduling.koordinator.sh/reservation-allocated"
	// AnnotationReservationAffinity makes a pod wait for a Reservation, and narrows which.
	AnnotationReservationAffinity = "scheduling.koordinator.sh/reservation-affinity"
	// LabelReservationIgnored, set to "true", keeps a pod from taking any Reservation.
	LabelReservationIgnored = "scheduling.koordinator.sh/reservation-ignored"
)

// On a Reservation.
const (
	// LabelReservationOrder is a whole number. Of the Reservations that a pod could take, the lowest goes first.
	LabelReservationOrder = "scheduling.koordinator.sh/reservation-order"
	// AnnotationReservationRestrictedOptions narrows the Restricted policy to some resources.
	AnnotationReservationRestrictedOptions = "scheduling.koordinator.sh/reservation-restricted-options"
)

// ReservationAllocated is the value of AnnotationReservationAllocated.
type ReservationAllocated struct {
	Name string    `json:"name"`
	UID  types.UID `json:"uid"`
}

func (r ReservationAllocated) String() string {
	text, _ := json.Marshal(r) // strings, which cannot fail
	return string(text)
}

// ReadReservationAllocated returns the Reservation that a bound pod was given, or the zero value.
// Only a binding gives one, so what a pending pod carries counts for nothing.
func ReadReservationAllocated(pod *corev1.Pod) (ReservationAllocated, error) {
	if pod.Spec.NodeName == "" || pod.Annotations[AnnotationReservationAllocated] == "" {
		return ReservationAllocated{}, nil
	}
	given, err := annotation.Decode[ReservationAllocated](pod.Annotations, AnnotationReservationAllocated, `{"name":"r","uid":"u"}`)
	return ptr.Deref(given, ReservationAllocated{}), err
}

// ReservationAffinity is the value of AnnotationReservationAffinity. Its selectors see a
// Reservation's labels laid over its node's.
type ReservationAffinity struct {
	Name     string            `json:"name,omitempty"`
	Selector map[string]string `json:"reservationSelector,omitempty"`
	Required *struct {
		Terms []corev1.NodeSelectorTerm `json:"reservationSelectorTerms"`
	} `json:"requiredDuringSchedulingIgnoredDuringExecution,omitempty"`
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
}

// ReadReservationAffinity reads AnnotationReservationAffinity.
func ReadReservationAffinity(annotations map[string]string) (*ReservationAffinity, error) {
	return annotation.DecodeStrict[ReservationAffinity](annotations, AnnotationReservationAffinity, `{"reservationSelector":{"app":"web"}}`)
}

// ReservationIgnored reads LabelReservationIgnored.
func ReservationIgnored(labels map[string]string) bool {
	ignored, _ := strconv.ParseBool(labels[LabelReservationIgnored])
	return ignored
}

// ReadReservationOrder reads LabelReservationOrder. Zero is no order, which goes last.
func ReadReservationOrder(labels map[string]string) (int64, error) {
	text := labels[LabelReservationOrder]
	if text == "" {
		return 0, nil
	}
	order, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("label %s: %q is not a whole number", LabelReservationOrder, text)
	}
	return order, nil
}

// ReadRestrictedResources reads AnnotationReservationRestrictedOptions. None means all that are reserved.
func ReadRestrictedResources(annotations map[string]string) ([]corev1.ResourceName, error) {
	var options struct {
		Resources []corev1.ResourceName `json:"resources"`
	}
	err := annotation.DecodeStrictInto(annotations, AnnotationReservationRestrictedOptions, `{"resources":["cpu"]}`, &options)
	return options.Resources, err
}
