package gang

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
)

// Status returns what a PodGroup's status should be.
func (b *Book) Status(podGroup *sigs.PodGroup, now time.Time) sigs.PodGroupStatus {
	c := b.census(podGroup.Namespace + "/" + podGroup.Name)
	status := podGroup.Status
	status.Succeeded, status.Failed, status.Running = int32(c.ended(corev1.PodSucceeded)), int32(c.ended(corev1.PodFailed)), 0
	ended := status.Succeeded + status.Failed
	status.Scheduled = int32(c.count[bound]) + ended
	for m := range c.members {
		if _, over := c.finished[m.pod.UID]; !over && m.pod.Status.Phase == corev1.PodRunning {
			status.Running++
		}
	}
	if len(c.members) > 0 {
		oldest := slices.MinFunc(c.members.UnsortedList(), byAge).pod
		status.OccupiedBy = oldest.Namespace + "/" + extension.WorkloadOf(oldest).Name
	}

	switch least := max(podGroup.Spec.MinMember, 1); {
	case status.Succeeded >= least:
		status.Phase = sigs.PodGroupFinished
	case status.Running+status.Succeeded >= least:
		status.Phase = sigs.PodGroupRunning
	case status.Failed > 0 && status.Running+ended >= least:
		status.Phase = sigs.PodGroupFailed
	case status.Scheduled >= least:
		status.Phase = sigs.PodGroupScheduled
	case int32(len(c.members))+ended < least:
		status.Phase, status.ScheduleStartTime = sigs.PodGroupPending, nil
		return status
	case c.count[waiting]+c.count[admitted]+c.count[bound] > 0:
		status.Phase = sigs.PodGroupScheduling
	default:
		status.Phase = sigs.PodGroupPreScheduling
	}
	if status.ScheduleStartTime == nil {
		status.ScheduleStartTime = &metav1.Time{Time: now}
	}
	return status
}
