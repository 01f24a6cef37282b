package app

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"headroom.dev/headroom/internal/keylock"
	"headroom.dev/headroom/schedplugins/internal/cluster"
)

// inOrder makes a pod's refusals reach its status in the order in which they were given. The stock
// handler queues the pod before it writes, so a refusal from a binding cycle could land on top of the next attempt's.
func inOrder(handle scheduler.FailureHandlerFn) scheduler.FailureHandlerFn {
	var pods keylock.Locks[types.UID]
	return func(ctx context.Context, profile framework.Framework, pod *framework.QueuedPodInfo, status *fwk.Status, nominating *fwk.NominatingInfo, start time.Time) {
		// The handler is owed its call even at shutdown, since it takes the pod out of flight.
		if unlock, err := pods.Lock(ctx, pod.Pod.UID); err == nil {
			defer unlock()
		}
		handle(ctx, profile, pod, status, nominating, start)
	}
}

// withdrawing takes back the nomination that, from Kubernetes 1.35, a pod is given when it begins to wait at Permit.
// The stock handler does so only if the informer shows it already, and otherwise the pod keeps others from the place that it gave up.
func withdrawing(handle scheduler.FailureHandlerFn) scheduler.FailureHandlerFn {
	return func(ctx context.Context, profile framework.Framework, pod *framework.QueuedPodInfo, status *fwk.Status, nominating *fwk.NominatingInfo, start time.Time) {
		if hadPlace := pod.Pod.Spec.NodeName != ""; hadPlace && status.IsRejected() {
			seen := cluster.Current(profile.SharedInformerFactory().Core().V1().Pods().Lister(), pod.Pod)
			if seen != nil && seen.Spec.NodeName == "" && seen.Status.NominatedNodeName == "" {
				nominated := &corev1.PodStatus{NominatedNodeName: pod.Pod.Spec.NodeName}
				if err := schedutil.PatchPodStatus(ctx, profile.ClientSet(), seen.Name, seen.Namespace, nominated, &corev1.PodStatus{}); err != nil {
					klog.FromContext(ctx).Error(err, "cannot withdraw a nomination", "pod", klog.KObj(seen))
				}
			}
		}
		handle(ctx, profile, pod, status, nominating, start)
	}
}
