// Package fallback replaces converted pods by ordinary ones: those that have waited too long for lent resources,
// those that would wait for ever, and those that an autoscaler has since come to manage.
//
// A pod's resources and priority cannot be edited. So the pod is evicted, and its workload is recorded
// for the webhook to leave the replacement as it is.
//
// A pod without a controller is never evicted. The garbage collector would delete whatever the pod owns, and to find
// those objects, or to hand them to another pod, would take rights to every kind.
package fallback

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	config "headroom.dev/headroom/apis/config/v1alpha1"
	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/manager/internal/kueue"
	"headroom.dev/headroom/manager/internal/profile"
	"headroom.dev/headroom/manager/internal/workload"
)

const (
	// gateDelay is the least that a pod waits behind Headroom's own scheduling gate, which holds even a pod that fits for a moment.
	gateDelay = 5 * time.Second
	// lostRoomDelay is for a pod that was not to wait at all, and whose room has gone since it was created. Its owner
	// may take an eviction for a failure, which is worse than a wait.
	lostRoomDelay = 10 * time.Minute
)

// snapshot is what one pass decides by.
type snapshot struct {
	now      time.Time
	profiles []*config.ClusterColocationProfile
	lending  []corev1.Node
	records  Records
}

// verdict has either the reason why a pod falls back now, or the time at which to look again, or neither.
type verdict struct {
	reason string
	at     time.Time
}

func isWaiting(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil && !extension.Ended(pod) && extension.Converted(pod)
}

func isOwnGate(gate corev1.PodSchedulingGate) bool { return gate.Name == extension.SchedulingGateQuota }

func (s snapshot) decide(pod *corev1.Pod) verdict {
	// Another controller's gate holds the pod for reasons of its own.
	if slices.ContainsFunc(pod.Spec.SchedulingGates, func(g corev1.PodSchedulingGate) bool { return !isOwnGate(g) }) {
		return verdict{}
	}
	// An ordinary replacement would be outside its queue's quota. The controller kueue requeues its workload.
	if kueue.AdmittedAsLent(pod) {
		return verdict{}
	}
	// If a replacement asks for lent resources too, as one does whose template was copied
	// from a converted pod, replacing it at once would be a busy loop.
	if since, active := s.records.Since(pod, s.now); active && pod.CreationTimestamp.After(since) {
		return verdict{at: since.Add(Period)}
	}
	for _, name := range extension.ProfilesOf(pod) {
		if !slices.ContainsFunc(s.profiles, func(p *config.ClusterColocationProfile) bool { return p.Name == name }) {
			return verdict{reason: "ClusterColocationProfile " + name + " was deleted"}
		}
	}
	if !workload.Eligible(pod, s.lending, workload.AnyNode) {
		return verdict{reason: workload.NotLending}
	}

	wait, limited := profile.FallbackAfter(pod, s.profiles)
	if wait == 0 {
		wait = lostRoomDelay
	}
	gated := len(pod.Spec.SchedulingGates) > 0
	if gated {
		wait = max(wait, gateDelay)
	}
	// A nominated pod's room is being cleared.
	if !limited || (!gated && !rejectedByScheduler(pod)) || pod.Status.NominatedNodeName != "" {
		return verdict{}
	}
	if due := pod.CreationTimestamp.Add(wait); s.now.Before(due) {
		return verdict{at: due}
	}
	return verdict{reason: fmt.Sprintf("it found no lent resources within %s", wait)}
}

func rejectedByScheduler(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Reason != corev1.PodReasonSchedulingGated
	})
}
