package cluster

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// patchesPerSecond bounds what one Publisher asks of the API server.
const patchesPerSecond = 25

// Publisher keeps the status of a kind true to what the scheduler knows. The kind has no status subresource.
type Publisher[Object metav1.Object] struct {
	Client   rest.Interface
	Resource string
	Store    cache.Store
	// Changes must grow whenever Wanted or the Store may have changed.
	Changes func() uint64
	// Wanted is called once a round. Its result returns an object as it should be, and leaves its argument alone.
	Wanted func() func(Object) Object

	// last is the key at which the previous round ran out of patches.
	last string
}

// Run is a job for WhenLeading.
func (p *Publisher[Object]) Run(ctx context.Context) {
	var published uint64
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if changes := p.Changes(); changes != published && p.round(ctx) {
			published = changes
		}
	}, time.Second)
}

func (p *Publisher[Object]) round(ctx context.Context) (complete bool) {
	keys, wanted, budget := p.Store.ListKeys(), p.Wanted(), patchesPerSecond
	slices.Sort(keys)
	start, _ := slices.BinarySearch(keys, p.last)
	complete = true
	for _, key := range slices.Concat(keys[start:], keys[:start]) {
		stored, exists, _ := p.Store.GetByKey(key)
		if !exists {
			continue
		}
		old := stored.(Object)
		next := wanted(old)
		if equality.Semantic.DeepEqual(old, next) {
			continue
		}
		if budget--; budget < 0 {
			p.last = key
			return false
		}
		if err := p.patch(ctx, old, next); err != nil && !apierrors.IsNotFound(err) {
			klog.FromContext(ctx).Error(err, "Cannot write a status", "resource", p.Resource, "object", key)
			complete = false
		}
	}
	return complete
}

func (p *Publisher[Object]) patch(ctx context.Context, old, next Object) error {
	before, err := json.Marshal(old)
	if err != nil {
		return err
	}
	after, err := json.Marshal(next)
	if err != nil {
		return err
	}
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(before, after, before)
	if err != nil {
		return err
	}
	return p.Client.Patch(types.MergePatchType).Namespace(old.GetNamespace()).Resource(p.Resource).Name(old.GetName()).Body(patch).Do(ctx).Error()
}
