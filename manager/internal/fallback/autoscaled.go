package fallback

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/cluster"
	"headroom.dev/headroom/manager/internal/controller"
	"headroom.dev/headroom/manager/internal/workload"
)

// autoscaled replaces the pods that were converted before their HorizontalPodAutoscaler existed, which is
// the order in which Helm installs the two. A VerticalPodAutoscaler evicts such pods itself.
type autoscaled struct {
	*controller.Env
	workloads *workload.Reader
	fellBack  prometheus.Counter
	// settling has the controllers that just lost a pod, and whose status may not show it yet.
	settling *utilcache.Expiring
}

func addAutoscaled(env *controller.Env, workloads *workload.Reader, fellBack prometheus.Counter) error {
	ofNamespace := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		return []reconcile.Request{controller.RequestFor(object.GetNamespace())}
	})
	specChanged := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		old, hpa := e.ObjectOld.(*autoscalingv2.HorizontalPodAutoscaler), e.ObjectNew.(*autoscalingv2.HorizontalPodAutoscaler)
		return !equality.Semantic.DeepEqual(old.Spec, hpa.Spec)
	}}
	return builder.ControllerManagedBy(env.Manager).Named("fallback-autoscaled").
		Watches(&autoscalingv2.HorizontalPodAutoscaler{}, ofNamespace, builder.WithPredicates(specChanged)).
		WatchesRawSource(env.AfterStoreSynced(source.Func(func(_ context.Context, q queue) error {
			env.Store.ObservePods(func(pod *corev1.Pod) {
				if pod.Status.Phase == corev1.PodPending && extension.Converted(pod) {
					q.AddAfter(controller.RequestFor(pod.Namespace), batchDelay)
				}
			})
			return nil
		}))).
		Complete(&autoscaled{env, workloads, fellBack, utilcache.NewExpiring()})
}

// Reconcile is given the name of a namespace.
func (r *autoscaled) Reconcile(ctx context.Context, request reconcile.Request) (result reconcile.Result, err error) {
	autoscalers, err := r.workloads.HorizontalAutoscalers(ctx, request.Name)
	if len(autoscalers) == 0 {
		return result, err
	}
	for _, pod := range r.Store.ConvertedPods() {
		if pod.Namespace != request.Name {
			continue
		}
		id := pod.Identity.Value()
		i := slices.IndexFunc(autoscalers, func(a workload.Autoscaler) bool { return a.Target == id.Workload || a.Target == id.Controller })
		if i >= 0 {
			result.RequeueAfter = retryDelay
			err = errors.Join(err, r.replace(ctx, pod, autoscalers[i].Obstacle.Message))
		}
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return result, nil
}

// replace evicts a pod that has no node at once, and the others one at a time, while all of their controller's pods are ready.
func (r *autoscaled) replace(ctx context.Context, record *cluster.Pod, reason string) error {
	owner := record.Identity.Value().Controller
	key := record.Namespace + "/" + owner.Kind + "/" + owner.Name
	if _, settling := r.settling.Get(key); settling && record.Node != "" {
		return nil
	}
	template, allReady, err := r.readController(ctx, record.Namespace, owner)
	if template == nil || err != nil {
		return client.IgnoreNotFound(err)
	}
	// A pod from such a template is no ordinary one either.
	if extension.Tier(&corev1.Pod{Spec: template.Spec}) != extension.PriorityNone || template.Annotations[extension.AnnotationConvertResources] != "" {
		return nil
	}
	pod := &corev1.Pod{}
	if err := r.Manager.GetAPIReader().Get(ctx, record.Key, pod); err != nil {
		return client.IgnoreNotFound(err)
	}
	if pod.DeletionTimestamp != nil || !extension.Converted(pod) {
		return nil
	}
	if pod.Spec.NodeName != "" {
		r.settling.Set(key, time.Now(), retryDelay/2)
		if !allReady {
			return nil
		}
	}
	err = evict(ctx, r.Manager.GetClient(), pod)
	if apierrors.IsTooManyRequests(err) || apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil
	}
	if err == nil {
		r.fellBack.Inc()
		r.workloads.Record(ctx, pod, fellBackEvent(pod, reason))
	}
	return err
}

// readController returns no template for a kind that it does not know.
func (r *autoscaled) readController(ctx context.Context, namespace string, owner cluster.Owner) (_ *corev1.PodTemplateSpec, allReady bool, _ error) {
	key := client.ObjectKey{Namespace: namespace, Name: owner.Name}
	switch owner.Kind {
	case "ReplicaSet":
		set := &appsv1.ReplicaSet{}
		if err := r.Manager.GetAPIReader().Get(ctx, key, set); err != nil {
			return nil, false, err
		}
		return &set.Spec.Template, set.Status.ReadyReplicas >= *set.Spec.Replicas, nil
	case "StatefulSet":
		set := &appsv1.StatefulSet{}
		if err := r.Manager.GetAPIReader().Get(ctx, key, set); err != nil {
			return nil, false, err
		}
		return &set.Spec.Template, set.Status.ReadyReplicas >= *set.Spec.Replicas, nil
	default:
		return nil, false, nil
	}
}
