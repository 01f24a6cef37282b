package controller

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"headroom.dev/headroom/manager/internal/placeholders"
)

type placeholderExpiry struct{ *Env }

// AddPlaceholderExpiry deletes the placeholder pods that have expired, so that a koord-scheduler which is down does not
// keep room from other schedulers for ever. The cache has no other pods.
func AddPlaceholderExpiry(env *Env) error {
	return builder.ControllerManagedBy(env.Manager).Named("placeholder").For(&corev1.Pod{}).Complete(placeholderExpiry{env})
}

func (r placeholderExpiry) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	api, pod := r.Manager.GetClient(), &corev1.Pod{}
	if err := api.Get(ctx, request.NamespacedName, pod); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	expiry := placeholders.Expiry(pod)
	if expiry.IsZero() {
		return reconcile.Result{}, nil
	}
	if wait := time.Until(expiry); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	return RetryStale(client.IgnoreNotFound(api.Delete(ctx, pod, client.Preconditions{ResourceVersion: &pod.ResourceVersion})))
}
