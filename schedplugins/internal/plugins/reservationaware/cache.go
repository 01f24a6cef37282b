package reservationaware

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
	"headroom.dev/headroom/schedplugins/internal/placeholder"
	"headroom.dev/headroom/schedplugins/internal/reservation"
)

// reservationCache follows the Reservations (objects that set a node's resources aside for future pods), and keeps each
// node's cluster.NodeState in step with them.
type reservationCache struct {
	clusterState *cluster.Cluster
	placeholders *placeholder.Controller
	pods         cache.Indexer
	// upperBound is at least what any one node has reserved. It only rises, until no Reservation has a node. Then it is
	// nil, and the plugin skips every pod.
	upperBound atomic.Pointer[reservation.UpperBound]

	mutex       sync.Mutex
	entries     map[string]*entry
	owners      reservation.Index // finds the Reservations that a pod may use
	placedCount int               // how many entries have an info
}

// entry is what is known of one Reservation.
type entry struct {
	object  *scheduling.Reservation
	spec    *reservation.Spec // the last valid one
	invalid error             // why the current spec is not
	// placed is the chosen node, and consumer the pod that has used up an allocateOnce Reservation. Both are set before
	// the status shows them: resources are reserved from the moment that a node is chosen, and the Reservation stays
	// used up even if its consumer is deleted at once.
	placed   *scheduling.ReservationPlacement
	consumer *corev1.Pod
	info     *reservation.Info // what scheduling cycles see; nil while it has no node or cannot be used

	backoff time.Duration // between tries to find it a node
	nextTry time.Time
}

func (e *entry) sameNodeAs(pod *corev1.Pod) bool {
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

// allocatedPods returns the bound pods that use a Reservation.
func (c *reservationCache) allocatedPods(e *entry) (pods []*corev1.Pod) {
	if e.consumer != nil {
		return []*corev1.Pod{e.consumer}
	}
	indexed, _ := c.pods.ByIndex(byReservation, string(e.object.UID)) // the index exists
	for _, object := range indexed {
		if pod := object.(*corev1.Pod); e.sameNodeAs(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// apply records the newest state of a Reservation, which is nil once it is gone. It reports whether to sync it.
func (c *reservationCache) apply(name string, object *scheduling.Reservation) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	e := c.entries[name]
	if e != nil && (object == nil || object.UID != e.object.UID) {
		c.setInfo(e, nil)
		c.placeholders.RemoveReservation(e.object.UID)
		delete(c.entries, name)
		e = nil
	}
	if object == nil || e != nil && e.object == object {
		return false
	}
	if e == nil {
		e = &entry{}
		c.entries[name] = e
		c.placeholders.AddReservation(object.UID)
	}
	spec, invalid := reservation.ReadSpec(object)
	e.object, e.spec, e.invalid = object, cmp.Or(spec, e.spec), invalid
	if object.Status.NodeName != "" {
		e.placed = &object.Status.ReservationPlacement
	}
	if allocatedPods := c.allocatedPods(e); len(allocatedPods) > 0 && object.Spec.Once() {
		e.consumer = allocatedPods[0]
	}
	c.updateNodeState(e)
	return true
}

// edit changes a Reservation's entry, unless that Reservation has been deleted.
func (c *reservationCache) edit(name string, uid types.UID, change func(*entry)) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if e := c.entries[name]; e != nil && e.object.UID == uid {
		change(e)
	}
}

// podAllocated records a bound pod that uses a Reservation.
func (c *reservationCache) podAllocated(given extension.ReservationAllocated, pod *corev1.Pod) {
	c.edit(given.Name, given.UID, func(e *entry) {
		if e.object.Spec.Once() && e.consumer == nil && e.sameNodeAs(pod) {
			e.consumer = pod
			c.updateNodeState(e)
		}
	})
}

// updateNodeState shows scheduling cycles a Reservation that has a node and can still be used, and hides any other.
func (c *reservationCache) updateNodeState(e *entry) {
	if e.placed == nil || e.consumer != nil || e.object.Status.Finished() {
		c.setInfo(e, nil)
		return
	}
	info, err := reservation.NewInfo(extension.ReservationAllocated{Name: e.object.Name, UID: e.object.UID}, e.spec, e.placed)
	if err != nil {
		klog.Background().Error(err, "A Reservation's CPUs or devices cannot be read, and are not kept", "reservation",
			e.object.Name)
	}
	c.setInfo(e, info)
}

// setInfo replaces an entry's Info in one step, so that no cycle sees its node without it.
func (c *reservationCache) setInfo(e *entry, info *reservation.Info) {
	old := e.info
	if old != nil {
		c.owners.Remove(old)
	}
	e.info = info
	if info != nil {
		c.owners.Add(info)
		c.placedCount++
		c.clusterState.ReplaceReservation(info.Node, old, info)
		bound := cmp.Or(c.upperBound.Load(), &reservation.UpperBound{})
		c.upperBound.Store(new(bound.Raised(c.clusterState.NodeState(info.Node).Reservations)))
	}
	if old != nil {
		c.clusterState.ReplaceReservation(old.Node, old, nil)
		c.placedCount--
		if c.placedCount == 0 {
			c.upperBound.Store(nil)
		}
	}
}

// read returns a copy of an entry, with its allocated pods.
func (c *reservationCache) read(name string) (e entry, allocatedPods []*corev1.Pod, found bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if stored := c.entries[name]; stored != nil {
		return *stored, c.allocatedPods(stored), true
	}
	return entry{}, nil, false
}

// nodesFor returns the nodes on which a pod owns a Reservation.
func (c *reservationCache) nodesFor(pod *corev1.Pod) []string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.owners.Nodes(pod)
}
