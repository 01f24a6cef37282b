package gang

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
)

// Status returns what the status of a PodGroup (the object that defines a gang) should be. Pods that have succeeded or
// failed count as scheduled. Of a CronJob's runs, it describes the latest.
func (c *Cache) Status(podGroup *sigs.PodGroup, now time.Time) sigs.PodGroupStatus {
	s := c.summary(c.latestRun(podGroup.Namespace + "/" + podGroup.Name))
	status := podGroup.Status
	succeeded, failed := s.countFinished()
	status.Succeeded, status.Failed = int32(succeeded), int32(failed)
	status.Running = 0
	finished := status.Succeeded + status.Failed
	status.Scheduled = int32(s.count[bound]) + finished
	for m := range s.members {
		if m.active() && m.pod.Status.Phase == corev1.PodRunning {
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

// latestRun prefers a run that has members to one that is over.
func (c *Cache) latestRun(name string) id {
	latest, hasMembers := id{name: name}, false
	for run, g := range c.gangs[name] {
		if running := len(g.members) > 0; running && !hasMembers || running == hasMembers && run > latest.run {
			latest, hasMembers = g.id, running
		}
	}
	return latest
}

// InitiallyScheduled returns the condition that kube-scheduler would give a PodGroup of extension.PodGroupAPIKubernetes,
// without its type. It is nil while there is nothing to say, and if the pods are for a scheduler that is not ours.
func (c *Cache) InitiallyScheduled(name string, isOurs func(scheduler string) bool) *metav1.Condition {
	s, tried := c.summary(c.latestRun(name)), false
	for m := range s.members {
		if m.api != extension.PodGroupAPIKubernetes || !isOurs(m.pod.Spec.SchedulerName) {
			return nil
		}
		scheduled := scheduledCondition(m.pod)
		tried = tried || scheduled != nil && scheduled.Status == corev1.ConditionFalse
	}
	switch {
	case len(s.members) == 0:
		return nil
	case s.invalid == "" && s.count[bound]+s.succeeded >= max(s.spec.Min, 1):
		return &metav1.Condition{Status: metav1.ConditionTrue, Reason: "Scheduled"}
	case tried:
		return &metav1.Condition{Status: metav1.ConditionFalse, Reason: schedulingv1beta1.PodGroupReasonUnschedulable,
			Message: cmp.Or(s.invalid, "its pods cannot be scheduled yet; their events say why")}
	}
	return nil
}
