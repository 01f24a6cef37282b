package reservation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
)

// Observed is what is known of a Reservation beside its object.
type Observed struct {
	// Terms are the last that could be read, and Invalid is why the present ones cannot.
	Terms   *Terms
	Invalid error
	// Placed is nil until it has a node. Refused is why the last try found none.
	Placed   *scheduling.ReservationPlacement
	Refused  error
	NodeGone bool
	// Tenants are the pods bound into it.
	Tenants []*corev1.Pod
}

const (
	// restateAfter limits rewrites of a refusal, whose examples differ from one try to the next.
	restateAfter    = 30 * time.Second
	maxMessageRunes = 900
)

// Expired reports whether a Reservation's time is up.
func Expired(r *scheduling.Reservation, now time.Time) bool {
	expiry := r.Expiry()
	return !expiry.IsZero() && !now.Before(expiry)
}

// Status returns the status that an unfinished Reservation should have.
func Status(r *scheduling.Reservation, o Observed, now time.Time) scheduling.ReservationStatus {
	s := scheduling.ReservationStatus{Phase: scheduling.ReservationPending}
	if expiry := r.Expiry(); !expiry.IsZero() {
		s.Expires = &metav1.Time{Time: expiry.Truncate(time.Second)}
	}
	set := func(kind scheduling.ReservationConditionType, status corev1.ConditionStatus, reason, message string) {
		c := r.Status.Condition(kind)
		same := c.Status == status && c.Reason == reason
		message = fmt.Sprintf("%.*s", maxMessageRunes, message)
		if c.Status != status {
			c.LastTransitionTime = metav1.NewTime(now)
		}
		if recent := reason == scheduling.ReasonReservationUnschedulable && now.Sub(c.LastProbeTime.Time) < restateAfter; !same || c.Message != message && !recent {
			c.Type, c.Status, c.Reason, c.Message, c.LastProbeTime = kind, status, reason, message, metav1.NewTime(now)
		}
		s.Conditions = append(s.Conditions, c)
	}

	switch last := r.Status.Condition(scheduling.ReservationScheduled); {
	case o.Placed != nil:
		s.Phase, s.ReservationPlacement = scheduling.ReservationAvailable, *o.Placed
		set(scheduling.ReservationScheduled, corev1.ConditionTrue, scheduling.ReasonReservationScheduled, "placed on "+s.NodeName)
	case o.Invalid != nil:
		set(scheduling.ReservationScheduled, corev1.ConditionFalse, scheduling.ReasonReservationInvalid, o.Invalid.Error())
	case o.Refused != nil:
		set(scheduling.ReservationScheduled, corev1.ConditionFalse, scheduling.ReasonReservationUnschedulable, o.Refused.Error())
	case last.Type != "":
		s.Conditions = append(s.Conditions, last)
	}
	s.CurrentOwners, s.Allocated = census(o.Tenants, s.Allocatable)

	finish := func(phase scheduling.ReservationPhase, reason, message string) {
		s.Phase = phase
		set(scheduling.ReservationReady, corev1.ConditionFalse, reason, message)
	}
	switch {
	case r.Spec.Once() && len(o.Tenants) > 0:
		s.NodeName = cmp.Or(s.NodeName, o.Tenants[0].Spec.NodeName)
		finish(scheduling.ReservationSucceeded, scheduling.ReasonReservationSucceeded, "taken by "+s.CurrentOwners[0].Namespace+"/"+s.CurrentOwners[0].Name)
	case Expired(r, now):
		finish(scheduling.ReservationFailed, scheduling.ReasonReservationExpired, "expired at "+r.Expiry().UTC().Format(time.RFC3339))
	case o.NodeGone:
		finish(scheduling.ReservationFailed, scheduling.ReasonReservationExpired, "its node "+s.NodeName+" was deleted")
	case o.Placed != nil:
		set(scheduling.ReservationReady, corev1.ConditionTrue, scheduling.ReasonReservationAvailable, o.remark())
	}
	return s
}

// remark names an edit that is not in force.
func (o *Observed) remark() string {
	switch {
	case o.Invalid != nil:
		return "an edit is not in force: " + o.Invalid.Error()
	case !maps.Equal(resourcesOf(Requests(o.Terms.StandIn)), resourcesOf(o.Placed.Allocatable)) || !agrees(o.Terms.Pinned, o.Placed.NodeName):
		return "an edit is not in force: the requests and node of a placed Reservation cannot change; create a new one"
	default:
		return ""
	}
}

// census lists tenants in order, and sums what they request of the resources that are reserved.
func census(tenants []*corev1.Pod, allocatable corev1.ResourceList) (owners []corev1.ObjectReference, allocated corev1.ResourceList) {
	reserved, sum := resourcesOf(allocatable), resources{}
	for _, pod := range tenants {
		owners = append(owners, corev1.ObjectReference{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID})
		for name, amount := range resourcesOf(Requests(pod)) {
			if name != slot && reserved[name] > 0 {
				sum[name] += amount
			}
		}
	}
	slices.SortFunc(owners, func(a, b corev1.ObjectReference) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	allocated = corev1.ResourceList{}
	for name, amount := range sum {
		allocated[name] = *quantity(name, amount)
	}
	return owners, allocated
}
