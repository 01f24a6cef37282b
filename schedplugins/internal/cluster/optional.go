package cluster

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/cache"

	"headroom.dev/headroom/internal/kube"
)

// How often the API server is asked for a resource that it lacks: while a pod waits for it, and otherwise.
const awaitedPoll, idlePoll = time.Second, time.Minute

// OptionalResource is a resource that the cluster may lack, gain or lose while the scheduler runs.
type OptionalResource struct {
	Group, Resource string
	// Versions is those that can be read, the preferred one first.
	Versions []string
	// Awaited reports whether a pod is waiting for the resource.
	Awaited func() bool
	// SetUnreadable is told why the resource cannot be read, or with "" that it can.
	SetUnreadable func(why string)
}

// OptionalWatch is an OptionalResource that is being watched.
type OptionalWatch struct {
	Store cache.Store

	OptionalResource
	discovery discovery.DiscoveryInterface
	listWatch func(version string) *cache.ListWatch
	version   atomic.Value
}

// WatchOptional watches a resource in all namespaces, and takes it as empty while it cannot be read. apply receives
// the newest state of an object, or nil once it is gone; key is namespace/name.
func WatchOptional[O any, T interface {
	*O
	kube.Object
}](c *Cluster, client discovery.DiscoveryInterface, resource OptionalResource, apply func(key string, object T)) (*OptionalWatch, error) {
	api, err := kube.New(c.log, c.config)
	if err != nil {
		return nil, err
	}
	w := &OptionalWatch{OptionalResource: resource, discovery: client, listWatch: func(version string) *cache.ListWatch {
		served := schema.GroupVersionResource{Group: resource.Group, Version: version, Resource: resource.Resource}
		return kube.For[O, T](api, served).Consistent().ListWatch()
	}}
	source := cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{ListWithContextFunc: w.list, WatchFuncWithContext: w.watch}, w)
	informer := cache.NewSharedIndexInformer(source, T(new(O)), 0, cache.Indexers{})
	w.Store = informer.GetStore()
	c.Run(informer)
	set := func(object T) { apply(kube.Key(object).String(), object) }
	remove := func(object T) { apply(kube.Key(object).String(), nil) }
	return w, errors.Join(informer.SetTransform(dropManagedFields), OnChange(c, informer, set, remove))
}

func dropManagedFields(received any) (any, error) {
	if object, ok := received.(metav1.Object); ok {
		object.SetManagedFields(nil)
	}
	return received, nil
}

// IsWatchListSemanticsUnSupported makes client-go begin with a list, which is where the version is chosen.
func (*OptionalWatch) IsWatchListSemanticsUnSupported() bool { return true }

// Version returns the version that is being watched, or "".
func (w *OptionalWatch) Version() string {
	version, _ := w.version.Load().(string)
	return version
}

// findVersion returns a version that can be read, or says why there is none.
func (w *OptionalWatch) findVersion(ctx context.Context) (version, unreadable string, err error) {
	isResource := func(r metav1.APIResource) bool { return r.Name == w.Resource }
	for _, version := range w.Versions {
		served, err := w.discovery.ServerResourcesForGroupVersion(w.Group + "/" + version)
		if err == nil && !slices.ContainsFunc(served.APIResources, isResource) {
			continue
		}
		if err == nil {
			_, err = w.listWatch(version).ListWithContext(ctx, metav1.ListOptions{Limit: 1})
		}
		switch {
		case err == nil:
			return version, "", nil
		case apierrors.IsForbidden(err):
			return "", "koord-scheduler may not list " + w.Resource + "." + w.Group + "; apply the chart's ClusterRole", nil
		case !apierrors.IsNotFound(err):
			return "", "", err
		}
	}
	return "", "the cluster does not serve " + w.Resource + "." + w.Group, nil
}

func (w *OptionalWatch) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	if options.Continue == "" {
		version, unreadable, err := w.findVersion(ctx)
		if err != nil {
			return nil, err
		}
		w.version.Store(version)
		w.SetUnreadable(unreadable)
	}
	if w.Version() == "" {
		return &internalversion.List{}, nil
	}
	return w.listWatch(w.Version()).ListWithContext(ctx, options)
}

// watch waits for a resource that could not be read, and then has the informer list again.
func (w *OptionalWatch) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if w.Version() != "" {
		return w.listWatch(w.Version()).WatchWithContext(ctx, options)
	}
	asked := time.Now()
	// The only error is the end of ctx, with which the informer stops too.
	_ = wait.PollUntilContextCancel(ctx, awaitedPoll, false, func(ctx context.Context) (bool, error) {
		if time.Since(asked) < idlePoll && !w.Awaited() {
			return false, nil
		}
		asked = time.Now()
		version, _, _ := w.findVersion(ctx)
		return version != "", nil
	})
	return nil, apierrors.NewResourceExpired("the resource is served now")
}
