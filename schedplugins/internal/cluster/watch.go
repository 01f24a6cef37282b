package cluster

import (
	"fmt"
	"sync"

	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
	fwk "k8s.io/kube-scheduler/framework"

	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/kube"
)

// Event returns the name under which a plugin can ask, in EventsToRegister, for changes to a
// watched resource. Its queueing hint is given the stored values.
func Event(resource schema.GroupVersionResource) fwk.EventResource {
	return fwk.EventResource(resource.Resource + "." + resource.Version + "." + resource.Group)
}

// Watched is a custom resource that is being watched. Its client has a rate limit of its own.
type Watched[T kube.Object] struct {
	Client kube.Resource[T]
	Store  cache.Store
}

// Unchanged is the transform for Watch that stores whole objects.
func Unchanged[T any](object T) T { return object }

// Watch watches a custom resource in all namespaces.
//
// transform returns what to store of an object. If that is a T too, it may be called again on its own result.
//
// apply receives the newest state of an object, or nil once it is gone; key is namespace/name or name. Calls never
// overlap, and may repeat a state. A change is applied before the scheduling queue hears of it, so a pod that is
// requeued for it sees it.
func Watch[O any, T interface {
	*O
	kube.Object
}, S metav1.Object](
	c *Cluster, resource schema.GroupVersionResource, transform func(T) S, apply func(key string, stored S),
) (*Watched[T], error) {
	if _, twice := c.informers.ByResource[resource]; twice {
		return nil, fmt.Errorf("%s is watched twice", resource)
	}
	api, err := kube.New(c.log, c.config, scheduling.AddToScheme, sigs.AddToScheme, slo.AddToScheme, nrt.AddToScheme)
	if err != nil {
		return nil, err
	}
	client := kube.For[O, T](api, resource)
	informer := cache.NewSharedIndexInformer(client.Consistent().ListWatch(), T(new(O)), 0, cache.Indexers{})
	err = informer.SetTransform(func(received any) (any, error) {
		if object, ok := received.(T); ok {
			object.SetManagedFields(nil)
			return transform(object), nil
		}
		return received, nil
	})
	if err != nil {
		return nil, err
	}
	var applying sync.Mutex
	watch := &applyingInformer{SharedIndexInformer: informer, apply: func(object any) {
		key, _ := cache.DeletionHandlingMetaNamespaceKeyFunc(object)
		applying.Lock()
		defer applying.Unlock()
		newest, _, _ := informer.GetStore().GetByKey(key)
		stored, _ := newest.(S)
		apply(key, stored)
	}}
	c.informers.ByResource[resource] = watch
	return &Watched[T]{client, informer.GetStore()}, c.Handle(watch, cache.ResourceEventHandlerFuncs{})
}

// applyingInformer is an informer that applies each change before it tells a handler.
type applyingInformer struct {
	cache.SharedIndexInformer
	apply func(object any)
}

func (w *applyingInformer) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	return w.SharedIndexInformer.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(object any, initial bool) {
			w.apply(object)
			handler.OnAdd(object, initial)
		},
		UpdateFunc: func(old, object any) {
			w.apply(object)
			handler.OnUpdate(old, object)
		},
		DeleteFunc: func(object any) {
			w.apply(object)
			handler.OnDelete(object)
		},
	})
}
