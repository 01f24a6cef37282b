// Package operator is koord-yarn-operator. It tells each ResourceManager what pods leave of a node's
// batch capacity, and tells Kubernetes what YARN holds of it. It keeps no state of its own.
package operator

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

const (
	byNode, byCluster = "node", "cluster"
	writers           = 8
)

type operator struct {
	log         *slog.Logger
	options     Options
	api         coreclient.CoreV1Interface
	nodes, pods cache.SharedIndexInformer
	// queue holds the names of nodes whose annotation or condition may be out of date.
	queue   workqueue.TypedRateLimitingInterface[string]
	metrics metrics

	mu sync.Mutex
	// views is replaced, never changed.
	views map[string]view
	memos map[string]memo
}

func newOperator(log *slog.Logger, api coreclient.CoreV1Interface, options Options) (*operator, error) {
	o := &operator{
		log: log, options: options, api: api, metrics: newMetrics(), views: map[string]view{}, memos: map[string]memo{},
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](time.Second, time.Minute)),
	}
	o.nodes = cache.NewSharedIndexInformer(cache.NewListWatchFromClient(api.RESTClient(), "nodes", "", fields.Everything()), &corev1.Node{}, 0, nil)
	live := fields.ParseSelectorOrDie("spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed")
	o.pods = cache.NewSharedIndexInformer(cache.NewListWatchFromClient(api.RESTClient(), "pods", "", live), &corev1.Pod{}, 0, cache.Indexers{
		byNode: func(item any) ([]string, error) {
			if p := item.(*pod); p.manager != nil || p.batch.MilliCPU > 0 || p.batch.Memory > 0 {
				return []string{p.node}, nil
			}
			return nil, nil
		},
		byCluster: func(item any) ([]string, error) {
			if p := item.(*pod); p.manager != nil {
				return []string{p.manager.Cluster}, nil
			}
			return nil, nil
		},
	})
	changes := cache.ResourceEventHandlerFuncs{AddFunc: o.changed, UpdateFunc: func(old, item any) { o.changed(old); o.changed(item) }, DeleteFunc: o.changed}
	for _, informer := range []cache.SharedIndexInformer{o.nodes, o.pods} {
		_, err := informer.AddEventHandler(changes)
		if err := cmp.Or(err, informer.SetTransform(o.shrink)); err != nil {
			return nil, err
		}
	}
	return o, nil
}

func (o *operator) shrink(item any) (any, error) {
	switch object := item.(type) {
	case *corev1.Node:
		return newNode(object), nil
	case *corev1.Pod:
		return newPod(object, o.options.NodeManagerNamespaces), nil
	}
	return item, nil
}

// changed passes over batch pods: each poll of a cluster looks at them.
func (o *operator) changed(item any) {
	switch object := item.(type) {
	case cache.DeletedFinalStateUnknown:
		o.changed(object.Obj)
	case *node:
		o.queue.Add(object.Name)
	case *pod:
		if object.manager != nil {
			o.queue.Add(object.node)
		}
	}
}

// run works until ctx ends. It decides nothing before it has seen every pod.
func (o *operator) run(ctx context.Context) {
	c := clusters{operator: o, links: map[string]*link{}, complaints: map[string]string{}}
	defer c.running.Wait()
	defer o.queue.ShutDown()
	c.running.Go(func() { o.nodes.RunWithContext(ctx) })
	c.running.Go(func() { o.pods.RunWithContext(ctx) })
	if !cache.WaitForCacheSync(ctx.Done(), o.nodes.HasSynced, o.pods.HasSynced) {
		return
	}
	c.reload(ctx)
	for range writers {
		c.running.Go(func() { o.publishNodes(ctx) })
	}
	every(ctx, o.options.SettleTime, func() { c.reload(ctx) })
}

func every(ctx context.Context, interval time.Duration, do func()) {
	for tick := time.Tick(interval); ctx.Err() == nil; {
		do()
		select {
		case <-ctx.Done():
		case <-tick:
		}
	}
}

func (o *operator) podsBy(index, key string) (pods []*pod) {
	items, _ := o.pods.GetIndexer().ByIndex(index, key) // fails only for an unknown index
	for _, item := range items {
		pods = append(pods, item.(*pod))
	}
	slices.SortFunc(pods, func(a, b *pod) int { return cmp.Or(cmp.Compare(a.node, b.node), cmp.Compare(a.Name, b.Name)) })
	return pods
}

// nodesOf names the nodes that have a NodeManager of a cluster.
func (o *operator) nodesOf(cluster string) (names []string) {
	for _, p := range o.podsBy(byCluster, cluster) {
		names = append(names, p.node)
	}
	return slices.Compact(names)
}

// planFor returns nil for a node that is gone.
func (o *operator) planFor(name string) (*node, plan) {
	item, exists, _ := o.nodes.GetStore().GetByKey(name)
	if !exists {
		return nil, plan{}
	}
	s := situation{node: item.(*node), pods: o.podsBy(byNode, name), minimum: o.options.Minimum}
	o.mu.Lock()
	m, seen := o.memos[name]
	s.views = o.views
	o.mu.Unlock()
	s.managerLate = seen && s.node.awaitsManager() && s.node.withheld == m.withheld && time.Since(m.answeredAt) > managerPatience*o.options.SettleTime
	return s.node, s.plan()
}
