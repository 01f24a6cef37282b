package reserve

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/schedplugins/internal/cluster"
	"headroom.dev/headroom/schedplugins/internal/reservation"
)

// book follows the Reservations, and keeps each node's Facts.Holds in step with them.
type book struct {
	shared *cluster.Cluster
	pods   cache.Indexer
	// ceiling only rises until there are no holds. Then it is nil, and pods pay nothing.
	ceiling atomic.Pointer[reservation.Ceiling]

	mutex   sync.Mutex
	entries map[string]*entry
	owners  reservation.Index
	held    int
}

type entry struct {
	object  *scheduling.Reservation
	terms   *reservation.Terms
	invalid error
	// placed and taker run ahead of the status: a node is held from the moment that it is
	// chosen, and a Reservation that was taken once stays so even if that pod goes at once.
	placed *scheduling.ReservationPlacement
	taker  *corev1.Pod
	hold   *reservation.Hold

	backOff time.Duration
	nextTry time.Time
}

func (e *entry) houses(pod *corev1.Pod) bool {
	return e.placed == nil || pod.Spec.NodeName == e.placed.NodeName
}

// byReservation indexes bound pods by the UID of their Reservation.
const byReservation = "reservation"

func reservationOf(object any) ([]string, error) {
	if given, _ := extension.ReadReservationAllocated(object.(*corev1.Pod)); given.UID != "" {
		return []string{string(given.UID)}, nil
	}
	return nil, nil
}

// tenants returns the pods that are bound into a Reservation.
func (b *book) tenants(e *entry) (pods []*corev1.Pod) {
	if e.taker != nil {
		return []*corev1.Pod{e.taker}
	}
	indexed, _ := b.pods.ByIndex(byReservation, string(e.object.UID)) // the index exists
	for _, object := range indexed {
		if pod := object.(*corev1.Pod); e.houses(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// apply records the newest state of a Reservation, which is nil once it is gone. It reports whether there is one to tend.
func (b *book) apply(name string, object *scheduling.Reservation) bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	e := b.entries[name]
	if e != nil && (object == nil || object.UID != e.object.UID) {
		b.setHold(e, nil)
		delete(b.entries, name)
		e = nil
	}
	if object == nil || e != nil && e.object == object {
		return false
	}
	if e == nil {
		e = &entry{}
		b.entries[name] = e
	}
	terms, invalid := reservation.ReadTerms(object)
	e.object, e.terms, e.invalid = object, cmp.Or(terms, e.terms), invalid
	if object.Status.NodeName != "" {
		e.placed = &object.Status.ReservationPlacement
	}
	if tenants := b.tenants(e); len(tenants) > 0 && object.Spec.Once() {
		e.taker = tenants[0]
	}
	b.publish(e)
	return true
}

// edit changes a Reservation's entry, unless that Reservation has been deleted.
func (b *book) edit(name string, uid types.UID, change func(*entry)) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if e := b.entries[name]; e != nil && e.object.UID == uid {
		change(e)
	}
}

// arrived records a pod that is bound into a Reservation.
func (b *book) arrived(given extension.ReservationAllocated, pod *corev1.Pod) {
	b.edit(given.Name, given.UID, func(e *entry) {
		if e.object.Spec.Once() && e.taker == nil && e.houses(pod) {
			e.taker = pod
			b.publish(e)
		}
	})
}

func (b *book) publish(e *entry) {
	if e.placed == nil || e.taker != nil || e.object.Status.Finished() {
		b.setHold(e, nil)
		return
	}
	hold, err := reservation.NewHold(extension.ReservationAllocated{Name: e.object.Name, UID: e.object.UID}, e.terms, e.placed)
	if err != nil {
		klog.Background().Error(err, "A Reservation's CPUs or devices cannot be read, and are not kept", "reservation", e.object.Name)
	}
	b.setHold(e, hold)
}

// setHold replaces a hold in one step, so that no cycle sees its node without it.
func (b *book) setHold(e *entry, hold *reservation.Hold) {
	old := e.hold
	if old != nil {
		b.owners.Remove(old)
	}
	if e.hold = hold; hold != nil {
		b.owners.Add(hold)
		b.held++
		b.shared.ReplaceHold(hold.Node, old, hold)
		b.ceiling.Store(new(cmp.Or(b.ceiling.Load(), &reservation.Ceiling{}).Raised(b.shared.Facts(hold.Node).Holds)))
	}
	if old != nil {
		b.shared.ReplaceHold(old.Node, old, nil)
		if b.held--; b.held == 0 {
			b.ceiling.Store(nil)
		}
	}
}

// read returns a copy of an entry, with its tenants.
func (b *book) read(name string) (e entry, tenants []*corev1.Pod, found bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if stored := b.entries[name]; stored != nil {
		return *stored, b.tenants(stored), true
	}
	return entry{}, nil, false
}

// nodesFor returns the nodes on which a pod owns a Reservation.
func (b *book) nodesFor(pod *corev1.Pod) []string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.owners.Nodes(pod)
}
