package gang

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
)

// Status returns what the status of a PodGroup (the object that defines a gang) should be. Pods that have succeeded or
// failed count as scheduled.
func (c *Cache) Status(podGroup *sigs.PodGroup, now time.Time) sigs.PodGroupStatus {
	s := c.summary(podGroup.Namespace + "/" + podGroup.Name)
	status := podGroup.Status
	status.Succeeded = int32(s.countFinished(corev1.PodSucceeded))
	status.Failed = int32(s.countFinished(corev1.PodFailed))
	status.Running = 0
	finished := status.Succeeded + status.Failed
	status.Scheduled = int32(s.count[bound]) + finished
	for m := range s.members {
		if _, isFinished := s.finished[m.pod.UID]; !isFinished && m.pod.Status.Phase == corev1.PodRunning {
			status.Running++
		}
	}
	if len(s.members) > 0 {
		oldest := slices.MinFunc(s.members.UnsortedList(), byAge).pod
		status.OccupiedBy = oldest.Namespace + "/" + extension.WorkloadOf(oldest).Name
	}

	switch least := max(podGroup.Spec.MinMember, 1); {
	case status.Succeeded >= least:
		status.Phase = sigs.PodGroupFinished
	case status.Running+status.Succeeded >= least:
		status.Phase = sigs.PodGroupRunning
	case status.Failed > 0 && status.Running+finished >= least:
		status.Phase = sigs.PodGroupFailed
	case status.Scheduled >= least:
		status.Phase = sigs.PodGroupScheduled
	case int32(len(s.members))+finished < least:
		status.Phase, status.ScheduleStartTime = sigs.PodGroupPending, nil
		return status
	case s.count[waiting]+s.count[allowed]+s.count[bound] > 0:
		status.Phase = sigs.PodGroupScheduling
	default:
		status.Phase = sigs.PodGroupPreScheduling
	}
	if status.ScheduleStartTime == nil {
		status.ScheduleStartTime = &metav1.Time{Time: now}
	}
	return status
}
