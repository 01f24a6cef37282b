package cluster

import (
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	fwk "k8s.io/kube-scheduler/framework"
)

// Source describes a custom resource to watch. Object is its API type and Kept what is stored of it.
type Source[Object runtime.Object, Kept metav1.Object] struct {
	Resource    schema.GroupVersionResource
	AddToScheme func(*runtime.Scheme) error
	// Object is an empty one.
	Object Object
	// Keep returns what is worth storing. If Kept is Object, it may be called again on its own result.
	Keep func(Object) Kept
	// Apply receives the newest state of an object, or nil once it is gone; key is namespace/name
	// or name. Calls never overlap, and may repeat a state. A change is applied before the
	// scheduling queue hears of it, so a pod that it wakes sees it.
	Apply func(key string, kept Kept)
}

// Event returns the name under which a plugin can ask, in EventsToRegister, for changes to a
// watched resource. Its queueing hint is given Kept values.
func Event(resource schema.GroupVersionResource) fwk.EventResource {
	return fwk.EventResource(resource.Resource + "." + resource.Version + "." + resource.Group)
}

// RESTClient returns a typed client for a group of custom resources.
func (c *Cluster) RESTClient(groupVersion schema.GroupVersion, addToScheme func(*runtime.Scheme) error) (*rest.RESTClient, error) {
	scheme := runtime.NewScheme()
	if err := addToScheme(scheme); err != nil {
		return nil, err
	}
	config := rest.CopyConfig(c.config)
	config.GroupVersion, config.APIPath = &groupVersion, "/apis"
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	return rest.RESTClientFor(config)
}

// Watch follows a custom resource in all namespaces, and returns the store of Kept values.
func Watch[Object runtime.Object, Kept metav1.Object](c *Cluster, source Source[Object, Kept]) (cache.Indexer, error) {
	if _, twice := c.watches[source.Resource]; twice {
		return nil, fmt.Errorf("%s is watched twice", source.Resource)
	}
	client, err := c.RESTClient(source.Resource.GroupVersion(), source.AddToScheme)
	if err != nil {
		return nil, err
	}
	informer := cache.NewSharedIndexInformer(listWatch(client, source.Resource.Resource, source.Object), source.Object, 0, cache.Indexers{})
	err = informer.SetTransform(func(received any) (any, error) {
		if object, ok := received.(Object); ok {
			return dropManagedFields(source.Keep(object))
		}
		return received, nil
	})
	if err != nil {
		return nil, err
	}
	var applying sync.Mutex
	watch := &appliedFirst{SharedIndexInformer: informer, apply: func(object any) {
		key, _ := cache.DeletionHandlingMetaNamespaceKeyFunc(object)
		applying.Lock()
		defer applying.Unlock()
		stored, _, _ := informer.GetStore().GetByKey(key)
		kept, _ := stored.(Kept)
		source.Apply(key, kept)
	}}
	c.watches[source.Resource] = watch
	return informer.GetIndexer(), c.Handle(watch, cache.ResourceEventHandlerFuncs{})
}

// appliedFirst is an informer that applies each change before it tells a handler.
type appliedFirst struct {
	cache.SharedIndexInformer
	apply func(object any)
}

func (w *appliedFirst) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	return w.SharedIndexInformer.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc:    func(object any, initial bool) { w.apply(object); handler.OnAdd(object, initial) },
		UpdateFunc: func(old, object any) { w.apply(object); handler.OnUpdate(old, object) },
		DeleteFunc: func(object any) { w.apply(object); handler.OnDelete(object) },
	})
}
