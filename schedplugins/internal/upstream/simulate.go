package upstream

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// allowSimulateBetweenCycles lets Simulate run while the scheduling loop waits for its next pod. The loop's first
// wait comes after the scheduler's cache has synced.
func (s *Scheduler) allowSimulateBetweenCycles() {
	next := s.inner.NextEntity
	s.inner.NextEntity = func(logger klog.Logger) (framework.QueuedEntityInfo, error) {
		s.idle <- struct{}{}
		defer func() { <-s.idle }()
		return next(logger)
	}
}

// Simulate finds a node for a pod that no informer knows, by a profile's PreFilter, Filter and Score plugins.
// It assumes and binds nothing. No scheduling cycle runs until found, which is given the node, has returned.
// paused is for how long the scheduling loop was kept out.
func (s *Scheduler) Simulate(
	ctx context.Context, profile string, state fwk.CycleState, pod *corev1.Pod, found func(node string) error,
) (paused time.Duration, err error) {
	info, err := framework.NewPodInfo(pod)
	if err != nil {
		return 0, err
	}
	select {
	case <-s.idle:
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	start := time.Now()
	defer func() {
		paused = time.Since(start)
		s.idle <- struct{}{}
	}()

	if err := s.inner.Cache.UpdateSnapshot(klog.FromContext(ctx), s.snapshot); err != nil {
		return 0, err
	}
	result, err := s.inner.SchedulePod(ctx, s.inner.Profiles[profile], state, &framework.QueuedPodInfo{PodInfo: info})
	if err != nil {
		return 0, err
	}
	return 0, found(result.SuggestedHost)
}
