package kueue

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	config "headroom.dev/headroom/apis/config/v1alpha1"
	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/manager/internal/profile"
)

// defaultWait is for a pod whose profile names no time, or has been deleted.
const defaultWait = 5 * time.Minute

// answerTo is the answer to a workload that has reserved quota. It labels the pod sets that are on a lent flavor.
func answerTo(w *workload, isLent func(flavor string) bool) checkState {
	answer := checkState{Name: Name, State: stateReady, Message: "It has no lent flavor"}
	for _, assignment := range w.assignments() {
		if isLent(assignment.flavor()) {
			answer.Message = "Its pods run on lent resources"
			answer.PodSetUpdates = append(answer.PodSetUpdates, podSetUpdate{
				Name:        assignment.Name,
				Labels:      map[string]string{extension.LabelLent: extension.LentBatch},
				Annotations: map[string]string{extension.AnnotationKueueWorkload: w.Name},
			})
		}
	}
	if len(answer.PodSetUpdates) > 0 && slices.ContainsFunc(w.OwnerReferences, createsPodsFirst) {
		return checkState{Name: Name, State: stateRejected, Message: "Its pods were created before their admission, " +
			"so they cannot run on lent resources; submit it to a queue that has no lent flavor"}
	}
	return answer
}

// createsPodsFirst is true of the kinds whose pods wait for Kueue at a scheduling gate. Their resources cannot be edited,
// so they would run on ordinary capacity, outside their queue's quota of it.
func createsPodsFirst(owner metav1.OwnerReference) bool {
	return slices.Contains([]string{"Pod", "StatefulSet", "LeaderWorkerSet"}, owner.Kind)
}

// isStuck reports whether a workload should go back to its queue: one of its pods has waited for its profile's
// fallbackAfterSeconds, and none has a node. Kueue would stop them all, so one with a running pod goes on as it can.
func isStuck(pods []*corev1.Pod, profiles []*config.ClusterColocationProfile, now time.Time) bool {
	overdue := false
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil || extension.Ended(pod) {
			continue
		}
		if pod.Spec.NodeName != "" || pod.Status.NominatedNodeName != "" {
			return false
		}
		wait, limited := profile.FallbackAfter(pod, profiles)
		if !limited {
			wait = defaultWait
		}
		refused := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse
		})
		overdue = overdue || (refused && now.Sub(pod.CreationTimestamp.Time) >= wait)
	}
	return overdue
}

// isUntranslated reports whether a workload should leave its lent flavor because one of its pods requests cpu or memory.
// As with isStuck, one with a running pod goes on as it can, unless that pod is itself ordinary.
func isUntranslated(pods []*corev1.Pod) bool {
	var ordinary, running bool
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil || extension.Ended(pod) {
			continue
		}
		bound, untranslated := pod.Spec.NodeName != "", requestsOrdinary(pod)
		if bound && untranslated {
			return true
		}
		ordinary = ordinary || untranslated
		running = running || bound
	}
	return ordinary && !running
}

// maxUntranslatedRetries ends the round trips of a workload for which no other flavor has room.
// Kueue cannot be told to keep one workload off a flavor.
const maxUntranslatedRetries = 3

// answerToUntranslated is for a workload that has been requeued for this cause so many times before.
func answerToUntranslated(retries int) checkState {
	const cause = "No ClusterColocationProfile translates its pods to lent resources (see the events with the reason ProfileNotApplied)"
	if retries < maxUntranslatedRetries {
		return checkState{Name: Name, State: stateRetry, Message: cause}
	}
	return checkState{Name: Name, State: stateRejected, Message: cause + ", and no other flavor had room for it; " +
		"remove the cause, or submit it to a queue that has no lent flavor"}
}

// usage returns what a workload holds of each flavor.
func (w *workload) usage() quotas {
	held := quotas{}
	for _, assignment := range w.assignments() {
		held[assignment.flavor()] = held[assignment.flavor()].Add(extension.Native(assignment.ResourceUsage))
	}
	return held
}

// requeue is a workload on its way back to its queue.
type requeue struct {
	usage quotas
	// untranslated is true if that is the cause, and false if its pods found no node.
	untranslated bool
	// retried is when its check was set to Retry, and zero before.
	retried time.Time
}

// exclude lowers quotas until none of the requeued workloads fits. Kueue starts again from the first flavor, and the sum
// of many nodes' leftovers would otherwise have it admit them to the same one for ever.
func (q quotas) exclude(requeued map[types.UID]*requeue, workloads []*workload) {
	if len(requeued) == 0 {
		return
	}
	others := quotas{}
	for _, w := range workloads {
		if requeued[w.UID] == nil {
			for flavor, amount := range w.usage() {
				others[flavor] = others[flavor].Add(amount)
			}
		}
	}
	for _, r := range requeued {
		for flavor, needed := range r.usage {
			quota, lent := q[flavor]
			switch {
			case !lent:
				continue
			case needed.MilliCPU > 0:
				quota.MilliCPU = min(quota.MilliCPU, others[flavor].MilliCPU+needed.MilliCPU-1)
			case needed.Memory > 0:
				quota.Memory = min(quota.Memory, others[flavor].Memory+needed.Memory-1)
			}
			q[flavor] = quota
		}
	}
}
