package gang

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// FinishedPod is what is kept of a gang's pod that has succeeded or failed.
type FinishedPod struct {
	gang           id
	succeeded      bool
	controller     types.UID
	created, ended time.Time
}

// NewFinishedPod returns nil for a pod that is in no gang.
func NewFinishedPod(pod *corev1.Pod) *FinishedPod {
	i := idOf(pod)
	if i.name == "" {
		return nil
	}
	return &FinishedPod{
		gang:       i,
		succeeded:  pod.Status.Phase == corev1.PodSucceeded,
		controller: controllerOf(pod),
		created:    pod.CreationTimestamp.Time,
		ended:      endOf(pod),
	}
}

func controllerOf(pod *corev1.Pod) types.UID {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return owner.UID
	}
	return ""
}

// endOf is when a pod's last container ended. Without one, it is the last time at which anything happened to the pod.
func endOf(pod *corev1.Pod) (end time.Time) {
	consider := func(at metav1.Time) {
		if at.After(end) {
			end = at.Time
		}
	}
	for _, container := range pod.Status.ContainerStatuses {
		if terminated := container.State.Terminated; terminated != nil {
			consider(terminated.FinishedAt)
		}
	}
	if end.IsZero() {
		for _, condition := range pod.Status.Conditions {
			consider(condition.LastTransitionTime)
		}
	}
	consider(pod.CreationTimestamp)
	return end
}

// SetFinished records a pod that has succeeded or failed. With nil, it forgets the pod.
func (c *Cache) SetFinished(uid types.UID, pod *FinishedPod) {
	if g := c.finishedIn[uid]; g != nil {
		delete(g.finished, uid)
		delete(c.finishedIn, uid)
		c.changed(g)
	}
	if pod != nil {
		g := c.gang(pod.gang)
		g.finished[uid], c.finishedIn[uid] = pod, g
		c.changed(g)
	}
}

// countFinished leaves out the pods of earlier runs, which stay for as long as their Jobs do. A finished pod is of the
// members' run if it has the controller of one, if one was created before it ended, or if their PodGroup was made for
// one run. With no members, all count.
func (s summary) countFinished() (succeeded, failed int) {
	if len(s.finished) == 0 {
		return 0, 0
	}
	controllers := sets.New[types.UID]()
	var oldest *member
	for m := range s.members {
		if m.active() {
			controllers.Insert(controllerOf(m.pod))
			if oldest == nil || byAge(m, oldest) < 0 {
				oldest = m
			}
		}
	}
	sameRun := func(pod *FinishedPod) bool {
		switch {
		case oldest == nil, pod.controller != "" && controllers.Has(pod.controller):
			return true
		case s.podGroup != nil && s.podGroup.ownedSince != nil:
			return !pod.created.Before(s.podGroup.ownedSince.Time)
		case pod.controller == "":
			// Times are in whole seconds, and nothing else tells these pods' runs apart.
			return !oldest.pod.CreationTimestamp.After(pod.ended)
		default:
			return oldest.pod.CreationTimestamp.Time.Before(pod.ended)
		}
	}
	for _, pod := range s.finished {
		switch {
		case !sameRun(pod):
		case pod.succeeded:
			succeeded++
		default:
			failed++
		}
	}
	return succeeded, failed
}

// boundOfLastAttempt is for extension.MatchOnlyWaiting, under which pods are bound a minimum at a time. It counts those
// that were bound while one of the unbound members existed, beyond whole minimums. There are some only if the binding
// was cut short, and the rest could then never make a minimum by themselves.
func (s summary) boundOfLastAttempt() (count int) {
	var oldest *member
	for m := range s.members {
		if m.state != bound && m.state != allowed && (oldest == nil || byAge(m, oldest) < 0) {
			oldest = m
		}
	}
	if oldest == nil || s.spec.Min == 0 {
		return 0
	}
	for m := range s.members {
		scheduled := scheduledCondition(m.pod)
		boundSince := scheduled != nil && !scheduled.LastTransitionTime.Before(&oldest.pod.CreationTimestamp)
		if m.placed() && (m.state == allowed || boundSince) {
			count++
		}
	}
	return count % s.spec.Min
}

func scheduledCondition(pod *corev1.Pod) *corev1.PodCondition {
	for i := range pod.Status.Conditions {
		if pod.Status.Conditions[i].Type == corev1.PodScheduled {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}
