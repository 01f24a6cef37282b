// Package operator is koord-yarn-operator. It tells each ResourceManager what pods leave of a node's
// batch capacity, and tells Kubernetes what YARN has allocated of it. It keeps no state of its own.
package operator

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/internal/kube"
)

const (
	byNode, byCluster = "node", "cluster"
	publishWorkers    = 8
)

type operator struct {
	log                                     *slog.Logger
	options                                 options
	nodeClient                              kube.Resource[*corev1.Node]
	nodes, pods, reservations, placeholders cache.SharedIndexInformer
	// queue holds the names of nodes whose annotation or condition may be out of date.
	queue   workqueue.TypedRateLimitingInterface[string]
	metrics metrics

	mu sync.Mutex
	// snapshots is replaced, never changed.
	snapshots   map[string]clusterSnapshot
	claimStates map[string]claimState
}

func newOperator(log *slog.Logger, api *kube.Client, options options) (*operator, error) {
	o := &operator{
		log: log, options: options, metrics: newMetrics(),
		nodeClient: kube.For[corev1.Node](api, kube.Nodes()),
		snapshots:  map[string]clusterSnapshot{}, claimStates: map[string]claimState{},
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](time.Second, time.Minute)),
	}
	o.nodes = cache.NewSharedIndexInformer(o.nodeClient.ListWatch(), &corev1.Node{}, 0, nil)
	live := kube.For[corev1.Pod](api, kube.Pods()).Where("spec.nodeName!=," + kube.PodsNotEnded)
	o.pods = cache.NewSharedIndexInformer(live.ListWatch(), &corev1.Pod{}, 0, cache.Indexers{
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
	reservations := kube.For[scheduling.Reservation](api, scheduling.GroupVersion.WithResource("reservations"))
	o.reservations = cache.NewSharedIndexInformer(reservations.ListWatch(), &scheduling.Reservation{}, 0, cache.Indexers{
		byNode: func(item any) ([]string, error) { return []string{item.(*reservation).node}, nil },
	})
	placeholders := kube.For[corev1.Pod](api, kube.Pods()).In(extension.PlaceholderNamespace)
	o.placeholders = cache.NewSharedIndexInformer(placeholders.ListWatch(), &corev1.Pod{}, 0, cache.Indexers{
		byNode: func(item any) ([]string, error) { return []string{item.(*placeholder).node}, nil },
	})
	changes := cache.ResourceEventHandlerFuncs{
		AddFunc: o.changed,
		UpdateFunc: func(old, item any) {
			o.changed(old)
			o.changed(item)
		},
		DeleteFunc: o.changed,
	}
	for _, informer := range []cache.SharedIndexInformer{o.nodes, o.pods, o.reservations} {
		_, err := informer.AddEventHandler(changes)
		if err := cmp.Or(err, informer.SetTransform(o.transform)); err != nil {
			return nil, err
		}
	}
	return o, o.placeholders.SetTransform(func(item any) (any, error) {
		if object, isPod := item.(*corev1.Pod); isPod {
			return newPlaceholder(object), nil
		}
		return item, nil
	})
}

func (o *operator) transform(item any) (any, error) {
	switch object := item.(type) {
	case *corev1.Node:
		return newNode(object), nil
	case *corev1.Pod:
		return newPod(object, o.options.NodeManagerNamespaces), nil
	case *scheduling.Reservation:
		return newReservation(object), nil
	}
	return item, nil
}

// changed ignores batch pods and Reservations: each poll of a cluster looks at them.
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

// run works until ctx ends. It decides nothing before it has seen every pod and Reservation.
func (o *operator) run(ctx context.Context) {
	c := clusterSet{operator: o, syncers: map[string]*clusterSyncer{}, configErrors: map[string]string{}}
	defer c.running.Wait()
	defer o.queue.ShutDown()
	c.running.Go(func() { o.nodes.RunWithContext(ctx) })
	c.running.Go(func() { o.pods.RunWithContext(ctx) })
	c.running.Go(func() { o.reservations.RunWithContext(ctx) })
	c.running.Go(func() { o.placeholders.RunWithContext(ctx) })
	if !cache.WaitForCacheSync(ctx.Done(), o.nodes.HasSynced, o.pods.HasSynced, o.reservations.HasSynced, o.placeholders.HasSynced) {
		return
	}
	c.reload(ctx)
	for range publishWorkers {
		c.running.Go(func() { o.publishNodes(ctx) })
	}
	wait.NonSlidingUntilWithContext(ctx, c.reload, o.options.SettleTime)
}

func (o *operator) podsBy(index, key string) (pods []*pod) {
	items, _ := o.pods.GetIndexer().ByIndex(index, key) // fails only for an unknown index
	for _, item := range items {
		pods = append(pods, item.(*pod))
	}
	slices.SortFunc(pods, func(a, b *pod) int { return cmp.Or(cmp.Compare(a.node, b.node), cmp.Compare(a.Name, b.Name)) })
	return pods
}

// reservedOn adds up the batch resources that Reservations keep on a node.
func (o *operator) reservedOn(node string) (reserved extension.Amount) {
	items, _ := o.reservations.GetIndexer().ByIndex(byNode, node) // fails only for an unknown index
	for _, item := range items {
		reserved = reserved.Add(item.(*reservation).batch)
	}
	return reserved
}

// heldOn adds up the batch resources that are held on a node for gangs and preemptors.
func (o *operator) heldOn(node string) (held extension.Amount) {
	items, _ := o.placeholders.GetIndexer().ByIndex(byNode, node) // fails only for an unknown index
	counted := sets.New[string]()
	for _, item := range items {
		if p := item.(*placeholder); !counted.Has(p.heldFor) {
			counted.Insert(p.heldFor)
			held = held.Add(p.batch)
		}
	}
	return held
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
	s := planInput{
		node: item.(*node), reserved: o.reservedOn(name), held: o.heldOn(name), pods: o.podsBy(byNode, name),
		minimum: o.options.Minimum, mayPreempt: o.options.OverCommitTimeout >= 0, now: time.Now(),
	}
	o.mu.Lock()
	m, seen := o.claimStates[name]
	s.snapshots = o.snapshots
	o.mu.Unlock()
	overdue := time.Since(m.answeredAt) > managerTimeoutFactor*o.options.SettleTime
	s.managerLate = seen && overdue && s.node.awaitsManager() && s.node.deducted == m.deducted
	return s.node, s.plan()
}
