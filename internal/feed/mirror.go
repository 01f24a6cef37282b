package feed

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"headroom.dev/headroom/internal/cluster"
)

// Object is an API object of any kind.
type Object interface {
	runtime.Object
	metav1.Object
}

// Mirror holds a record R for each object T of one kind. Its first list is a consistent read,
// and after that it never goes back in time.
type Mirror[T Object, R any] struct {
	feed feed[T, cluster.Key]

	mu      sync.RWMutex
	records map[cluster.Key]R
	// Every change up to version is in records. It is empty while a list is due.
	version string
}

// Reports is the source of NodeMetrics, given the client of the slo group.
func Reports(log *slog.Logger, client rest.Interface) cache.ListerWatcherWithContext {
	return reportSource{log, client}
}

// NewMirror returns an empty mirror.
func NewMirror[T Object, R any](log *slog.Logger, source cache.ListerWatcherWithContext, reduce func(T) R) *Mirror[T, R] {
	m := &Mirror[T, R]{records: map[cluster.Key]R{}}
	key := func(object T) cluster.Key {
		return cluster.Key{Namespace: object.GetNamespace(), Name: object.GetName()}
	}
	m.feed = feed[T, cluster.Key]{
		log: log, source: source, pageSize: 250, key: key,
		set: func(object T) {
			record := reduce(object)
			m.change(func() { m.records[key(object)] = record })
		},
		delete: func(key cluster.Key) { m.change(func() { delete(m.records, key) }) },
		stored: func() []cluster.Key {
			m.mu.RLock()
			defer m.mu.RUnlock()
			return slices.Collect(maps.Keys(m.records))
		},
		reached: func(version string) { m.change(func() { m.version = version }) },
	}
	return m
}

func (m *Mirror[T, R]) change(do func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	do()
}

// List fills the mirror once.
func (m *Mirror[T, R]) List(ctx context.Context) error {
	_, err := m.feed.list(ctx)
	return err
}

// Follow keeps the mirror up to date until ctx ends.
func (m *Mirror[T, R]) Follow(ctx context.Context) { m.feed.run(ctx, func() {}) }

// Current reports whether the mirror is complete and watching, and shows the write that returned
// a resource version. With "" it asks about no write.
func (m *Mirror[T, R]) Current(written string) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.version == "" || written == "" {
		return m.version != ""
	}
	order, err := resourceversion.CompareResourceVersion(m.version, written)
	return err == nil && order >= 0
}

// Records returns them all, in no order.
func (m *Mirror[T, R]) Records() []R {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.AppendSeq(make([]R, 0, len(m.records)), maps.Values(m.records))
}
