package controller

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/apis/sloconfig"
)

type nodeSLOs struct {
	*Env
	badOverride, refused, unprotected, overlending *Warner
}

// AddNodeSLO keeps one NodeSLO for each node, with the configuration that applies to it.
func AddNodeSLO(env *Env) error {
	return env.perNode("nodeslo").Watches(&slo.NodeSLO{}, &handler.EnqueueRequestForObject{}).
		Complete(&nodeSLOs{env, env.Warner("InvalidOverride"), env.Warner("NodeSLORefused"), env.Warner("ProtectionOff"),
			env.Warner("LendingTooHigh")})
}

func (r *nodeSLOs) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	api, object := r.Manager.GetClient(), &slo.NodeSLO{}
	if err := api.Get(ctx, request.NamespacedName, object); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	exists := object.ResourceVersion != ""
	node, err := r.node(ctx, request.Name)
	if node == nil {
		r.badOverride.Set(request.Name, nil, "")
		r.refused.Set(request.Name, nil, "")
		r.unprotected.Set(request.Name, nil, "")
		if err == nil && exists {
			err = client.IgnoreNotFound(api.Delete(ctx, object))
		}
		return reconcile.Result{}, err
	}

	config := r.Settings.Current()
	r.unprotected.Set(node.Name, node, strings.Join(config.Unprotected(&node.ObjectMeta), "; "))
	r.overlending.Set(node.Name, node, strings.Join(config.Overlending(&node.ObjectMeta), "; "))
	spec, errs := config.NodeSLO(&node.ObjectMeta)
	r.badOverride.Set(node.Name, node, sloconfig.Describe(errs))
	spec.Extensions = object.Spec.Extensions
	if exists && sameSLO(object.Spec, spec) {
		return reconcile.Result{}, nil
	}
	object.Name, object.Spec = node.Name, spec
	// A CRD older than the manager would otherwise drop the newer fields without a word.
	strict := client.FieldValidation("Strict")
	if exists {
		err = api.Update(ctx, object, strict)
	} else {
		err = api.Create(ctx, object, strict)
	}
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		r.refused.Set(node.Name, node, err.Error())
	} else if err == nil {
		r.refused.Set(node.Name, nil, "")
	}
	return RetryStale(err)
}

// sameSLO allows for the defaults that the API server adds to the QoS strategy.
func sameSLO(a, b slo.NodeSLOSpec) bool {
	a.ResourceQOSStrategy, b.ResourceQOSStrategy = a.WithDefaults().ResourceQOSStrategy, b.WithDefaults().ResourceQOSStrategy
	return equality.Semantic.DeepEqual(a, b)
}
