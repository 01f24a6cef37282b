package upstream

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"headroom.dev/headroom/internal/keylock"
)

// serializePerPod makes a pod's failures reach its status in the order in which they happened. kube-scheduler's handler
// requeues the pod before it writes, so the message from a binding cycle could overwrite that of the next attempt.
func serializePerPod(handle scheduler.FailureHandlerFn) scheduler.FailureHandlerFn {
	var pods keylock.Locks[types.UID]
	return func(
		ctx context.Context, profile framework.Framework, pod *framework.QueuedPodInfo,
		status *fwk.Status, nominating *fwk.NominatingInfo, start time.Time,
	) {
		// The handler must be called even at shutdown, since it marks the pod as no longer in flight.
		if unlock, err := pods.Lock(ctx, pod.Pod.UID); err == nil {
			defer unlock()
		}
		handle(ctx, profile, pod, status, nominating, start)
	}
}
