package controller

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"headroom.dev/headroom/apis/extension"
	profiles "headroom.dev/headroom/apis/quota/v1alpha1"
	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
	"headroom.dev/headroom/manager/internal/quotas"
)

const (
	// nodeBatchDelay batches the changes of many nodes into one write of each root.
	nodeBatchDelay = time.Second
	// quotaResync repairs a root that was edited, and retries one that was refused.
	quotaResync = 30 * time.Second
)

type quotaProfiles struct {
	*Env
	invalid *Warner
}

// AddQuotaProfiles keeps the root quota of each ElasticQuotaProfile as large as its nodes.
// A root outlives its profile, so that deleting one by mistake does not lift its tree's limits.
func AddQuotaProfiles(env *Env) error {
	everyProfile := func(ctx context.Context, q queue) {
		var all profiles.ElasticQuotaProfileList
		if env.Manager.GetClient().List(ctx, &all, client.UnsafeDisableDeepCopy) == nil {
			for i := range all.Items {
				q.AddAfter(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&all.Items[i])}, nodeBatchDelay)
			}
		}
	}
	deleted := func(ctx context.Context, _ event.DeleteEvent, q queue) { everyProfile(ctx, q) }
	return builder.ControllerManagedBy(env.Manager).Named("quotaprofile").For(&profiles.ElasticQuotaProfile{}).
		Watches(&sigs.ElasticQuota{}, handler.Funcs{DeleteFunc: deleted}).
		Watches(&corev1.Node{}, handler.Funcs{
			CreateFunc: func(ctx context.Context, _ event.CreateEvent, q queue) { everyProfile(ctx, q) },
			DeleteFunc: deleted,
			UpdateFunc: func(ctx context.Context, update event.UpdateEvent, q queue) {
				old, node := update.ObjectOld.(*corev1.Node), update.ObjectNew.(*corev1.Node)
				if !maps.Equal(old.Labels, node.Labels) || !equality.Semantic.DeepEqual(old.Status.Allocatable, node.Status.Allocatable) {
					everyProfile(ctx, q)
				}
			},
		}).
		Complete(&quotaProfiles{env, env.Warner("InvalidQuotaProfile")})
}

func (r *quotaProfiles) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	api, profile := r.Manager.GetClient(), &profiles.ElasticQuotaProfile{}
	if err := api.Get(ctx, request.NamespacedName, profile); err != nil {
		r.invalid.Set(request.String(), nil, "")
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	wanted := profile.DeepCopy()
	fault, err := r.applyRoot(ctx, wanted)
	if err != nil {
		return reconcile.Result{}, err
	}
	wanted.Status.Fault = fault
	r.invalid.Set(request.String(), profile, fault)
	if !equality.Semantic.DeepEqual(profile.Status, wanted.Status) {
		err = client.IgnoreNotFound(api.Patch(ctx, wanted, client.MergeFrom(profile)))
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: quotaResync}, nil
}

// applyRoot writes the root, and its figures into the profile's status. With a fault, both stay as they were.
func (r *quotaProfiles) applyRoot(ctx context.Context, profile *profiles.ElasticQuotaProfile) (fault string, err error) {
	api, present := r.Manager.GetClient(), &sigs.ElasticQuota{}
	read, err := quotas.ReadProfile(profile)
	if err != nil {
		return err.Error(), nil
	}
	err = api.Get(ctx, client.ObjectKey{Namespace: profile.Namespace, Name: profile.Spec.QuotaName}, present)
	if client.IgnoreNotFound(err) != nil {
		return "", err
	}
	owner := present.Labels[extension.LabelQuotaProfile]
	if owner != profile.Name && r.hasRoot(ctx, profile.Namespace, owner, present.Name) {
		return fmt.Sprintf("spec.quotaName: %s is the root of profile %s; choose another name", present.Name, owner), nil
	}
	var nodes corev1.NodeList
	if err := api.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return "", err
	}
	root, selected := read.Root(nodes.Items, present.Labels[extension.LabelQuotaTreeID])
	body, err := json.Marshal(root)
	if err != nil {
		return "", err
	}
	// Applying leaves the scheduler's fields alone, and drops the labels and resources that the profile no longer has.
	err = api.Patch(ctx, root.DeepCopy(), client.RawPatch(types.ApplyPatchType, body),
		client.FieldOwner("koord-manager"), client.ForceOwnership)
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
		return err.Error(), nil
	}
	profile.Status.Nodes, profile.Status.Total = selected, root.Spec.Min
	return "", err
}

// hasRoot reports whether a profile exists and still names a quota as its root.
func (r *quotaProfiles) hasRoot(ctx context.Context, namespace, name, root string) bool {
	profile := &profiles.ElasticQuotaProfile{}
	err := r.Manager.GetClient().Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, profile)
	return err == nil && profile.Spec.QuotaName == root
}
