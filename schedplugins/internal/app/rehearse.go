package app

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"headroom.dev/headroom/schedplugins/internal/cluster"
)

// rehearsal runs the scheduler's own search for a node between two of its cycles. snapshot is the one that it was built with.
func rehearsal(sched *scheduler.Scheduler, snapshot *schedulercache.Snapshot) cluster.Rehearsal {
	// The scheduler has the turn except while it asks for a pod, which it first does once its cache is full.
	var turn sync.Mutex
	turn.Lock()
	next := sched.NextEntity
	sched.NextEntity = func(logger klog.Logger) (framework.QueuedEntityInfo, error) {
		turn.Unlock()
		defer turn.Lock()
		return next(logger)
	}

	return func(ctx context.Context, profile string, pod *corev1.Pod, prepare func(fwk.CycleState), found func(fwk.CycleState, string) error) error {
		info, err := framework.NewPodInfo(pod)
		if err != nil {
			return err
		}
		turn.Lock()
		defer turn.Unlock()
		if err := sched.Cache.UpdateSnapshot(klog.FromContext(ctx), snapshot); err != nil {
			return err
		}
		state := framework.NewCycleState()
		prepare(state)
		result, err := sched.SchedulePod(ctx, sched.Profiles[profile], state, &framework.QueuedPodInfo{PodInfo: info})
		if err != nil {
			return err
		}
		return found(state, result.SuggestedHost)
	}
}
