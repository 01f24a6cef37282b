package controller

import (
	"context"
	"fmt"

	schedulingv1 "k8s.io/api/scheduling/v1"
	schedulingv1ac "k8s.io/client-go/applyconfigurations/scheduling/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"headroom.dev/headroom/apis/extension"
)

type priorityClasses struct {
	*Env
	// deleted keeps each class between its deletion and its creation, which may have to be retried.
	deleted map[string]*schedulingv1.PriorityClass
}

// AddPriorityClasses replaces Headroom's own classes for lent work where they outrank services. A value cannot
// be edited, so no upgrade of the chart could do it. A pod keeps the priority that it was created with.
//
// It looks only at the start, so as not to fight a rollback.
func AddPriorityClasses(env *Env) error {
	controller := builder.ControllerManagedBy(env.Manager).Named("priorityclass")
	for _, class := range []extension.PriorityClass{extension.PriorityMid, extension.PriorityBatch, extension.PriorityFree} {
		controller = controller.WatchesRawSource(Once(string(class)))
	}
	return controller.Complete(&priorityClasses{env, map[string]*schedulingv1.PriorityClass{}})
}

func (r *priorityClasses) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	api, old := r.Manager.GetClient(), &schedulingv1.PriorityClass{}
	err := r.Manager.GetAPIReader().Get(ctx, request.NamespacedName, old)
	if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	if err == nil {
		if old.Value < 0 || old.Labels["app.kubernetes.io/part-of"] != "headroom" {
			return reconcile.Result{}, nil
		}
		r.deleted[old.Name] = old
		if err := api.Delete(ctx, old, client.Preconditions{UID: &old.UID}); client.IgnoreNotFound(err) != nil {
			return reconcile.Result{}, fmt.Errorf("delete PriorityClass %s, to give it a negative value: %w", old.Name, err)
		}
	}
	old = r.deleted[request.Name]
	if old == nil {
		return reconcile.Result{}, nil
	}

	// An apply, unlike a create, can be allowed for these names alone. The labels and annotations say whose the class is.
	value := extension.PriorityClass(old.Name).Value()
	class := schedulingv1ac.PriorityClass(old.Name).WithLabels(old.Labels).WithAnnotations(old.Annotations).
		WithValue(value).WithDescription(old.Description).WithPreemptionPolicy(*old.PreemptionPolicy)
	if err := api.Apply(ctx, class, client.FieldOwner("koord-manager")); err != nil {
		return reconcile.Result{}, fmt.Errorf("create PriorityClass %s again: %w", old.Name, err)
	}
	r.Log.Info("replaced a PriorityClass that outranked services", "name", old.Name, "old", old.Value, "new", value)
	return reconcile.Result{}, nil
}
