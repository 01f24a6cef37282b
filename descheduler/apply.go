package descheduler

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/descheduler/internal/migrate"
	"headroom.dev/headroom/descheduler/internal/state"
)

const (
	requestTimeout = 15 * time.Second
	// retryAfter is the least pause after an eviction or a reservation is refused.
	retryAfter = 2 * time.Second
	// longestSpell bounds how old a decision can be when it is applied, and how long other work waits.
	longestSpell = 2 * time.Second
)

// send makes one request. A retry would act on an old decision, so that is left to the next pass.
func send(ctx context.Context, request *rest.Request, reply runtime.Object) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	result := request.MaxRetries(0).Do(ctx)
	if reply == nil {
		return result.Error()
	}
	return result.Into(reply)
}

func (l *loop) advance(ctx context.Context, d migrate.Decisions) {
	now := time.Now()
	maps.DeleteFunc(l.retryAt, func(_ types.UID, at time.Time) bool { return now.After(at) })
	briefly(d.Steps, func(step migrate.Step) { l.take(ctx, &step) })
	briefly(d.Unneeded, func(r *scheduling.Reservation) { l.remove(ctx, state.Reservations, r) })
	briefly(d.Expired, func(job *scheduling.PodMigrationJob) { l.remove(ctx, state.Jobs, job) })
}

// briefly applies as many decisions as it can in longestSpell. The next pass or round decides the rest again.
func briefly[T any](decisions []T, apply func(T)) {
	for i, started := 0, time.Now(); i < len(decisions) && time.Since(started) < longestSpell; i++ {
		apply(decisions[i])
	}
}

func (l *loop) take(ctx context.Context, step *migrate.Step) {
	if _, refused := l.retryAt[step.Job.UID]; refused && step.Action != migrate.None {
		return
	}
	if step.Action == migrate.Evict && !l.awaitTurn(ctx) {
		// The step may have started the job, which must be on record whether or not it evicts now.
		if step.Action = migrate.None; equality.Semantic.DeepEqual(&step.Job.Status, &step.Status) {
			return
		}
	}
	job := l.write(ctx, step.Job, step.Status)
	if job == nil || step.Action == migrate.None {
		return
	}
	act := l.reserve
	if step.Action == migrate.Evict {
		act = l.evict
	}
	err := act(ctx, job)
	if err != nil {
		// However many jobs are refused, their retries leave half of evictQPS to the others.
		spread := time.Duration(float64(2*len(l.retryAt)) / float64(l.evictions.Limit()) * float64(time.Second))
		l.retryAt[job.UID] = time.Now().Add(max(retryAfter, spread))
	}
	if outcome := step.Outcome(err, time.Now()); !equality.Semantic.DeepEqual(&outcome, &step.Status) {
		l.write(ctx, job, outcome)
	}
}

// awaitTurn reports whether evictQPS allows an eviction now or very soon.
func (l *loop) awaitTurn(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, longestSpell/4)
	defer cancel()
	return l.evictions.Wait(ctx) == nil
}

// write stores a job's status unless the job has changed, and returns the stored job or nil.
func (l *loop) write(ctx context.Context, old *scheduling.PodMigrationJob, status scheduling.PodMigrationJobStatus) *scheduling.PodMigrationJob {
	wanted, job := *old, &scheduling.PodMigrationJob{}
	wanted.Status = status
	if err := send(ctx, l.cluster.Scheduling.Put().Resource(state.Jobs).Name(old.Name).SubResource("status").Body(&wanted), job); err != nil {
		l.failed("writing a job's status", old.Name, err)
		return nil
	}
	// A write that changes nothing returns the old version, which is older than this pass's other writes.
	if job.ResourceVersion != old.ResourceVersion {
		l.wroteJob = job.ResourceVersion
	}
	if status.Phase == old.Status.Phase && status.Reason == old.Status.Reason {
		return job
	}
	kind := corev1.EventTypeNormal
	if status.Phase == scheduling.MigrationFailed {
		kind = corev1.EventTypeWarning
	}
	l.events.Event(job, kind, status.Reason, status.Message)
	l.log.Info("job", "name", job.Name, "phase", status.Phase, "reason", status.Reason, "message", status.Message)
	if status.Phase.Finished() {
		l.metrics.finished.WithLabelValues(string(status.Phase), status.Reason).Inc()
	}
	return job
}

func (l *loop) reserve(ctx context.Context, job *scheduling.PodMigrationJob) error {
	pod := &corev1.Pod{}
	if err := send(ctx, l.cluster.Core.Get().Namespace(job.Spec.PodRef.Namespace).Resource("pods").Name(job.Spec.PodRef.Name), pod); err != nil {
		return err
	}
	if pod.UID != job.Status.Source.UID {
		return errors.New("the pod has been replaced by another of its name")
	}
	reservation, err := migrate.NewReservation(job, pod)
	if err != nil {
		return err
	}
	if err = send(ctx, l.cluster.Scheduling.Post().Resource(state.Reservations).Body(reservation), reservation); err == nil {
		l.wroteReservation = reservation.ResourceVersion
	}
	return err
}

// evict names the pod's UID, so the API server itself spares any other pod of its name.
func (l *loop) evict(ctx context.Context, job *scheduling.PodMigrationJob) error {
	pod := job.Spec.PodRef
	pod.APIVersion, pod.Kind, pod.UID = "v1", "Pod", job.Status.Source.UID
	options := *cmp.Or(job.Spec.DeleteOptions, l.config.Migration.DefaultDeleteOptions, &metav1.DeleteOptions{})
	options.Preconditions = &metav1.Preconditions{UID: &pod.UID}
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: &options}
	err := send(ctx, l.cluster.Policy.Post().AbsPath("/api/v1").Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").Body(eviction), nil)
	result := "failed"
	if err == nil {
		result = "evicted"
		l.events.Eventf(&pod, corev1.EventTypeNormal, "Descheduled", "evicted by PodMigrationJob %s", job.Name)
	} else if apierrors.IsTooManyRequests(err) {
		result = "refused"
	}
	l.metrics.evictions.WithLabelValues(result).Inc()
	return err
}

func (l *loop) remove(ctx context.Context, resource string, object metav1.Object) {
	options := metav1.NewPreconditionDeleteOptions(string(object.GetUID()))
	if err := send(ctx, l.cluster.Scheduling.Delete().Resource(resource).Name(object.GetName()).Body(options), nil); err != nil {
		l.failed("deleting from "+resource, object.GetName(), err)
	}
}

// failed reports a request's error, unless it only shows that someone else changed the object first.
func (l *loop) failed(what, name string, err error) {
	if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && !errors.Is(err, context.Canceled) {
		l.log.Warn("failed at "+what, "name", name, "error", err)
		l.metrics.errors.Inc()
	}
}
