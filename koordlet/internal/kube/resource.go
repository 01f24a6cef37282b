package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// Object is a pointer to an API type.
type Object[T any] interface {
	*T
	runtime.Object
	metav1.Object
}

// List is a pointer to an API list type.
type List[L any] interface {
	*L
	runtime.Object
}

// Resource returns a typed client for one resource, in one namespace or, with "", in all or none:
//
//	kube.Resource[corev1.Pod, corev1.PodList](client, corev1.SchemeGroupVersion.WithResource("pods"), "default")
func Resource[T, L any, PT Object[T], PL List[L]](c *Client, resource schema.GroupVersionResource, namespace string) (*gentype.ClientWithList[PT, PL], error) {
	groupVersion := resource.GroupVersion()
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(groupVersion, PT(new(T)), PL(new(L)))
	metav1.AddToGroupVersion(scheme, groupVersion)
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)

	config := rest.CopyConfig(c.config)
	config.GroupVersion = &groupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.QPS, config.Burst = 20, 50
	config.APIPath = "/apis"
	var options []gentype.Option[PT]
	if resource.Group == corev1.GroupName {
		config.APIPath = "/api"
		options = append(options, gentype.PrefersProtobuf[PT]())
	}
	client, err := rest.RESTClientForConfigAndClient(config, c.http)
	if err != nil {
		return nil, err
	}
	return gentype.NewClientWithList(resource.Resource, client, runtime.NewParameterCodec(scheme), namespace,
		func() PT { return new(T) }, func() PL { return new(L) }, options...), nil
}

// Mirror is a local copy of the objects that a selector matches.
type Mirror[PT runtime.Object] struct {
	store  cache.Store
	synced cache.InformerSynced
}

// Watch keeps a Mirror until ctx ends, retrying for as long as the server is away.
// trim drops what is not worth keeping from each object, in place. changed must not block.
func Watch[T, L any, PT Object[T], PL List[L]](ctx context.Context, c *Client, resource schema.GroupVersionResource,
	selector fields.Selector, trim func(PT), changed func(),
) (*Mirror[PT], error) {
	client, err := Resource[T, L, PT, PL](c, resource, "")
	if err != nil {
		return nil, err
	}
	store, controller := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: PT(new(T)),
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				options.FieldSelector = selector.String()
				return client.List(ctx, options)
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				options.FieldSelector = selector.String()
				return client.Watch(ctx, options)
			},
		},
		Transform: func(object any) (any, error) {
			if typed, ok := object.(PT); ok {
				typed.SetManagedFields(nil)
				trim(typed)
			}
			return object, nil
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(any) { changed() },
			UpdateFunc: func(_, _ any) { changed() },
			DeleteFunc: func(any) { changed() },
		},
	})
	go controller.RunWithContext(ctx)
	go func() {
		// An empty first list calls no handler, yet it is news.
		if cache.WaitForCacheSync(ctx.Done(), controller.HasSynced) {
			changed()
		}
	}()
	return &Mirror[PT]{store: store, synced: controller.HasSynced}, nil
}

// Objects returns the copies, which are shared and must not be changed.
// known is false until the server has answered once, and for a nil Mirror.
func (m *Mirror[PT]) Objects() (objects []PT, known bool) {
	if m == nil || !m.synced() {
		return nil, false
	}
	for _, object := range m.store.List() {
		objects = append(objects, object.(PT))
	}
	return objects, true
}
