// Package cluster is what the plugins of all profiles share: watches on Headroom's kinds, the
// facts known about each node, and the work that only the leader does.
//
// Nothing is listed until this process leads, and no pod is scheduled until every watch and
// handler has seen the whole first list. So state kept by a handler is rebuilt after any restart.
package cluster

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"headroom.dev/headroom/schedplugins/internal/interference"
)

// Cluster is set up by plugins' constructors, which run one at a time.
type Cluster struct {
	// Rehearse is set once the scheduler is built, which is before any job runs.
	Rehearse Rehearsal
	// Namespace is the scheduler's own, which holds its lease.
	Namespace string

	config    *rest.Config
	informers informers.SharedInformerFactory
	watches   map[schema.GroupVersionResource]cache.SharedIndexInformer
	others    []cache.SharedInformer
	synced    []cache.InformerSynced
	jobs      []func(context.Context)
	shared    map[reflect.Type]any

	nodes    nodeTable
	policies atomic.Int64
	known    atomic.Pointer[interference.Known]
}

// New returns a Cluster that watches only nodes.
func New(config *rest.Config, builtIn informers.SharedInformerFactory) (*Cluster, error) {
	c := &Cluster{
		config: config, informers: builtIn,
		watches: map[schema.GroupVersionResource]cache.SharedIndexInformer{}, shared: map[reflect.Type]any{},
	}
	return c, c.watchNodes()
}

// Shared returns the one T of this process, and builds it on the first call. A plugin is
// constructed once for each profile, so what must exist only once is made through here.
func Shared[T any](c *Cluster, build func() (*T, error)) (*T, error) {
	key := reflect.TypeFor[T]()
	if value, ok := c.shared[key]; ok {
		return value.(*T), nil
	}
	value, err := build()
	if err == nil {
		c.shared[key] = value
	}
	return value, err
}

// Handle adds a handler that sees the informer's whole first list before any pod is scheduled.
func (c *Cluster) Handle(informer cache.SharedInformer, handler cache.ResourceEventHandler) error {
	registration, err := informer.AddEventHandler(handler)
	if err == nil {
		c.synced = append(c.synced, registration.HasSynced)
	}
	return err
}

// Run has an informer of a plugin's own started with the others, once this process leads.
func (c *Cluster) Run(informer cache.SharedInformer) { c.others = append(c.others, informer) }

// WhenLeading runs a job in its own goroutine once this process leads and all handlers have synced.
func (c *Cluster) WhenLeading(job func(context.Context)) { c.jobs = append(c.jobs, job) }

// CheckServed reports a watched kind that the API server lacks, which would otherwise be waited for in silence.
func (c *Cluster) CheckServed(client discovery.DiscoveryInterface) error {
	for resource := range c.watches {
		served, err := client.ServerResourcesForGroupVersion(resource.GroupVersion().String())
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("looking for %s: %w", resource.GroupResource(), err)
		}
		if err != nil || !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == resource.Resource }) {
			return fmt.Errorf("the cluster has no %s %s; install Headroom's CRDs with `koordctl manifests` or the chart", resource.GroupResource(), resource.Version)
		}
	}
	return nil
}

// Factory offers the watches to the stock scheduler in place of its dynamic informers, which would
// keep a second, untrimmed copy of every kind that a plugin names in EventsToRegister.
func (c *Cluster) Factory(ctx context.Context) dynamicinformer.DynamicSharedInformerFactory {
	return factory{c, ctx}
}

type factory struct {
	*Cluster
	ctx context.Context
}

func (f factory) Start(stop <-chan struct{}) {
	for _, informer := range f.watches {
		go informer.Run(stop)
	}
	for _, informer := range f.others {
		go informer.Run(stop)
	}
}

func (f factory) WaitForCacheSync(stop <-chan struct{}) map[schema.GroupVersionResource]bool {
	if cache.WaitForCacheSync(stop, f.synced...) {
		for _, job := range f.jobs {
			go job(f.ctx)
		}
	}
	return nil
}

func (f factory) ForResource(resource schema.GroupVersionResource) informers.GenericInformer {
	informer, ok := f.watches[resource]
	if !ok {
		panic(fmt.Sprintf("a plugin asks for events of %s without watching it", resource))
	}
	return generic{informer, resource.GroupResource()}
}

func (factory) Shutdown() {}

type generic struct {
	informer cache.SharedIndexInformer
	resource schema.GroupResource
}

func (g generic) Informer() cache.SharedIndexInformer { return g.informer }

func (g generic) Lister() cache.GenericLister {
	return cache.NewGenericLister(g.informer.GetIndexer(), g.resource)
}
