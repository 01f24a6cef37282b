package fallback

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/manager/internal/profile"
	"headroom.dev/headroom/manager/internal/workload"
)

// replaceTimeout bounds the requests for one pod, which go on while the manager shuts down.
const replaceTimeout = 15 * time.Second

// replace evicts a waiting pod. Its controller makes the next one, and without a controller the manager does.
func (r *reconciler) replace(ctx context.Context, pod *corev1.Pod, reason string) {
	if ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), replaceTimeout)
	defer cancel()

	var err error
	if metav1.GetControllerOfNoCopy(pod) == nil {
		err = r.prepareReplacement(ctx, pod)
	}
	if err == nil {
		err = evict(ctx, r.Manager.GetClient(), pod)
	}
	switch {
	case err == nil:
		r.fellBack.Inc()
		r.Log.Info("a pod falls back to ordinary capacity", "namespace", pod.Namespace, "pod", pod.Name, "reason", reason)
		r.workloads.Record(ctx, pod, fellBackEvent(pod, reason))
		r.retryAt[pod.UID] = time.Now().Add(retryDelay)
		r.createReplacement(ctx, pod.UID)
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		// It has been bound, changed or deleted since it was seen.
		delete(r.toCreate, pod.UID)
	default:
		r.retryAt[pod.UID] = time.Now().Add(retryDelay)
		r.workloads.Record(ctx, pod, workload.Event{
			Type: corev1.EventTypeWarning, Reason: "FallbackFailed", Action: "Evict",
			Note: fmt.Sprintf("Pod %s should fall back to ordinary capacity, since %s, but goes on waiting: %v", pod.Name, reason, err),
		})
	}
}

func fellBackEvent(pod *corev1.Pod, reason string) workload.Event {
	return workload.Event{
		Type: corev1.EventTypeNormal, Reason: "FellBack", Action: "Evict",
		Note: fmt.Sprintf("Pod %s is being replaced by one on ordinary capacity: %s", pod.Name, reason),
	}
}

// evict takes a pod only as it was seen, so one that has just been bound is spared.
// Unlike a deletion, an eviction does not count against a Job's backoffLimit.
func evict(ctx context.Context, api client.Client, pod *corev1.Pod) error {
	name := metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}
	return api.SubResource("eviction").Create(ctx, &corev1.Pod{ObjectMeta: name}, &policyv1.Eviction{
		ObjectMeta:    name,
		DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion}},
	})
}

// prepareReplacement makes sure that a pod is not evicted unless its replacement would be admitted.
func (r *reconciler) prepareReplacement(ctx context.Context, pod *corev1.Pod) error {
	if len(pod.Finalizers) > 0 {
		return errors.New("it has finalizers and no controller; delete it and create it again")
	}
	replacement := profile.Revert(pod)
	replacement.Spec.SchedulingGates = slices.DeleteFunc(replacement.Spec.SchedulingGates, isOwnGate)
	// The API server looks for the name only after all of admission has passed.
	err := r.Manager.GetClient().Create(ctx, replacement.DeepCopy(), client.DryRunAll)
	if client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("its replacement would be refused: %s", err.Error())
	}
	r.toCreate[pod.UID] = replacement
	return nil
}

// createReplacement does nothing for a pod that has a controller. After a failure, the next pass tries again.
func (r *reconciler) createReplacement(ctx context.Context, evicted types.UID) {
	replacement := r.toCreate[evicted]
	if replacement == nil {
		return
	}
	err := r.Manager.GetClient().Create(ctx, replacement.DeepCopy())
	namespaceGone := apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
	if client.IgnoreAlreadyExists(err) == nil || namespaceGone {
		delete(r.toCreate, evicted)
		return
	}
	r.Log.Error("cannot create the replacement of a pod", "namespace", replacement.Namespace, "pod", replacement.Name, "error", err)
	r.workloads.Record(ctx, replacement, workload.Event{
		Type: corev1.EventTypeWarning, Reason: "FallbackFailed", Action: "Create",
		Note: fmt.Sprintf("Pod %s cannot be created again yet: %v", replacement.Name, err),
	})
}
