package kube

import (
	"context"

	"k8s.io/client-go/tools/cache"
)

// Cache is a typed view of a running informer.
type Cache[T Object] struct {
	store  cache.Store
	synced cache.InformerSynced
}

// StartCache runs an informer until ctx ends. Each object loses its managed fields, and whatever else trim drops from it
// in place; trim may be nil, and may see an object twice. changed is called after the first list and after each change,
// and must not block.
func (r Resource[T]) StartCache(ctx context.Context, trim func(T), changed func()) *Cache[T] {
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType:    r.newObject(),
		ListerWatcher: r.ListWatch(),
		Transform: func(item any) (any, error) {
			if object, ok := item.(T); ok {
				object.SetManagedFields(nil)
				if trim != nil {
					trim(object)
				}
			}
			return item, nil
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(any) { changed() },
			UpdateFunc: func(_, _ any) { changed() },
			DeleteFunc: func(any) { changed() },
		},
	})
	go informer.RunWithContext(ctx)
	go func() {
		// An empty first list calls no handler.
		if cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
			changed()
		}
	}()
	return &Cache[T]{store: store, synced: informer.HasSynced}
}

// Objects returns the cached objects, which are shared and must not be changed.
// synced is false until the first list is complete, and for a nil Cache.
func (c *Cache[T]) Objects() (objects []T, synced bool) {
	if c == nil || !c.synced() {
		return nil, false
	}
	for _, item := range c.store.List() {
		objects = append(objects, item.(T))
	}
	return objects, true
}
