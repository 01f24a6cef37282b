package upstream

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/informers"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// newInformerFactory is kube-scheduler's, except that its first list of pods is never stale. A stale one could lack the
// last leader's bindings, whose exclusive CPUs would then be given out again.
func newInformerFactory(client kubernetes.Interface) informers.SharedInformerFactory {
	activePods := func(options *metav1.ListOptions) {
		options.FieldSelector = "status.phase!=Succeeded,status.phase!=Failed"
		if options.ResourceVersion == "0" {
			options.ResourceVersion = ""
		}
	}
	factory := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithTransform(dropManagedFields))
	factory.InformerFor(&corev1.Pod{}, func(client kubernetes.Interface, resync time.Duration) cache.SharedIndexInformer {
		return coreinformers.NewFilteredPodInformer(client, metav1.NamespaceAll, resync, cache.Indexers{}, activePods)
	})
	return factory
}

func dropManagedFields(object any) (any, error) {
	if typed, ok := object.(metav1.Object); ok {
		typed.SetManagedFields(nil)
	}
	return object, nil
}

// Informers is what plugins add to kube-scheduler's own informers. All of it starts once this process is the leader.
type Informers struct {
	// ByResource is the informers of custom resources. A plugin may name them in EventsToRegister.
	ByResource map[schema.GroupVersionResource]cache.SharedIndexInformer
	// Others is the informers that the scheduling queue need not hear from.
	Others []cache.SharedInformer
	// Synced must all be true before a pod is scheduled.
	Synced []cache.InformerSynced
	// Jobs then run, each in its own goroutine.
	Jobs []func(context.Context)
}

// dynamicFactory replaces kube-scheduler's dynamic informer factory, which would keep a second, complete copy of every
// kind that a plugin names in EventsToRegister. It is also the only hook between winning the lease and the first
// scheduling cycle.
type dynamicFactory struct {
	ctx context.Context
	*Informers
}

func (f dynamicFactory) Start(stop <-chan struct{}) {
	for _, informer := range f.ByResource {
		go informer.Run(stop)
	}
	for _, informer := range f.Others {
		go informer.Run(stop)
	}
}

func (f dynamicFactory) WaitForCacheSync(stop <-chan struct{}) map[schema.GroupVersionResource]bool {
	if cache.WaitForCacheSync(stop, f.Synced...) {
		for _, job := range f.Jobs {
			go job(f.ctx)
		}
	}
	return nil
}

func (f dynamicFactory) ForResource(resource schema.GroupVersionResource) informers.GenericInformer {
	informer, ok := f.ByResource[resource]
	if !ok {
		panic(fmt.Sprintf("a plugin asks for events of %s without watching it", resource))
	}
	return genericInformer{informer, resource.GroupResource()}
}

func (dynamicFactory) Shutdown() {}

type genericInformer struct {
	informer cache.SharedIndexInformer
	resource schema.GroupResource
}

func (g genericInformer) Informer() cache.SharedIndexInformer { return g.informer }

func (g genericInformer) Lister() cache.GenericLister {
	return cache.NewGenericLister(g.informer.GetIndexer(), g.resource)
}
