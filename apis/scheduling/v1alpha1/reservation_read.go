package v1alpha1

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"headroom.dev/headroom/apis/strictjson"
)

// DefaultReservationTTL is for a Reservation that states no end.
const DefaultReservationTTL = 24 * time.Hour

// PodTemplate decodes the template, with the pinned node in its nodeName, wherever that was given. The API server
// does not check a template, so it is kept undecoded: a wrong one must not spoil a list of Reservations.
func (s *ReservationSpec) PodTemplate() (*corev1.PodTemplateSpec, error) {
	if s.Template == nil {
		return nil, errors.New("spec.template: it is missing; give a pod template with the requests to reserve")
	}
	template := &corev1.PodTemplateSpec{}
	if errs := (strictjson.Options{}).Decode(s.Template.Raw, nil, template); len(errs) > 0 {
		return nil, fmt.Errorf("spec.template: %w", errs[0])
	}
	own := template.Spec.NodeName
	template.Spec.NodeName = cmp.Or(own, s.NodeName)
	if s.NodeName != "" && template.Spec.NodeName != s.NodeName {
		return nil, fmt.Errorf("spec.nodeName is %s and spec.template.spec.nodeName is %s; remove one", s.NodeName, own)
	}
	return template, nil
}

// SetPodTemplate is the inverse of PodTemplate.
func (s *ReservationSpec) SetPodTemplate(template *corev1.PodTemplateSpec) {
	raw, _ := json.Marshal(template) // plain structs, which cannot fail
	s.Template = &runtime.RawExtension{Raw: raw}
}

// AllOwners returns the owners from both fields that can list them.
func (s *ReservationSpec) AllOwners() []ReservationOwner {
	if s.ResourceOwners == nil {
		return s.Owners
	}
	return append(slices.Clone(s.Owners), *s.ResourceOwners)
}

// Once reports whether the first owner ends the Reservation.
func (s *ReservationSpec) Once() bool { return s.AllocateOnce == nil || *s.AllocateOnce }

// Expiry returns when a Reservation ends, or the zero time if it never does.
func (r *Reservation) Expiry() time.Time {
	s := &r.Spec
	if s.TTL == nil && s.TimeToLiveInSeconds == nil && s.Expires == nil {
		return r.CreationTimestamp.Add(DefaultReservationTTL)
	}
	var ends []time.Time
	if s.TTL != nil && s.TTL.Duration > 0 {
		ends = append(ends, r.CreationTimestamp.Add(s.TTL.Duration))
	}
	if seconds := s.TimeToLiveInSeconds; seconds != nil && *seconds > 0 {
		ends = append(ends, r.CreationTimestamp.Add(time.Duration(*seconds)*time.Second))
	}
	if s.Expires != nil {
		ends = append(ends, s.Expires.Time)
	}
	if len(ends) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(ends, time.Time.Compare)
}

// Finished reports whether the Reservation keeps nothing and never will again.
func (s *ReservationStatus) Finished() bool {
	return s.Phase == ReservationSucceeded || s.Phase == ReservationFailed
}

// Condition returns the condition of a type, or the zero value.
func (s *ReservationStatus) Condition(kind ReservationConditionType) ReservationCondition {
	for _, condition := range s.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return ReservationCondition{}
}
