package controller

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/manager/internal/normalize"
)

type normalizer struct {
	*Env
	fault *Warner
	// backoff paces the writes to a node on which the node webhook has not acted.
	backoff workqueue.TypedRateLimiter[string]
}

// AddNormalization gives each node its CPU normalization and amplification ratios.
func AddNormalization(env *Env) error {
	return env.watchTopology(env.perNode("normalization")).WatchesRawSource(env.storeChanges()).Complete(&normalizer{
		Env:     env,
		fault:   env.Warner("NotNormalized"),
		backoff: workqueue.NewTypedItemExponentialFailureRateLimiter[string](500*time.Millisecond, 5*time.Minute),
	})
}

func (r *normalizer) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	node, err := r.node(ctx, request.Name)
	if node == nil {
		r.fault.Set(request.Name, nil, "")
		r.backoff.Forget(request.Name)
		return reconcile.Result{}, err
	}
	reported, err := r.topology(ctx, node.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	config := r.Settings.Current()
	strategy, labelErrs := config.Normalization(node.Labels)
	cpu, cpuErr := extension.ReadCPUBasicInfo(reported.Annotations)

	wanted := node.DeepCopy()
	ratioErr := normalize.Annotate(&wanted.ObjectMeta, strategy, config.Amplification(node.Labels), cpu)
	fault := ""
	if err := errors.Join(labelErrs.ToAggregate(), cpuErr, ratioErr); err != nil {
		fault = err.Error()
	}
	r.fault.Set(node.Name, node, fault)

	requested := r.Requested(node)
	if sameResources(node, wanted) && normalize.UpToDate(node, requested) {
		r.backoff.Forget(node.Name)
		return reconcile.Result{}, nil
	}
	// The node webhook alone rewrites allocatable. Even a patch that changes nothing passes through it.
	if err := r.patchNode(ctx, node, wanted); err != nil || normalize.UpToDate(wanted, requested) {
		return RetryStale(err)
	}
	return reconcile.Result{RequeueAfter: r.backoff.When(node.Name)}, nil
}
