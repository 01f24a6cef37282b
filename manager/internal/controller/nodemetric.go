package controller

import (
	"context"
	"encoding/json"

	"k8s.io/apimachinery/pkg/api/equality"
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
		if err == nil && report != nil {
			err = client.IgnoreNotFound(api.Delete(ctx, metric))
		}
		return reconcile.Result{}, err
	}

	// The overcommit controller reports a bad override.
	strategy, _ := r.Settings.Current().Colocation(&node.ObjectMeta)
	metric.Spec.CollectPolicy = strategy.CollectPolicy()
	switch {
	case report == nil:
		return reconcile.Result{}, client.IgnoreAlreadyExists(api.Create(ctx, metric.DeepCopy()))
	case equality.Semantic.DeepEqual(report.Spec, metric.Spec):
		return reconcile.Result{}, nil
	}
	spec, err := json.Marshal(metric.Spec)
	if err != nil {
		return reconcile.Result{}, err
	}
	patch := `[{"op":"add","path":"/spec","value":` + string(spec) + `}]`
	return RetryStale(api.Patch(ctx, &slo.NodeMetric{ObjectMeta: metric.ObjectMeta}, client.RawPatch(types.JSONPatchType, []byte(patch))))
}
