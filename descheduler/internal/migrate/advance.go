package migrate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/descheduler/internal/state"
)

const evicting = "the pod is evicted, and is shutting down"

// advance takes a job that has passed arbitration as far as the snapshot allows.
func (p *pass) advance(j *job) Action {
	j.next.Phase = scheduling.MigrationRunning
	switch {
	case j.Spec.Paused:
		j.next.Reason, j.next.Message = reasonPaused, paused
		return None
	case j.evicted():
		return p.followUp(j)
	case j.left():
		return j.fail(scheduling.ReasonMissingPod, "the pod went before it was evicted")
	case !p.permitted(j):
		return None
	case !j.reserves():
		return p.evict(j)
	case j.next.Source.NodeName == "" && j.pod.Node != "":
		j.next.NodeName = j.pod.Node
		j.done(scheduling.StepPodScheduled, "Scheduled", "the pod is on %s", j.pod.Node)
		return j.succeed("the pod had no node, and is now on %s", j.pod.Node)
	}
	if action, reserved := p.reserve(j); !reserved {
		return action
	}
	if j.pod.Node == "" {
		return j.wait(scheduling.StepPodScheduled, "WaitForPodBindReservation", "the pod has no node, so it is not evicted")
	}
	return p.evict(j)
}

// reserve reports whether room is reserved for the job's pod.
func (p *pass) reserve(j *job) (action Action, reserved bool) {
	name := reservationName(j.PodMigrationJob)
	r, created := p.reservations[name], j.next.Done(scheduling.StepReservationCreated)
	switch {
	case r == nil && !created && name == string(j.UID):
		return Reserve, false
	case r == nil && !created && p.now.Sub(j.CreationTimestamp.Time) < cacheLag:
		return None, false
	case j.failIfReservationLost(r):
		return None, false
	}
	j.done(scheduling.StepReservationCreated, "Created", "Reservation %s exists", name)
	scheduled := r.Status.Condition(scheduling.ReservationScheduled)
	switch {
	case j.pod.Node == "" && r.Status.Phase == scheduling.ReservationSucceeded && slices.ContainsFunc(r.Status.CurrentOwners,
		func(owner corev1.ObjectReference) bool { return owner.UID == j.pod.UID }):
		return None, true
	case r.Status.Phase == scheduling.ReservationSucceeded || r.Spec.Unschedulable || j.replacement(r) != nil:
		j.fail(scheduling.ReasonForbiddenMigratePod, "pod %s stays: Reservation %s was taken by another pod, or is closed", j.pod, name)
	case r.Status.Phase == scheduling.ReservationAvailable && r.Status.NodeName == j.pod.Node:
		j.fail(scheduling.ReasonForbiddenMigratePod, "pod %s stays: Reservation %s is on its own node", j.pod, name)
	case r.Status.Phase == scheduling.ReservationAvailable:
		j.next.NodeName = r.Status.NodeName
		j.done(scheduling.StepReservationScheduled, "Scheduled", "room is reserved on %s", r.Status.NodeName)
		return None, true
	case scheduled.Status != corev1.ConditionFalse:
		j.wait(scheduling.StepReservationScheduled, "WaitForScheduler", "no scheduler has looked at Reservation %s yet", name)
	// A policy does better to plan again than to wait.
	case j.byPolicy() || scheduled.Reason == scheduling.ReasonReservationInvalid:
		j.fail(scheduling.ReasonUnschedulable, "no room could be reserved: %s", p.unschedulableReason(j, scheduled))
	default:
		j.wait(scheduling.StepReservationScheduled, scheduling.ReasonUnschedulable,
			"no room could be reserved: %s", p.unschedulableReason(j, scheduled))
	}
	return None, false
}

// unschedulableReason says why a reservation has no node. Of a missing target, the scheduler says only
// that the other nodes do not match.
func (p *pass) unschedulableReason(j *job, scheduled scheduling.ReservationCondition) string {
	target := j.Spec.TargetNode
	if target != "" && p.nodes[target] == nil {
		return "there is no node " + target
	}
	return scheduled.Message
}

// failIfReservationLost fails the job if its reservation has gone or expired, and reports whether it did.
func (j *job) failIfReservationLost(r *scheduling.Reservation) bool {
	name := reservationName(j.PodMigrationJob)
	switch {
	case r == nil || r.DeletionTimestamp != nil:
		j.fail(scheduling.ReasonMissingReservation, "Reservation %s does not exist", name)
	case r.Status.Phase == scheduling.ReservationFailed:
		j.fail(scheduling.ReasonReservationLapsed, "Reservation %s has expired, or its node has gone", name)
	default:
		return false
	}
	return true
}

func (p *pass) evict(j *job) Action {
	// Only a job that has asked for an eviction has that step's condition.
	postpone := func(reason, message string) Action {
		j.next.Reason, j.next.Message = reason, message
		return None
	}
	if reason, message := p.suspended(j); reason != "" {
		return postpone(reason, message)
	}
	if !p.gangs.CanSpare(j.pod) {
		return postpone(reasonGangMinimum, gangMinimum)
	}
	if j.costsAReplica() {
		if !p.canSpare(j.workload, 1) {
			return postpone(reasonUnavailable, p.describeUnavailable(j.workload))
		}
		j.workload.ready--
	}
	p.gangs.SetLeaving(j.pod, true)
	if asked := j.next.Condition(scheduling.StepEviction); asked.Type != "" {
		postpone(asked.Reason, asked.Message)
	} else {
		j.wait(scheduling.StepEviction, scheduling.ReasonReadyToEvict, "the pod is about to be evicted")
	}
	return Evict
}

// followUp waits for the evicted pod to go, and for its replacement to become ready.
func (p *pass) followUp(j *job) Action {
	if j.reserves() && j.next.PodRef == nil {
		r := p.reservations[reservationName(j.PodMigrationJob)]
		if pod := j.replacement(r); pod != nil {
			j.next.PodRef = &corev1.ObjectReference{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
			j.done(scheduling.StepReservationBound, "Bound", "pod %s took the reservation", pod)
		} else if j.failIfReservationLost(r) {
			return None
		}
	}
	switch {
	case j.pod == nil:
		j.done(scheduling.StepEviction, scheduling.ReasonEvictComplete, "the pod has gone")
	// Only a kubelet finishes a deletion. Most controllers replace a terminating pod, and the others must not be forced to.
	case j.pod.Terminating && p.notReady(j.pod.Node):
		j.done(scheduling.StepEviction, scheduling.ReasonEvictComplete, "the pod stays Terminating while its node is not Ready")
	default:
		return j.wait(scheduling.StepEviction, scheduling.ReasonEvicting, evicting)
	}
	switch {
	case !j.reserves():
		return j.succeed("the pod was evicted")
	case j.next.PodRef == nil && j.workload.placed() >= j.workload.replicas:
		return j.fail(scheduling.ReasonReplacedElsewhere,
			"the pod was evicted, and %s has all its pods without the reservation", j.workload)
	case j.next.PodRef == nil:
		return j.wait(scheduling.StepReservationBound, "WaitForPodBindReservation",
			"the pod was evicted, and no replacement has taken the reservation yet")
	}
	i := slices.IndexFunc(j.workload.pods, func(pod *state.Pod) bool { return pod.UID == j.next.PodRef.UID && !pod.Terminating })
	if i < 0 {
		return j.fail(scheduling.ReasonMissingPod, "the replacement %s went before it was ready", j.next.PodRef.Name)
	}
	pod := j.workload.pods[i]
	if !pod.Ready && pod.Phase != corev1.PodSucceeded {
		return j.wait(scheduling.StepBoundPodReady, "WaitForBoundPodReady", "the replacement %s is not ready yet", pod)
	}
	j.done(scheduling.StepBoundPodReady, "Ready", "the replacement %s is ready", pod)
	j.done(scheduling.StepPodBoundReservation, "Bound", "the replacement %s runs in the reservation", pod)
	return j.succeed("pod %s runs on %s in its place", pod, pod.Node)
}

// replacement returns the newest pod of the workload that has entered a reservation since the job started, or nil.
func (j *job) replacement(r *scheduling.Reservation) (newest *state.Pod) {
	started := j.next.Condition(scheduling.StepArbitration).LastTransitionTime.Rfc3339Copy().Time
	for _, pod := range j.workload.pods {
		// A reservation that owners share may have had the pod in it all along.
		if r == nil || pod.Reservation != r.UID || pod == j.pod || (!r.Spec.Once() && pod.Created.Before(started)) {
			continue
		}
		if newest == nil || pod.Created.After(newest.Created) || (pod.Created.Equal(newest.Created) && pod.Name < newest.Name) {
			newest = pod
		}
	}
	return newest
}

// placed counts the workload's pods that have a node.
func (w *workload) placed() (pods int) {
	for _, pod := range w.pods {
		if pod.Live() && pod.Node != "" {
			pods++
		}
	}
	return pods
}
