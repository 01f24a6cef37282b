package controller

import (
	"context"
	"encoding/json"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
)

type nodeMetrics struct{ *Env }

// AddNodeMetric keeps one NodeMetric for each node, whose spec tells the koordlet what to report.
func AddNodeMetric(env *Env) error {
	return env.perNode("nodemetric").WatchesRawSource(env.storeChanges()).Complete(nodeMetrics{env})
}

func (r nodeMetrics) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	api, report := r.Manager.GetClient(), r.Store.Report(request.Name)
	metric := &slo.NodeMetric{ObjectMeta: metav1.ObjectMeta{Name: request.Name}}
	node, err := r.node(ctx, request.Name)
	if node == nil {
		if err == nil {
			err = client.IgnoreNotFound(api.Delete(ctx, metric))
		}
		return reconcile.Result{}, err
	}

	// The overcommit controller reports a bad override.
	strategy, _ := r.Settings.Current().Colocation(&node.ObjectMeta)
	metric.Spec.CollectPolicy = strategy.CollectPolicy()
	if report == nil {
		// One that exists may be missing from the store because its status cannot be read. It still needs its spec.
		if err := api.Create(ctx, metric.DeepCopy()); !apierrors.IsAlreadyExists(err) {
			return reconcile.Result{}, err
		}
	} else if equality.Semantic.DeepEqual(report.Spec, metric.Spec) {
		return reconcile.Result{}, nil
	}
	spec, err := json.Marshal(metric.Spec)
	if err != nil {
		return reconcile.Result{}, err
	}
	patch := `[{"op":"add","path":"/spec","value":` + string(spec) + `}]`
	// Only the metadata of the reply is decoded, so a status that cannot be read is no error.
	patched := &metav1.PartialObjectMetadata{ObjectMeta: metric.ObjectMeta}
	patched.SetGroupVersionKind(slo.GroupVersion.WithKind("NodeMetric"))
	return RetryStale(api.Patch(ctx, patched, client.RawPatch(types.JSONPatchType, []byte(patch))))
}
