package fallback

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	config "headroom.dev/headroom/apis/config/v1alpha1"
	"headroom.dev/headroom/internal/cluster"
	"headroom.dev/headroom/manager/internal/controller"
	"headroom.dev/headroom/manager/internal/workload"
)

const (
	// batchDelay gathers the changes of many pods into one pass.
	batchDelay = time.Second
	// retryDelay is the pause after a pod could not be replaced, and the longest between passes while any pod waits.
	retryDelay = 30 * time.Second
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// reconciler looks at all waiting pods in one pass, so that profiles and nodes are read and the records written once for all.
type reconciler struct {
	*controller.Env
	workloads *workload.Reader
	fellBack  prometheus.Counter

	// loaded is true once the pods that waited before this replica led have been read.
	loaded  bool
	retryAt map[types.UID]time.Time

	mu      sync.Mutex
	waiting map[cluster.Key]*corev1.Pod
}

// Add adds the controllers that replace converted pods.
func Add(env *controller.Env) error {
	r := &reconciler{
		Env: env, workloads: workload.NewReader(env),
		retryAt: map[types.UID]time.Time{}, waiting: map[cluster.Key]*corev1.Pod{},
		fellBack: promauto.With(env.Metrics).NewCounter(prometheus.CounterOpts{
			Name: "headroom_manager_fallbacks_total",
			Help: "Pods on lent resources that were evicted to be replaced by ordinary ones.",
		}),
	}
	pass := controller.RequestFor(ConfigMapName)
	enqueue := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request { return []reconcile.Request{pass} })
	err := builder.ControllerManagedBy(env.Manager).Named("fallback").
		WatchesRawSource(env.AfterStoreSynced(source.Func(func(_ context.Context, q queue) error {
			env.Store.ObservePods(func(pod *corev1.Pod) {
				if r.observe(pod) {
					q.AddAfter(pass, batchDelay)
				}
			})
			q.Add(pass)
			return nil
		}))).
		Watches(&config.ClusterColocationProfile{}, enqueue).
		Watches(&corev1.ConfigMap{}, enqueue).
		Watches(&corev1.Node{}, enqueue, builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
			return workload.Lends(e.ObjectOld) != workload.Lends(e.ObjectNew)
		}})).
		Complete(r)
	return errors.Join(err, addAutoscaled(env, r.workloads, r.fellBack))
}

// observe keeps a pod for as long as it waits, and reports whether it does.
func (r *reconciler) observe(pod *corev1.Pod) bool {
	key, waits := client.ObjectKeyFromObject(pod), isWaiting(pod)
	r.mu.Lock()
	defer r.mu.Unlock()
	if waits {
		r.waiting[key] = pod
	} else {
		delete(r.waiting, key)
	}
	return waits
}

// load reads the pods that the store had before they could be observed.
func (r *reconciler) load(ctx context.Context) error {
	for _, record := range r.Store.ConvertedPods() {
		if record.Node != "" {
			continue
		}
		pod := &corev1.Pod{}
		if err := r.Manager.GetAPIReader().Get(ctx, record.Key, pod); client.IgnoreNotFound(err) != nil {
			return err
		}
		r.mu.Lock()
		if r.waiting[record.Key] == nil && isWaiting(pod) {
			r.waiting[record.Key] = pod
		}
		r.mu.Unlock()
	}
	return nil
}

// waitingPods also forgets deleted pods, which the store does not announce.
func (r *reconciler) waitingPods() []*corev1.Pod {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.waiting, func(key cluster.Key, _ *corev1.Pod) bool {
		record := r.Store.Pod(key.Namespace, key.Name)
		return record == nil || record.Node != ""
	})
	return slices.Collect(maps.Values(r.waiting))
}

func (r *reconciler) read(ctx context.Context) (s snapshot, err error) {
	s.now = time.Now()
	var profiles config.ClusterColocationProfileList
	if err := r.Manager.GetCache().List(ctx, &profiles); err != nil {
		return s, err
	}
	for i := range profiles.Items {
		s.profiles = append(s.profiles, &profiles.Items[i])
	}
	if s.lending, err = r.workloads.LendingNodes(ctx); err != nil {
		return s, err
	}
	s.records, err = ReadRecords(ctx, r.Env)
	return s, err
}

func (r *reconciler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	if !r.loaded {
		if err := r.load(ctx); err != nil {
			return reconcile.Result{}, err
		}
		r.loaded = true
	}
	pods := r.waitingPods()
	if len(pods) == 0 {
		return reconcile.Result{}, nil
	}
	s, err := r.read(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	maps.DeleteFunc(r.retryAt, func(_ types.UID, at time.Time) bool { return !s.now.Before(at) })

	next := s.now.Add(retryDelay)
	var unrecorded []*corev1.Pod
	for _, pod := range pods {
		_, paused := r.retryAt[pod.UID]
		switch v := s.decide(pod); {
		case v.reason == "":
			if !v.at.IsZero() && v.at.Before(next) {
				next = v.at
			}
		case paused:
		case metav1.GetControllerOfNoCopy(pod) == nil:
			r.leaveWaiting(ctx, pod, v.reason, "it has no controller to replace it; submit it again")
		case s.records.covers(pod, time.Now()):
			r.replace(ctx, pod, v.reason)
		default:
			unrecorded = append(unrecorded, pod)
		}
	}
	// These are evicted in the pass that the write causes, by when the webhooks' caches have it too.
	if err := r.record(ctx, s.records, unrecorded); err != nil {
		return controller.RetryStale(err)
	}
	return reconcile.Result{RequeueAfter: max(time.Until(next), time.Millisecond)}, nil
}

func (r *reconciler) record(ctx context.Context, records Records, pods []*corev1.Pod) error {
	if len(pods) == 0 {
		return nil
	}
	next := records.with(pods, r.Namespace, time.Now())
	if next.ResourceVersion == "" {
		return r.Manager.GetClient().Create(ctx, next)
	}
	return r.Manager.GetClient().Update(ctx, next)
}
