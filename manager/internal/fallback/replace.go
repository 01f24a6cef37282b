package fallback

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/manager/internal/workload"
)

// replaceTimeout bounds the requests for one pod, which go on while the manager shuts down.
const replaceTimeout = 15 * time.Second

// replace evicts a waiting pod. Its controller makes the next one.
func (r *reconciler) replace(ctx context.Context, pod *corev1.Pod, reason string) {
	if ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), replaceTimeout)
	defer cancel()

	switch err := evict(ctx, r.Manager.GetClient(), pod); {
	case err == nil:
		r.fellBack.Inc()
		r.Log.Info("a pod falls back to ordinary capacity", "namespace", pod.Namespace, "pod", pod.Name, "reason", reason)
		r.workloads.Record(ctx, pod, fellBackEvent(pod, reason))
		r.retryAt[pod.UID] = time.Now().Add(retryDelay)
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		// It has been bound, changed or deleted since it was seen.
	default:
		r.leaveWaiting(ctx, pod, reason, err.Error())
	}
}

// leaveWaiting tells a pod's author why it does not fall back.
func (r *reconciler) leaveWaiting(ctx context.Context, pod *corev1.Pod, reason, obstacle string) {
	r.retryAt[pod.UID] = time.Now().Add(retryDelay)
	r.workloads.Record(ctx, pod, workload.Event{
		Type: corev1.EventTypeWarning, Reason: "FallbackFailed", Action: "Evict",
		Note: fmt.Sprintf("Pod %s should fall back to ordinary capacity, since %s, but goes on waiting: %s", pod.Name, reason, obstacle),
	})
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
