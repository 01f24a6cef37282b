package reservationaware

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/schedplugins/internal/cluster"
	"headroom.dev/headroom/schedplugins/internal/placeholder"
	"headroom.dev/headroom/schedplugins/internal/reservation"
	"headroom.dev/headroom/schedplugins/internal/upstream"
)

const (
	firstRetry, slowestRetry = 250 * time.Millisecond, 5 * time.Second
	// After a try that finds no node, the next retry of any Reservation waits for this many times as long as the try
	// took. So Reservations that fit nowhere, however many, get a tenth of the scheduler's time.
	retryPauseFactor = 10
)

// controller finds a node for each Reservation (an object that sets resources aside for future pods), writes its status
// and, some time after it has finished, deletes it.
type controller struct {
	reservationCache
	settings settings
	client   kube.Resource[*scheduling.Reservation]
	nodes    corelisters.NodeLister
	recorder events.EventRecorderLogger
	// profiles is filled by the plugin's constructor. firstProfile names the profile that places the Reservations whose
	// template has no schedulerName.
	profiles     map[string]*Plugin
	firstProfile string

	queue workqueue.TypedRateLimitingInterface[string]
	// lastRetry is the latest time for which a retry is scheduled. The cache's mutex guards it.
	lastRetry time.Time
}

func newController(s settings, handle fwk.Handle, clusterState *cluster.Cluster) (c *controller, err error) {
	core := handle.SharedInformerFactory().Core().V1()
	pods := core.Pods().Informer()
	placeholders, err := placeholder.Singleton(clusterState, handle)
	if err != nil {
		return nil, err
	}
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstRetry, slowestRetry)
	c = &controller{
		reservationCache: reservationCache{
			clusterState: clusterState,
			placeholders: placeholders,
			pods:         pods.GetIndexer(),
			entries:      map[string]*entry{},
			owners:       reservation.Index{},
		},
		settings:     s,
		nodes:        core.Nodes().Lister(),
		recorder:     handle.EventRecorder(),
		profiles:     map[string]*Plugin{},
		firstProfile: handle.ProfileName(),
		queue:        workqueue.NewTypedRateLimitingQueue(backoff),
	}
	apply := func(name string, r *scheduling.Reservation) {
		if c.apply(name, r) {
			c.queue.Add(name)
		}
	}
	resource := scheduling.GroupVersion.WithResource("reservations")
	watched, err := cluster.Watch(clusterState, resource, cluster.Unchanged[*scheduling.Reservation], apply)
	if err != nil {
		return nil, err
	}
	c.client = watched.Client
	placeholders.OnOtherBinding(c.syncAllOn)
	clusterState.WhenLeading(c.run)
	return c, cmp.Or(pods.AddIndexers(cache.Indexers{byReservation: reservationOf}),
		cluster.OnChange(clusterState, pods, c.podChanged, c.podChanged),
		clusterState.Handle(core.Nodes().Informer(), cache.ResourceEventHandlerFuncs{DeleteFunc: c.nodeDeleted}))
}

func (c *controller) podChanged(pod *corev1.Pod) {
	if given, _ := extension.ReadReservationAllocated(pod); given.Name != "" {
		c.podAllocated(given, pod)
		c.queue.Add(given.Name)
	}
}

func (c *controller) nodeDeleted(node any) {
	name, _ := cache.DeletionHandlingMetaNamespaceKeyFunc(node)
	c.syncAllOn(name)
}

func (c *controller) syncAllOn(node string) {
	for _, info := range c.clusterState.NodeState(node).Reservations.All() {
		c.queue.Add(info.ID.Name)
	}
}

func (c *controller) run(ctx context.Context) {
	for range c.settings.ControllerWorkers {
		go c.work(ctx)
	}
	context.AfterFunc(ctx, c.queue.ShutDown)
}

func (c *controller) work(ctx context.Context) {
	for name, stopped := c.queue.Get(); !stopped; name, stopped = c.queue.Get() {
		if err := c.sync(ctx, name); err == nil {
			c.queue.Forget(name)
		} else {
			c.queue.AddRateLimited(name)
			if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && ctx.Err() == nil {
				klog.FromContext(ctx).Error(err, "A Reservation could not be updated, and will be tried again",
					"reservation", name)
			}
		}
		c.queue.Done(name)
	}
}

func (c *controller) sync(ctx context.Context, name string) error {
	e, allocatedPods, found := c.read(name)
	if !found {
		return nil
	}
	r := e.object
	if r.Status.Finished() {
		return cmp.Or(c.placeholders.SetReservation(ctx, r.UID, nil), c.garbageCollect(ctx, r))
	}
	seen := reservation.Observed{Spec: e.spec, Invalid: e.invalid, Placed: e.placed, AllocatedPods: allocatedPods}
	seen.NotHeld = c.shortage(e.info)
	// One whose room has been taken moves if it can, and otherwise keeps what is left.
	moves := seen.NotHeld != nil && len(allocatedPods) == 0 && e.spec != nil && e.spec.PinnedNode == ""
	if (e.placed == nil || moves) && e.consumer == nil && e.invalid == nil && !reservation.Expired(r, time.Now()) {
		c.place(ctx, &e, &seen)
	}
	if seen.Placed != nil {
		_, err := c.nodes.Get(seen.Placed.NodeName)
		seen.NodeGone = err != nil
	}
	now := time.Now()
	if expiry := r.Expiry(); expiry.After(now) {
		c.queue.AddAfter(name, expiry.Sub(now))
	}
	updated := *r
	updated.Status = reservation.Status(r, seen, now)
	// Whoever sees that it is Available can rely on its placeholder being there.
	notWritten := c.holdRoom(ctx, r, &updated.Status, &seen)
	if notWritten != nil {
		seen.NotHeld = notWritten
		updated.Status = reservation.Status(r, seen, now)
	}
	// A shortage can end with no event for the Reservation.
	if seen.NotHeld != nil {
		c.queue.AddAfter(name, slowestRetry)
	}
	if equality.Semantic.DeepEqual(updated.Status, r.Status) {
		return notWritten
	}
	if _, err := c.client.UpdateStatus(ctx, &updated, metav1.UpdateOptions{}); err != nil {
		return err
	}
	c.recordEvents(r, &updated.Status)
	return notWritten
}

// shortage says why a placed Reservation's room is not all there, or is nil.
func (c *controller) shortage(info *reservation.Info) error {
	if info == nil {
		return nil
	}
	node, _ := c.nodes.Get(info.Node)
	if node == nil {
		return nil
	}
	nodeInfo := upstream.NewNodeInfo(node, c.placeholders.PodsOn(info.Node))
	return new(reservation.NewNode(c.clusterState.NodeState(info.Node).Reservations, nodeInfo)).Shortage(info)
}

// holdRoom leaves a Reservation of an unknown profile to the instance of koord-scheduler that has that profile.
func (c *controller) holdRoom(
	ctx context.Context, r *scheduling.Reservation, status *scheduling.ReservationStatus, seen *reservation.Observed,
) error {
	if seen.Spec != nil && c.profiles[cmp.Or(seen.Spec.ReservePod.Spec.SchedulerName, c.firstProfile)] == nil {
		return c.placeholders.SetReservation(ctx, r.UID, nil)
	}
	return c.placeholders.SetReservation(ctx, r.UID, roomOf(r, status, seen))
}

// place looks for a node if an attempt is due, and records the outcome in seen.
func (c *controller) place(ctx context.Context, e *entry, seen *reservation.Observed) {
	r, scheduler := e.object, cmp.Or(e.spec.ReservePod.Spec.SchedulerName, c.firstProfile)
	profile := c.profiles[scheduler]
	if profile == nil {
		// Another instance of koord-scheduler may have that profile, so its Unschedulable condition is not overwritten.
		if r.Status.Condition(scheduling.ReservationScheduled).Reason != scheduling.ReasonReservationUnschedulable {
			seen.Invalid = fmt.Errorf("spec.template.spec.schedulerName: %.63q places no Reservations; "+
				"remove the field or write koord-scheduler", scheduler)
		}
		return
	}
	if wait := time.Until(e.nextTry); wait > 0 {
		c.queue.AddAfter(r.Name, wait)
		return
	}
	var took time.Duration
	took, seen.Unschedulable = profile.schedule(ctx, e.spec, func(placed *scheduling.ReservationPlacement) {
		if e.info != nil && profile.hasOwnerIn(e.info) {
			return
		}
		seen.Placed, seen.NotHeld = placed, nil
		c.edit(r.Name, r.UID, func(current *entry) {
			if current.placed == e.placed {
				current.placed = placed
				c.updateNodeState(current)
			}
		})
	})
	if seen.Unschedulable != nil {
		c.edit(r.Name, r.UID, func(e *entry) {
			now := time.Now()
			c.lastRetry = now.Add(max(c.lastRetry.Sub(now), 0) + retryPauseFactor*took)
			e.backoff = min(max(2*e.backoff, firstRetry), slowestRetry)
			e.nextTry = now.Add(max(e.backoff, c.lastRetry.Sub(now)))
			c.queue.AddAfter(r.Name, e.nextTry.Sub(now))
		})
	}
}

// recordEvents records an event for each condition that has changed.
func (c *controller) recordEvents(r *scheduling.Reservation, status *scheduling.ReservationStatus) {
	regarding := &corev1.ObjectReference{
		APIVersion: scheduling.GroupVersion.String(),
		Kind:       "Reservation",
		Name:       r.Name,
		UID:        r.UID,
	}
	for _, condition := range status.Conditions {
		if was := r.Status.Condition(condition.Type); condition.Message == "" ||
			was.Reason == condition.Reason && was.Message == condition.Message {
			continue
		}
		kind := corev1.EventTypeWarning
		if condition.Reason == scheduling.ReasonReservationScheduled ||
			condition.Reason == scheduling.ReasonReservationSucceeded {
			kind = corev1.EventTypeNormal
		}
		c.recorder.Eventf(regarding, nil, kind, condition.Reason, "Reserving", "%s", condition.Message)
	}
}

// garbageCollect deletes a finished Reservation after gcDurationSeconds.
func (c *controller) garbageCollect(ctx context.Context, r *scheduling.Reservation) error {
	if c.settings.DisableGarbageCollection || r.DeletionTimestamp != nil {
		return nil
	}
	finished := cmp.Or(r.Status.Condition(scheduling.ReservationReady).LastTransitionTime, r.CreationTimestamp)
	if wait := time.Until(finished.Add(time.Duration(c.settings.GCDurationSeconds) * time.Second)); wait > 0 {
		c.queue.AddAfter(r.Name, wait)
		return nil
	}
	return c.client.Delete(ctx, r.Name, *metav1.NewPreconditionDeleteOptions(string(r.UID)))
}
