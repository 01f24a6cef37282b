package descheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/descheduler/internal/migrate"
	"headroom.dev/headroom/descheduler/internal/state"
	"headroom.dev/headroom/internal/kube"
)

const (
	requestTimeout = 15 * time.Second
	// retryAfter is the least pause after an eviction or a reservation is refused.
	retryAfter = 2 * time.Second
	// applyBudget bounds how old a decision can be when it is applied, and how long other work waits.
	applyBudget = 2 * time.Second
)

// api sends each request once. A retry would act on an old decision, so that is left to the next pass.
type api struct {
	client       *kube.Client
	pods         kube.Resource[*corev1.Pod]
	jobs         kube.Resource[*scheduling.PodMigrationJob]
	reservations kube.Resource[*scheduling.Reservation]
}

func newAPI(client *kube.Client) api {
	client = client.WithoutRetries()
	return api{
		client:       client,
		pods:         kube.For[corev1.Pod](client, kube.Pods()),
		jobs:         kube.For[scheduling.PodMigrationJob](client, state.Jobs()),
		reservations: kube.For[scheduling.Reservation](client, state.Reservations()),
	}
}

func (l *loop) advance(ctx context.Context, d migrate.Decisions) {
	now := time.Now()
	maps.DeleteFunc(l.retryAt, func(_ types.UID, at time.Time) bool { return now.After(at) })
	applyWithinBudget(d.Steps, func(step migrate.Step) { l.applyStep(ctx, &step) })
	applyWithinBudget(d.Unneeded, func(r *scheduling.Reservation) { remove(ctx, l, l.api.reservations, r) })
	applyWithinBudget(d.Expired, func(job *scheduling.PodMigrationJob) { remove(ctx, l, l.api.jobs, job) })
}

// applyWithinBudget applies as many decisions as it can in applyBudget. The next pass or round decides the rest again.
func applyWithinBudget[T any](decisions []T, apply func(T)) {
	for i, started := 0, time.Now(); i < len(decisions) && time.Since(started) < applyBudget; i++ {
		apply(decisions[i])
	}
}

func (l *loop) applyStep(ctx context.Context, step *migrate.Step) {
	if _, refused := l.retryAt[step.Job.UID]; refused && step.Action != migrate.None {
		return
	}
	if step.Action == migrate.Evict && !l.awaitEvictionToken(ctx) {
		// The step may have started the job, which must be on record whether or not it evicts now.
		step.Action = migrate.None
		if equality.Semantic.DeepEqual(&step.Job.Status, &step.Status) {
			return
		}
	}
	job := l.writeStatus(ctx, step.Job, step.Status)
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
		l.writeStatus(ctx, job, outcome)
	}
}

// awaitEvictionToken reports whether evictQPS allows an eviction now or very soon.
func (l *loop) awaitEvictionToken(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, applyBudget/4)
	defer cancel()
	return l.evictions.Wait(ctx) == nil
}

// writeStatus stores a job's status unless the job has changed, and returns the stored job or nil.
func (l *loop) writeStatus(
	ctx context.Context, old *scheduling.PodMigrationJob, status scheduling.PodMigrationJobStatus,
) *scheduling.PodMigrationJob {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	wanted := *old
	wanted.Status = status
	job, err := l.api.jobs.UpdateStatus(ctx, &wanted, metav1.UpdateOptions{})
	if err != nil {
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
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	pod, err := l.api.pods.In(job.Spec.PodRef.Namespace).Get(ctx, job.Spec.PodRef.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if pod.UID != job.Status.Source.UID {
		return errors.New("the pod has been replaced by another of its name")
	}
	reservation, err := migrate.NewReservation(job, pod)
	if err != nil {
		return err
	}
	reservation, err = l.api.reservations.Create(ctx, reservation, metav1.CreateOptions{})
	if err == nil {
		l.wroteReservation = reservation.ResourceVersion
	}
	return err
}

// evict names the pod's UID, so the API server itself spares any other pod of its name.
func (l *loop) evict(ctx context.Context, job *scheduling.PodMigrationJob) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	pod := job.Spec.PodRef
	pod.APIVersion, pod.Kind, pod.UID = "v1", "Pod", job.Status.Source.UID
	options := *cmp.Or(job.Spec.DeleteOptions, l.config.Migration.DefaultDeleteOptions, &metav1.DeleteOptions{})
	err := l.api.client.Evict(ctx, &pod, options)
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

func remove[T kube.Object](ctx context.Context, l *loop, resource kube.Resource[T], object T) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	options := metav1.NewPreconditionDeleteOptions(string(object.GetUID()))
	if err := resource.Delete(ctx, object.GetName(), *options); err != nil {
		l.failed(fmt.Sprintf("deleting a %T", object), object.GetName(), err)
	}
}

// failed reports a request's error, unless it only shows that someone else changed the object first.
func (l *loop) failed(what, name string, err error) {
	if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && !errors.Is(err, context.Canceled) {
		l.log.Warn("failed at "+what, "name", name, "error", err)
		l.metrics.errors.Inc()
	}
}
