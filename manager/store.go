package manager

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/cluster"
	"headroom.dev/headroom/internal/kube"
)

// storeLoader is the runnable that keeps the store of pods and NodeMetrics up to date.
type storeLoader struct {
	api   *kube.Client
	store *cluster.Store
	// synced is closed once both kinds have been listed.
	synced chan struct{}
}

// Start lists the pods first, so that whoever observes a NodeMetric can look its pods up.
func (l *storeLoader) Start(ctx context.Context) error {
	followMetrics := func() {
		kube.For[slo.NodeMetric](l.api, slo.GroupVersion.WithResource("nodemetrics")).Follow(ctx, kube.Sink[*slo.NodeMetric]{
			Set:      func(metric *slo.NodeMetric) { l.store.SetReport(metric, time.Now()) },
			Delete:   l.store.DeleteReport,
			Keys:     l.store.ReportKeys,
			Progress: afterFirstList(func() { close(l.synced) }),
		})
	}
	var metrics sync.WaitGroup
	kube.For[corev1.Pod](l.api, kube.Pods()).Follow(ctx, kube.Sink[*corev1.Pod]{
		Set:      l.store.SetPod,
		Delete:   l.store.DeletePod,
		Keys:     l.store.PodKeys,
		Progress: afterFirstList(func() { metrics.Go(followMetrics) }),
	})
	metrics.Wait()
	return nil
}

// afterFirstList returns a Sink's Progress, whose first call follows the first complete list.
func afterFirstList(do func()) func(string) {
	once := sync.OnceFunc(do)
	return func(string) { once() }
}

// NeedLeaderElection is false: every replica's webhooks read the store, and a standby is ready to lead at once.
func (*storeLoader) NeedLeaderElection() bool { return false }
