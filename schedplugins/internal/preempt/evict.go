package preempt

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fwk "k8s.io/kube-scheduler/framework"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"
	"k8s.io/utils/ptr"
)

// longestGrace, in seconds, bounds how long a victim can keep its preemptor waiting.
const longestGrace int64 = 600

// LeavingSoon reports whether a pod has been deleted with a grace that is worth waiting for.
// One with a longer grace counts as staying, so only those who may preempt it cut that short.
func LeavingSoon(pod *corev1.Pod) bool {
	return leaving(pod) && ptr.Deref(pod.DeletionGracePeriodSeconds, 0) <= longestGrace
}

// evict deletes victims as the stock preemption does, so that Jobs and dashboards read it the same way.
func evict(ctx context.Context, handle fwk.Handle, victims []*corev1.Pod, preemptor *corev1.Pod) error {
	failures := make([]error, len(victims))
	handle.Parallelizer().Until(ctx, len(victims), func(i int) {
		victim := victims[i]
		if LeavingSoon(victim) {
			return
		}
		why := fmt.Sprintf("Preempted by pod %s on node %s, for its quota's share or its priority", preemptor.UID, victim.Spec.NodeName)
		if waiting := handle.GetWaitingPod(victim.UID); waiting == nil || !waiting.Preempt("preemption", why) {
			if err := remove(ctx, handle, victim, why); apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
				return
			} else if err != nil {
				failures[i] = fmt.Errorf("preempting %s/%s: %w", victim.Namespace, victim.Name, err)
				return
			}
		}
		handle.EventRecorder().Eventf(victim, preemptor, corev1.EventTypeNormal, "Preempted", "Preempting", "%s", why)
	}, "preempt")
	return errors.Join(failures...)
}

func remove(ctx context.Context, handle fwk.Handle, victim *corev1.Pod, why string) error {
	status := victim.Status.DeepCopy()
	podutil.UpdatePodCondition(status, &corev1.PodCondition{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: corev1.PodReasonPreemptionByScheduler, Message: why,
	})
	if err := schedulerutil.PatchPodStatus(ctx, handle.ClientSet(), victim.Name, victim.Namespace, &victim.Status, status); err != nil {
		return err
	}
	options := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(victim.UID))}
	if leaving(victim) || ptr.Deref(victim.Spec.TerminationGracePeriodSeconds, 0) > longestGrace {
		options.GracePeriodSeconds = new(longestGrace)
	}
	return handle.ClientSet().CoreV1().Pods(victim.Namespace).Delete(ctx, victim.Name, options)
}
