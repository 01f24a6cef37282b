package state

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"headroom.dev/headroom/internal/kube"
)

// Cache keeps a record R for each object T of one resource. It starts from a consistent read, and never goes back in time.
type Cache[T kube.Object, R any] struct {
	name     string
	resource kube.Resource[T]
	recordOf func(T) R

	mu      sync.RWMutex
	records map[types.NamespacedName]R
	// Every change up to version is in records. It is empty while a list is due.
	version string
}

// addCache gives the cluster a cache of a resource.
func addCache[O, R any, T interface {
	*O
	kube.Object
}](c *Cluster, resource schema.GroupVersionResource, recordOf func(T) R) *Cache[T, R] {
	cache := newCache(c, resource, recordOf)
	c.caches = append(c.caches, cache)
	return cache
}

func newCache[O, R any, T interface {
	*O
	kube.Object
}](c *Cluster, resource schema.GroupVersionResource, recordOf func(T) R) *Cache[T, R] {
	return &Cache[T, R]{
		name:     resource.Resource,
		resource: kube.For[O, T](c.Client, resource),
		recordOf: recordOf,
		records:  map[types.NamespacedName]R{},
	}
}

func (c *Cache[T, R]) list(ctx context.Context) error {
	if err := c.resource.Each(ctx, c.set); err != nil {
		return fmt.Errorf("listing %s: %w", c.name, err)
	}
	return nil
}

func (c *Cache[T, R]) follow(ctx context.Context) {
	c.resource.Follow(ctx, kube.Sink[T]{Set: c.set, Delete: c.delete, Keys: c.keys, Progress: c.setVersion})
}

func (c *Cache[T, R]) set(object T) {
	record := c.recordOf(object)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.records[kube.Key(object)] = record
}

func (c *Cache[T, R]) delete(key types.NamespacedName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.records, key)
}

func (c *Cache[T, R]) keys() []types.NamespacedName {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Keys(c.records))
}

func (c *Cache[T, R]) setVersion(version string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.version = version
}

// Synced reports whether the cache is complete and watching, and shows the write that returned
// a resource version. With "" it asks about no write.
func (c *Cache[T, R]) Synced(written string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.version == "" || written == "" {
		return c.version != ""
	}
	order, err := resourceversion.CompareResourceVersion(c.version, written)
	return err == nil && order >= 0
}

// Records returns them all, in no order.
func (c *Cache[T, R]) Records() []R {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.AppendSeq(make([]R, 0, len(c.records)), maps.Values(c.records))
}
