package podstate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/schedplugins/internal/gang"
)

// RunningGang implements preempt.Gangs.
func (c *Cache) RunningGang(pod *corev1.Pod) (pods []*corev1.Pod, spare int) {
	c.mutex.Lock()
	defer c.notifyAndUnlock()
	// The scheduler's snapshot may have a pod that the handler has not seen.
	if !c.gangs.Has(pod.UID) {
		_ = c.refresh(pod)
	}
	pods, spare = c.gangs.Running(pod.UID)
	for i, member := range pods {
		// Preemption needs the copy that has a nodeName.
		if assumed := c.unbound[member.UID].assumed; assumed != nil {
			pods[i] = assumed
		}
	}
	return pods, spare
}

// Preempted implements preempt.Gangs.
func (c *Cache) Preempted(victims []*corev1.Pod) {
	if !slices.ContainsFunc(victims, func(pod *corev1.Pod) bool { return gang.NameOf(pod) != "" }) {
		return
	}
	c.mutex.Lock()
	defer c.notifyAndUnlock()
	for _, victim := range victims {
		c.gangs.Preempted(victim.UID)
	}
}

func (r lockedReclaim) GangCandidates(pods []*corev1.Pod) (candidates []*corev1.Pod, borrows bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.reclaim.GangCandidates(pods)
}
