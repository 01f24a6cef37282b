package reserve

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
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/schedplugins/internal/cluster"
	"headroom.dev/headroom/schedplugins/internal/reservation"
)

const (
	plural = "reservations"

	firstRetry, slowestRetry = 250 * time.Millisecond, 5 * time.Second
	// Reservations that fit nowhere, however many, get one part in retryShare of the scheduler's time.
	retryShare = 10
)

// keeper takes each Reservation through its life: it places it, writes its status and at last deletes it.
type keeper struct {
	book
	settings settings
	client   rest.Interface
	nodes    corelisters.NodeLister
	recorder events.EventRecorderLogger
	// profiles is filled by the plugin's constructor. The first has the Reservations that name no scheduler.
	profiles map[string]*Plugin
	first    string

	queue workqueue.TypedRateLimitingInterface[string]
	// bookedUntil is the latest time set for a retry. The book's mutex guards it.
	bookedUntil time.Time
}

func newKeeper(s settings, handle fwk.Handle, shared *cluster.Cluster) (k *keeper, err error) {
	core := handle.SharedInformerFactory().Core().V1()
	pods := core.Pods().Informer()
	k = &keeper{
		book:     book{shared: shared, pods: pods.GetIndexer(), entries: map[string]*entry{}, owners: reservation.Index{}},
		settings: s, nodes: core.Nodes().Lister(), recorder: handle.EventRecorder(), profiles: map[string]*Plugin{}, first: handle.ProfileName(),
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstRetry, slowestRetry)),
	}
	if k.client, err = shared.RESTClient(scheduling.GroupVersion, scheduling.AddToScheme); err != nil {
		return nil, err
	}
	_, err = cluster.Watch(shared, cluster.Source[*scheduling.Reservation, *scheduling.Reservation]{
		Resource: scheduling.GroupVersion.WithResource(plural), AddToScheme: scheduling.AddToScheme, Object: &scheduling.Reservation{},
		Keep: func(r *scheduling.Reservation) *scheduling.Reservation { return r },
		Apply: func(name string, r *scheduling.Reservation) {
			if k.apply(name, r) {
				k.queue.Add(name)
			}
		},
	})
	shared.WhenLeading(k.run)
	return k, cmp.Or(err, pods.AddIndexers(cache.Indexers{byReservation: reservationOf}),
		shared.Handle(pods, cache.ResourceEventHandlerFuncs{
			AddFunc: k.podChanged, UpdateFunc: func(_, pod any) { k.podChanged(pod) }, DeleteFunc: k.podChanged,
		}),
		shared.Handle(core.Nodes().Informer(), cache.ResourceEventHandlerFuncs{DeleteFunc: k.nodeDeleted}))
}

func (k *keeper) podChanged(object any) {
	if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	if pod, ok := object.(*corev1.Pod); ok {
		if given, _ := extension.ReadReservationAllocated(pod); given.Name != "" {
			k.arrived(given, pod)
			k.queue.Add(given.Name)
		}
	}
}

func (k *keeper) nodeDeleted(node any) {
	name, _ := cache.DeletionHandlingMetaNamespaceKeyFunc(node)
	for _, hold := range k.shared.Facts(name).Holds.All() {
		k.queue.Add(hold.ID.Name)
	}
}

func (k *keeper) run(ctx context.Context) {
	for range k.settings.ControllerWorkers {
		go k.work(ctx)
	}
	<-ctx.Done()
	k.queue.ShutDown()
}

func (k *keeper) work(ctx context.Context) {
	for name, stopped := k.queue.Get(); !stopped; name, stopped = k.queue.Get() {
		if err := k.tend(ctx, name); err == nil {
			k.queue.Forget(name)
		} else {
			k.queue.AddRateLimited(name)
			if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && ctx.Err() == nil {
				klog.FromContext(ctx).Error(err, "A Reservation could not be updated, and will be tried again", "reservation", name)
			}
		}
		k.queue.Done(name)
	}
}

func (k *keeper) tend(ctx context.Context, name string) error {
	e, tenants, found := k.read(name)
	if !found {
		return nil
	}
	r := e.object
	if r.Status.Finished() {
		return k.collect(ctx, r)
	}
	seen := reservation.Observed{Terms: e.terms, Invalid: e.invalid, Placed: e.placed, Tenants: tenants}
	if e.placed == nil && e.taker == nil && e.invalid == nil && !reservation.Expired(r, time.Now()) {
		k.place(ctx, &e, &seen)
	}
	if seen.Placed != nil {
		_, err := k.nodes.Get(seen.Placed.NodeName)
		seen.NodeGone = err != nil
	}
	now := time.Now()
	if expiry := r.Expiry(); expiry.After(now) {
		k.queue.AddAfter(name, expiry.Sub(now))
	}
	updated := *r
	if updated.Status = reservation.Status(r, seen, now); equality.Semantic.DeepEqual(updated.Status, r.Status) {
		return nil
	}
	if err := k.client.Put().Resource(plural).Name(name).SubResource("status").Body(&updated).Do(ctx).Error(); err != nil {
		return err
	}
	k.announce(r, &updated.Status)
	return nil
}

// place looks for a node if a try is due, and notes the outcome in seen.
func (k *keeper) place(ctx context.Context, e *entry, seen *reservation.Observed) {
	r, scheduler := e.object, cmp.Or(e.terms.StandIn.Spec.SchedulerName, k.first)
	profile := k.profiles[scheduler]
	if profile == nil {
		// Another koord-scheduler may have that name, so the outcome of its tries is left standing.
		if r.Status.Condition(scheduling.ReservationScheduled).Reason != scheduling.ReasonReservationUnschedulable {
			seen.Invalid = fmt.Errorf("spec.template.spec.schedulerName: %.63q places no Reservations; remove the field or write koord-scheduler", scheduler)
		}
		return
	}
	if wait := time.Until(e.nextTry); wait > 0 {
		k.queue.AddAfter(r.Name, wait)
		return
	}
	var took time.Duration
	took, seen.Refused = profile.rehearse(ctx, e.terms, func(placed *scheduling.ReservationPlacement) {
		seen.Placed = placed
		k.edit(r.Name, r.UID, func(e *entry) {
			e.placed = cmp.Or(e.placed, placed)
			k.publish(e)
		})
	})
	if seen.Refused != nil {
		k.edit(r.Name, r.UID, func(e *entry) {
			now := time.Now()
			k.bookedUntil = now.Add(max(k.bookedUntil.Sub(now), 0) + retryShare*took)
			e.backOff = min(max(2*e.backOff, firstRetry), slowestRetry)
			e.nextTry = now.Add(max(e.backOff, k.bookedUntil.Sub(now)))
			k.queue.AddAfter(r.Name, e.nextTry.Sub(now))
		})
	}
}

// announce records an event for each condition that has changed.
func (k *keeper) announce(r *scheduling.Reservation, status *scheduling.ReservationStatus) {
	regarding := &corev1.ObjectReference{APIVersion: scheduling.GroupVersion.String(), Kind: "Reservation", Name: r.Name, UID: r.UID}
	for _, c := range status.Conditions {
		if was := r.Status.Condition(c.Type); c.Message == "" || was.Reason == c.Reason && was.Message == c.Message {
			continue
		}
		kind := corev1.EventTypeWarning
		if c.Reason == scheduling.ReasonReservationScheduled || c.Reason == scheduling.ReasonReservationSucceeded {
			kind = corev1.EventTypeNormal
		}
		k.recorder.Eventf(regarding, nil, kind, c.Reason, "Reserving", "%s", c.Message)
	}
}

// collect deletes a finished Reservation once it has been on show for long enough.
func (k *keeper) collect(ctx context.Context, r *scheduling.Reservation) error {
	if k.settings.DisableGarbageCollection || r.DeletionTimestamp != nil {
		return nil
	}
	finished := cmp.Or(r.Status.Condition(scheduling.ReservationReady).LastTransitionTime, r.CreationTimestamp)
	if wait := time.Until(finished.Add(time.Duration(k.settings.GCDurationSeconds) * time.Second)); wait > 0 {
		k.queue.AddAfter(r.Name, wait)
		return nil
	}
	return k.client.Delete().Resource(plural).Name(r.Name).Body(metav1.NewPreconditionDeleteOptions(string(r.UID))).Do(ctx).Error()
}
