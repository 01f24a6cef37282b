package app

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"headroom.dev/headroom/internal/keylock"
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
