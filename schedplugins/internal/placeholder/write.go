package placeholder

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"headroom.dev/headroom/apis/extension"
)

// sync writes the placeholders for one Reservation or pod.
func (c *Controller) sync(ctx context.Context, uid types.UID) error {
	unlock, err := c.writing.Lock(ctx, uid)
	if err != nil {
		return err
	}
	defer unlock()
	c.startHoldingIfWaiting(uid)

	c.mutex.Lock()
	h, renewal := c.holds[uid], c.renewal
	undecided := h != nil && (h.source == reservationUnknown || h.onlyIfWaits)
	existing := slices.DeleteFunc(c.indexed(byHolder, string(uid)), func(pod *corev1.Pod) bool { return c.deleted.Has(pod.UID) })
	c.mutex.Unlock()
	if undecided {
		return nil
	}

	var room *Room
	if h != nil && h.room != nil {
		room = c.volumes.narrow(h.room)
	}
	err = c.write(ctx, room, renewal, existing)
	if h != nil {
		c.mutex.Lock()
		h.written = err == nil
		c.mutex.Unlock()
	}
	return err
}

// write makes the new placeholders before it deletes the old ones, so that the room is held throughout.
func (c *Controller) write(ctx context.Context, room *Room, renewal string, existing []*corev1.Pod) error {
	schedulers := c.schedulers
	if room == nil {
		schedulers = nil
	}
	for i, scheduler := range schedulers {
		wanted := room.pod(scheduler, extension.Placeholder{SchedulerNames: c.profiles, Renewal: renewal})
		var found *corev1.Pod
		if j := slices.IndexFunc(existing, func(pod *corev1.Pod) bool { return pod.Name == wanted.Name }); j >= 0 {
			found = existing[j]
			existing = slices.Delete(existing, j, j+1)
			c.keep(found)
		}
		if err := c.put(ctx, wanted, found, room.Node, i == 0); err != nil {
			return fmt.Errorf("the placeholder for %s: %w", room.For, err)
		}
	}
	for _, pod := range existing {
		// One without a node holds nothing, and would have an autoscaler add a second node.
		if c.isOurs(pod) && (awaitsNode(pod) || c.hasLingered(pod)) {
			if err := c.delete(ctx, pod); err != nil {
				return fmt.Errorf("deleting the placeholder %s: %w", pod.Name, err)
			}
		}
	}
	return nil
}

// awaitsNode goes by the spec, since the informer may not show the nomination of a new placeholder yet.
func awaitsNode(placeholder *corev1.Pod) bool { return placeholder.Spec.Affinity != nil }

// keep is for a placeholder that is in use, perhaps once more.
func (c *Controller) keep(pod *corev1.Pod) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	delete(c.deleteAfter, pod.UID)
}

// hasLingered reports whether a placeholder that is out of use may be deleted. If not, it queues a sync for then.
func (c *Controller) hasLingered(pod *corev1.Pod) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.current(pod) == nil {
		return false
	}
	if c.deleteAfter[pod.UID].IsZero() {
		c.deleteAfter[pod.UID] = time.Now().Add(linger)
	}
	wait := time.Until(c.deleteAfter[pod.UID])
	if wait > 0 {
		c.queue.AddAfter(types.UID(pod.Labels[extension.LabelPlaceholderFor]), wait)
	}
	return wait <= 0
}

// isOurs is false for a placeholder of a second koord-scheduler, which has other profiles.
func (c *Controller) isOurs(pod *corev1.Pod) bool {
	about, _ := extension.ReadPlaceholder(pod.Annotations)
	return about == nil || slices.ContainsFunc(about.SchedulerNames, c.isProfile)
}

// put creates a placeholder unless it is found, and writes its status. Autoscalers count only a pod that is marked
// Unschedulable, so of those for one room, one is.
func (c *Controller) put(ctx context.Context, wanted, found *corev1.Pod, node string, forAutoscalers bool) error {
	const key = extension.AnnotationPlaceholder
	if found != nil && found.Status.NominatedNodeName == node && found.Annotations[key] == wanted.Annotations[key] &&
		(markedUnschedulable(found) || !forAutoscalers) {
		return nil
	}
	pods := c.client.CoreV1().Pods(wanted.Namespace)
	if found == nil {
		if _, err := pods.Create(ctx, wanted, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	status := corev1ac.PodStatus().WithNominatedNodeName(node)
	if forAutoscalers {
		status.WithConditions(corev1ac.PodCondition().WithType(corev1.PodScheduled).WithStatus(corev1.ConditionFalse).
			WithReason(corev1.PodReasonUnschedulable).WithMessage("This pod stands for room that koord-scheduler holds, and never runs."))
	}
	patch, err := json.Marshal(corev1ac.Pod(wanted.Name, wanted.Namespace).
		WithAnnotations(map[string]string{key: wanted.Annotations[key]}).WithStatus(status))
	if err != nil {
		return err
	}
	_, err = pods.Patch(ctx, wanted.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}

func markedUnschedulable(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable
	})
}

func (c *Controller) delete(ctx context.Context, pod *corev1.Pod) error {
	err := c.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID)))
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return err
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.current(pod) != nil {
		c.deleted.Insert(pod.UID)
	}
	return nil
}
