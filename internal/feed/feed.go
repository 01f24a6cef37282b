// Package feed keeps a cluster.Store up to date from the API server.
//
// It lists a page at a time and drops each object once it is stored. client-go's reflector
// holds a whole list at once, and that peak would set the manager's memory limit.
package feed

import (
	"context"
	"errors"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"k8s.io/utils/clock"
)

// feed mirrors one kind, whose objects are T and are stored under keys K.
type feed[T runtime.Object, K comparable] struct {
	log      *slog.Logger
	source   cache.ListerWatcherWithContext
	pageSize int64

	key    func(T) K
	set    func(T)
	delete func(K)
	stored func() []K
	// reached, if set, hears up to which version every change is stored, and "" when the watch is lost.
	reached func(version string)
}

func (f *feed[T, K]) reach(version string) {
	if f.reached != nil {
		f.reached(version)
	}
}

// run follows the kind until ctx ends, and calls synced after each complete list.
func (f *feed[T, K]) run(ctx context.Context, synced func()) {
	backoff := wait.Backoff{Duration: time.Second, Factor: 2, Jitter: 0.5, Steps: 5, Cap: 30 * time.Second}
	_ = backoff.DelayWithReset(clock.RealClock{}, 2*time.Minute).Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		version, err := f.list(ctx)
		if err == nil {
			f.reach(version)
			synced()
			err = f.watch(ctx, version)
			f.reach("")
		}
		if ctx.Err() == nil {
			f.log.Warn("listing again", "error", err)
		}
		return false, nil
	})
}

func (f *feed[T, K]) list(ctx context.Context) (version string, err error) {
	gone := map[K]struct{}{}
	for _, key := range f.stored() {
		gone[key] = struct{}{}
	}
	for options := (metav1.ListOptions{Limit: f.pageSize}); ; {
		page, err := f.source.ListWithContext(ctx, options)
		if err != nil {
			return "", err
		}
		if err := meta.EachListItem(page, func(item runtime.Object) error {
			delete(gone, f.key(item.(T)))
			f.set(item.(T))
			return nil
		}); err != nil {
			return "", err
		}
		list, err := meta.ListAccessor(page)
		if err != nil {
			return "", err
		}
		if options.Continue = list.GetContinue(); options.Continue == "" {
			for key := range gone {
				f.delete(key)
			}
			return list.GetResourceVersion(), nil
		}
	}
}

// watch returns only when the watch cannot be resumed.
func (f *feed[T, K]) watch(ctx context.Context, version string) error {
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, version, f.source)
	if err != nil {
		return err
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		switch event.Type {
		case watch.Added, watch.Modified:
			f.set(event.Object.(T))
		case watch.Deleted:
			f.delete(f.key(event.Object.(T)))
		case watch.Error:
			return apierrors.FromObject(event.Object)
		}
		f.reach(event.Object.(metav1.Object).GetResourceVersion())
	}
	return errors.New("the watch ended")
}
