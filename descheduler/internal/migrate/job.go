package migrate

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/descheduler/internal/state"
)

// job is a stored job and the status that it is about to get.
type job struct {
	*scheduling.PodMigrationJob
	status
	action Action
	// pod is nil once it has gone.
	pod      *state.Pod
	workload *workload
}

// running reports whether the stored job counts against the limits.
func (j *job) running() bool {
	return j.Status.Source != nil && j.Status.Done(scheduling.StepArbitration) && !j.Status.Phase.Finished()
}

func (j *job) byPolicy() bool { return j.Annotations[extension.AnnotationEvictTrigger] != "" }

func (j *job) reserves() bool { return j.next.Source.Mode == scheduling.ReservationFirst }

// left reports whether the pod is going or gone. An accepted eviction may not show on the pod yet.
func (j *job) left() bool { return j.pod == nil || j.pod.Terminating || j.next.Evicted() }

// evicted reports whether the pod left after the job asked for that, even if a restart kept the answer off the record.
func (j *job) evicted() bool { return j.left() && j.next.Condition(scheduling.StepEviction).Type != "" }

// costsAReplica reports whether the job has yet to take a ready pod away.
func (j *job) costsAReplica() bool { return !j.left() && j.pod.Ready && j.pod.Live() }

// status edits a job's status.
type status struct {
	next scheduling.PodMigrationJobStatus
	now  time.Time
}

func (s *status) wait(step scheduling.MigrationStep, reason, format string, values ...any) Action {
	return s.set(step, corev1.ConditionFalse, reason, fmt.Sprintf(format, values...))
}

// done marks a step as done. What it said the first time stands.
func (s *status) done(step scheduling.MigrationStep, reason, format string, values ...any) {
	if !s.next.Done(step) {
		s.set(step, corev1.ConditionTrue, reason, fmt.Sprintf(format, values...))
	}
}

func (s *status) set(step scheduling.MigrationStep, value corev1.ConditionStatus, reason, message string) Action {
	s.next.Status, s.next.Reason, s.next.Message = string(step), reason, message
	i := slices.IndexFunc(s.next.Conditions, func(c scheduling.MigrationCondition) bool { return c.Type == step })
	if i < 0 {
		i = len(s.next.Conditions)
		s.next.Conditions = append(s.next.Conditions, scheduling.MigrationCondition{Type: step})
	}
	c := &s.next.Conditions[i]
	if c.Status != value {
		c.LastTransitionTime = metav1.NewTime(s.now)
	}
	if c.Status != value || c.Reason != reason || c.Message != message {
		c.Status, c.Reason, c.Message, c.LastProbeTime = value, reason, message, metav1.NewTime(s.now)
	}
	return None
}

func (s *status) end(phase scheduling.MigrationPhase, reason, message string) Action {
	s.next.Phase, s.next.Reason, s.next.Message = phase, reason, message
	return None
}

func (s *status) fail(reason, format string, values ...any) Action {
	return s.end(scheduling.MigrationFailed, reason, fmt.Sprintf(format, values...))
}

func (s *status) succeed(format string, values ...any) Action {
	s.next.Status = "Complete"
	return s.end(scheduling.MigrationSucceeded, "Complete", fmt.Sprintf(format, values...))
}

// Outcome returns the status that follows from what the API server said to a step's action.
func (step *Step) Outcome(err error, now time.Time) scheduling.PodMigrationJobStatus {
	s := status{*step.Status.DeepCopy(), now}
	evict := step.Action == Evict
	switch {
	case evict && err == nil:
		s.wait(scheduling.StepEviction, scheduling.ReasonEvicting, evicting)
	case evict && apierrors.IsTooManyRequests(err):
		s.wait(scheduling.StepEviction, scheduling.ReasonWaitForDisruptionBudget, "%s", describeRefusal(err))
	case evict:
		s.wait(scheduling.StepEviction, scheduling.ReasonFailedEvict, "%v", err)
	case err == nil || apierrors.IsAlreadyExists(err):
		s.done(scheduling.StepReservationCreated, "Created", "Reservation %s exists", reservationName(step.Job))
	case apierrors.IsInvalid(err):
		s.fail(scheduling.ReasonInvalidJob, "%v", err)
	default:
		s.wait(scheduling.StepReservationCreated, "FailedCreateReservation", "%v", err)
	}
	return s.next
}

// describeRefusal returns the cause of a refused eviction, which names the budget.
func describeRefusal(err error) string {
	if cause, found := apierrors.StatusCause(err, "DisruptionBudget"); found {
		return cause.Message
	}
	return err.Error()
}
