// Package recommender keeps a Recommendation for each workload, from the usage in the NodeMetrics.
//
// It caches no workloads, and of Recommendations only the metadata. A container's history is
// a summary over all replicas and revisions, saved in the status, from which the next leader resumes.
package recommender

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	analysis "headroom.dev/headroom/apis/analysis/v1alpha1"
	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/cluster"
	"headroom.dev/headroom/internal/sizing"
	"headroom.dev/headroom/manager/internal/controller"
)

const (
	// reviewPeriod is how often each Recommendation is checked for a noticeable change.
	reviewPeriod = time.Minute
	// missingRetry is how often a workload that pods seem to belong to is looked for again.
	missingRetry = 10 * time.Minute
	pageSize     = 250
)

type reconciler struct {
	*controller.Env
	tracker *tracker
}

// Add starts the recommender. The window applies to Recommendations that name none.
func Add(env *controller.Env, window time.Duration) error {
	window = cmp.Or(window, sizing.DefaultWindow)
	if err := sizing.ValidateWindow(window); err != nil {
		return fmt.Errorf("--recommendation-%w", err)
	}
	kind := analysis.GroupVersion.WithKind("Recommendation")
	if _, err := env.Manager.GetRESTMapper().RESTMapping(kind.GroupKind(), kind.Version); meta.IsNoMatchError(err) {
		env.Log.Warn("the cluster lacks the Recommendation CRD: no recommendations until it has it and the manager restarts")
		return nil
	} else if err != nil {
		return err
	}
	r := reconciler{env, newTracker(window)}
	return builder.ControllerManagedBy(env.Manager).Named("recommender").
		For(&analysis.Recommendation{}, builder.OnlyMetadata, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesRawSource(source.Func(r.observe)).
		Complete(r)
}

// observe runs in the leader only. It restores every history before the first sample comes in.
func (r reconciler) observe(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	err := wait.PollUntilContextCancel(ctx, 5*time.Second, true, func(ctx context.Context) (bool, error) {
		err := r.restore(ctx)
		if err != nil {
			r.Log.Warn("cannot list the Recommendations; trying again", "error", err)
		}
		return err == nil, nil
	})
	if err != nil {
		return err
	}
	enqueue := func(name types.NamespacedName) { queue.Add(reconcile.Request{NamespacedName: name}) }
	r.Store.ObserveReports(func(metric *slo.NodeMetric) {
		r.tracker.observeReport(metric, r.normalizationRatio(ctx, metric.Name), r.Store, time.Now(), enqueue)
	})
	r.Store.ObservePods(func(pod *corev1.Pod) {
		if len(cluster.OOMKills(pod)) > 0 {
			r.tracker.observeKills(cluster.NewPod(pod), time.Now(), enqueue)
		}
	})
	r.Store.ObserveNodes(func(node string) {
		if r.Store.Report(node) == nil {
			r.tracker.forgetNode(node)
		}
	})
	return nil
}

// normalizationRatio is 1 for a node that has none that can be read, as it is for that node's koordlet.
func (r reconciler) normalizationRatio(ctx context.Context, name string) float64 {
	var node corev1.Node
	_ = r.Manager.GetClient().Get(ctx, client.ObjectKey{Name: name}, &node, client.UnsafeDisableDeepCopy)
	ratio, _ := extension.ReadCPUNormalizationRatio(node.Annotations)
	return ratio
}

func (r reconciler) restore(ctx context.Context) error {
	for next := ""; ; {
		var page analysis.RecommendationList
		if err := r.Manager.GetAPIReader().List(ctx, &page, client.Limit(pageSize), client.Continue(next)); err != nil {
			return err
		}
		for i := range page.Items {
			_ = r.track(&page.Items[i]) // Reconcile reports a bad spec
		}
		next = page.Continue
		if next == "" {
			return nil
		}
	}
}

func (r reconciler) track(recommendation *analysis.Recommendation) error {
	specErr, historyErr := r.tracker.track(recommendation)
	if historyErr != nil {
		r.Log.Warn("starting a history again", "recommendation", client.ObjectKeyFromObject(recommendation), "error", historyErr)
	}
	return specErr
}

func (r reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	name, object := request.NamespacedName, &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(analysis.GroupVersion.WithKind("Recommendation"))
	if err := r.Manager.GetClient().Get(ctx, name, object); apierrors.IsNotFound(err) {
		return r.create(ctx, name)
	} else if err != nil {
		return reconcile.Result{}, err
	}
	assessed := r.tracker.assess(name, time.Now())
	if !assessed.upToDate(&object.ObjectMeta, time.Now()) {
		var err error
		if assessed, err = r.update(ctx, name); err != nil {
			return controller.RetryStale(err)
		}
	}
	if assessed == nil {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{RequeueAfter: wait.Jitter(min(assessed.checkpointPeriod(), reviewPeriod), 0.2)}, nil
}

func (r reconciler) update(ctx context.Context, name types.NamespacedName) (*assessment, error) {
	recommendation := &analysis.Recommendation{}
	if err := r.Manager.GetAPIReader().Get(ctx, name, recommendation); err != nil {
		return nil, err
	}
	specErr, now := r.track(recommendation), time.Now()
	assessed := r.tracker.assess(name, now)
	if status, write := nextStatus(recommendation, assessed, specErr, now); write {
		recommendation.Status = status
		if err := r.Manager.GetClient().Status().Update(ctx, recommendation); err != nil {
			return nil, err
		}
		_ = r.track(recommendation) // notes what is saved now
	}
	return assessed, nil
}

// create makes a workload's Recommendation, owned by the workload so that it goes when that does.
func (r reconciler) create(ctx context.Context, name types.NamespacedName) (reconcile.Result, error) {
	owner, wanted := r.tracker.observeMissing(name, time.Now())
	if !wanted {
		return reconcile.Result{}, nil
	}
	apiVersion, later := automaticAPIVersion(owner.Kind), reconcile.Result{RequeueAfter: missingRetry}
	workload := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: owner.Kind}}
	err := r.Manager.GetAPIReader().Get(ctx, types.NamespacedName{Namespace: name.Namespace, Name: owner.Name}, workload)
	if apierrors.IsNotFound(err) || err == nil && workload.DeletionTimestamp != nil {
		return later, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	err = r.Manager.GetClient().Create(ctx, &analysis.Recommendation{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: name.Namespace, Name: name.Name,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: apiVersion, Kind: owner.Kind, Name: owner.Name, UID: workload.UID}},
		},
		Spec: analysis.RecommendationSpec{Target: analysis.Target{
			Type: analysis.TargetWorkload, Workload: &analysis.Workload{APIVersion: apiVersion, Kind: owner.Kind, Name: owner.Name},
		}},
	})
	if err != nil && !apierrors.IsAlreadyExists(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return reconcile.Result{}, err
	}
	return later, nil
}
