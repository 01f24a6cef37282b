package kube

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	watchtools "k8s.io/client-go/tools/watch"
	"k8s.io/utils/clock"
)

// Sink is a store that Follow keeps up to date. Calls never overlap, and never go back in time.
type Sink[T Object] struct {
	// Set receives each new or changed object, and every object again when the resource is relisted.
	Set func(T)
	// Delete may name an object that was never set.
	Delete func(types.NamespacedName)
	// Keys returns what the store contains, so that a relist can delete what has gone.
	Keys func() []types.NamespacedName
	// Progress, if set, receives the resource version up to which every change is stored, and "" when the watch is lost.
	Progress func(resourceVersion string)
}

// Key returns an object's namespace and name.
func Key(object Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

// Follow lists and watches into sink until ctx ends, and relists whenever the watch cannot be resumed.
//
// It does a reflector's job with one page of objects in memory. A reflector transforms objects as they arrive only if the
// API server streams the list, which depends on its release, its feature gates and its etcd. Otherwise it gathers all
// pages before it transforms any, and the pods of 5,000 nodes come to gigabytes.
func (r Resource[T]) Follow(ctx context.Context, sink Sink[T]) {
	if sink.Progress == nil {
		sink.Progress = func(string) {}
	}
	backoff := wait.Backoff{Duration: time.Second, Factor: 2, Jitter: 0.5, Steps: 5, Cap: 30 * time.Second}
	delay := backoff.DelayWithReset(clock.RealClock{}, 2*time.Minute)
	_ = delay.Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		err := r.listAndWatch(ctx, sink)
		if ctx.Err() == nil {
			r.client.log.Warn("listing again", "resource", r.resource.Resource, "error", err)
		}
		return false, nil
	})
}

func (r Resource[T]) listAndWatch(ctx context.Context, sink Sink[T]) error {
	gone := sets.New(sink.Keys()...)
	resourceVersion, err := r.each(ctx, func(object T) {
		gone.Delete(Key(object))
		sink.Set(object)
	})
	if err != nil {
		return err
	}
	for key := range gone {
		sink.Delete(key)
	}
	sink.Progress(resourceVersion)
	defer sink.Progress("")

	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, resourceVersion, r.ListWatch())
	if err != nil {
		return err
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		if event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		object := event.Object.(T)
		if event.Type == watch.Deleted {
			sink.Delete(Key(object))
		} else {
			sink.Set(object)
		}
		sink.Progress(object.GetResourceVersion())
	}
	return errors.New("the watch ended")
}
