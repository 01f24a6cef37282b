package placeholder

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/keylock"
	"headroom.dev/headroom/schedplugins/internal/cluster"
)

const (
	workers                  = 4
	firstRetry, slowestRetry = 100 * time.Millisecond, 30 * time.Second
	// debounce spares the writes for a change that is undone at once, such as the wait of a gang that has room.
	debounce = 250 * time.Millisecond
	// linger is how long a placeholder outlasts its use. kube-scheduler reads bound pods as a cycle begins, and
	// nominations later on, so a cycle that saw neither the pod nor its placeholder would take the room for free.
	linger = 2 * time.Second
)

// Controller keeps a placeholder for all the room that is held, and deletes the others. All profiles share one.
type Controller struct {
	handle fwk.Handle
	// client has a rate limit of its own, so that placeholders do not delay bindings.
	client  kubernetes.Interface
	pods    cache.Indexer
	nodes   corelisters.NodeLister
	volumes volumes
	queue   workqueue.TypedRateLimitingInterface[types.UID]
	// writing lets one goroutine at a time write the placeholders for one UID.
	writing keylock.Locks[types.UID]

	// These are set by plugins' constructors. profiles is this process's scheduler names, and schedulers those that are
	// shown placeholders.
	profiles, schedulers []string
	onOtherBinding       []func(node string)

	mutex sync.Mutex
	holds map[types.UID]*hold
	// assumed indexes by node the holds whose source is assumedPod.
	assumed map[string]sets.Set[*hold]
	// vacated has the pods whose holds' source is vacatedPlace.
	vacated sets.Set[types.UID]
	// deleteAfter has the placeholders that linger.
	deleteAfter map[types.UID]time.Time
	// deleted is the placeholders that are gone, and that the informer still shows.
	deleted sets.Set[types.UID]
	renewal string // see extension.Placeholder
}

// source says who has asked for a hold, and so who may end it.
type source uint8

const (
	// reservationUnknown leaves a Reservation's placeholders alone until its controller has looked at it.
	reservationUnknown source = iota
	reservationKnown
	// podStatus is a nominatedNodeName, as DefaultPreemption or the last leader has written it, or a refusal for load.
	podStatus
	// preemption is a nomination by package preempt.
	preemption
	assumedPod
	// vacatedPlace is that of a running gang's pod, and outlasts the pod.
	vacatedPlace
)

type hold struct {
	source source
	room   *Room // nil holds nothing
	// pod is set for an assumedPod, which needs no placeholder until it has been seen to wait, unless it had one.
	pod         *corev1.Pod
	onlyIfWaits bool
	// written means that the last sync of this hold succeeded.
	written bool
}

// Singleton returns the process's one Controller. It must be called by a plugin's constructor.
func Singleton(clusterState *cluster.Cluster, handle fwk.Handle) (*Controller, error) {
	return cluster.Singleton(clusterState, func() (*Controller, error) {
		client, err := kubernetes.NewForConfig(handle.KubeConfig())
		if err != nil {
			return nil, err
		}
		core := handle.SharedInformerFactory().Core().V1()
		informer := core.Pods().Informer()
		backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[types.UID](firstRetry, slowestRetry)
		classes := handle.SharedInformerFactory().Storage().V1().StorageClasses()
		c := &Controller{
			handle:      handle,
			client:      client,
			pods:        informer.GetIndexer(),
			nodes:       core.Nodes().Lister(),
			volumes:     volumes{core.PersistentVolumeClaims().Lister(), core.PersistentVolumes().Lister(), classes.Lister()},
			queue:       workqueue.NewTypedRateLimitingQueue(backoff),
			holds:       map[types.UID]*hold{},
			assumed:     map[string]sets.Set[*hold]{},
			deleteAfter: map[types.UID]time.Time{},
			deleted:     sets.New[types.UID](),
		}
		clusterState.WhenLeading(c.run)
		return c, errors.Join(
			informer.AddIndexers(cache.Indexers{byHolder: holderOf, byNode: nodeOf}),
			clusterState.Handle(informer, c.handler()),
			clusterState.Handle(core.Nodes().Informer(), cache.ResourceEventHandlerFuncs{UpdateFunc: c.nodeChanged}))
	})
}

// Configure adds a profile, and names the other schedulers. It must be called by a plugin's constructor.
func (c *Controller) Configure(profile string, schedulers []string) {
	c.profiles = append(c.profiles, profile)
	// This process would count a placeholder for one of its own profiles on top of the room itself.
	c.schedulers = slices.DeleteFunc(slices.Clone(schedulers), c.isProfile)
}

func (c *Controller) isProfile(name string) bool { return slices.Contains(c.profiles, name) }

// OnOtherBinding calls notify whenever a pod comes to a node without this scheduler, and so may have taken held room.
// It must be called by a plugin's constructor.
func (c *Controller) OnOtherBinding(notify func(node string)) {
	c.onOtherBinding = append(c.onOtherBinding, notify)
}

// The indexes of the pod informer: placeholders by whom they are for, and bound pods by node.
const byHolder, byNode = "placeholder-for", "node"

func holderOf(object any) ([]string, error) {
	if pod := object.(*corev1.Pod); pod.Namespace == extension.PlaceholderNamespace {
		return []string{pod.Labels[extension.LabelPlaceholderFor]}, nil
	}
	return nil, nil
}

func nodeOf(object any) ([]string, error) {
	if node := object.(*corev1.Pod).Spec.NodeName; node != "" {
		return []string{node}, nil
	}
	return nil, nil
}

func (c *Controller) indexed(index, value string) (pods []*corev1.Pod) {
	objects, _ := c.pods.ByIndex(index, value) // the index exists
	for _, object := range objects {
		pods = append(pods, object.(*corev1.Pod))
	}
	return pods
}

// PodsOn returns the pods that are bound to a node.
func (c *Controller) PodsOn(node string) []*corev1.Pod { return c.indexed(byNode, node) }

// AddReservation announces a Reservation, so that the placeholders that the last leader made for it stay.
func (c *Controller) AddReservation(uid types.UID) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.setHold(uid, &hold{source: reservationUnknown})
}

// RemoveReservation frees a deleted Reservation's room.
func (c *Controller) RemoveReservation(uid types.UID) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.setHold(uid, nil)
	c.queue.Add(uid)
}

// SetReservation says what a Reservation holds, which is nothing if room is nil. It returns once that has been written.
func (c *Controller) SetReservation(ctx context.Context, uid types.UID, room *Room) error {
	c.mutex.Lock()
	last := c.holds[uid]
	upToDate := last == nil || last.written && equality.Semantic.DeepEqual(last.room, room)
	if !upToDate {
		c.setHold(uid, &hold{source: reservationKnown, room: room})
	}
	c.mutex.Unlock()
	if upToDate {
		return nil
	}
	return c.sync(ctx, uid)
}

// setHold replaces a hold, or with nil ends it. The mutex must be locked.
func (c *Controller) setHold(uid types.UID, next *hold) {
	if last := c.holds[uid]; last != nil && last.source == assumedPod {
		if node := last.room.Node; c.assumed[node].Delete(last).Len() == 0 {
			delete(c.assumed, node)
		}
	}
	if next == nil {
		delete(c.holds, uid)
		return
	}
	c.holds[uid] = next
	if next.source == assumedPod {
		if c.assumed[next.room.Node] == nil {
			c.assumed[next.room.Node] = sets.New[*hold]()
		}
		c.assumed[next.room.Node].Insert(next)
	}
}

func (c *Controller) run(ctx context.Context) {
	context.AfterFunc(ctx, c.queue.ShutDown)
	c.renew(ctx)
	for range workers {
		go c.work(ctx)
	}
	c.keepRenewing(ctx)
}

func (c *Controller) work(ctx context.Context) {
	for {
		uid, shutDown := c.queue.Get()
		if shutDown {
			return
		}
		if err := c.sync(ctx, uid); err == nil {
			c.queue.Forget(uid)
		} else if ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "A placeholder could not be written, and will be tried again")
			c.queue.AddRateLimited(uid)
		}
		c.queue.Done(uid)
	}
}
