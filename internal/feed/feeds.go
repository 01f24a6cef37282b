package feed

import (
	"context"
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/cluster"
)

// Feeds fills a store with pods and NodeMetrics.
type Feeds struct {
	pods    feed[*corev1.Pod, cluster.Key]
	reports feed[*slo.NodeMetric, string]
	synced  chan struct{}
}

// New returns feeds that read through the clients of the core and slo groups.
func New(log *slog.Logger, store *cluster.Store, coreClient, sloClient rest.Interface) *Feeds {
	return &Feeds{
		pods: feed[*corev1.Pod, cluster.Key]{
			log:      log.With("kind", "Pod"),
			source:   cache.NewListWatchFromClient(coreClient, "pods", "", fields.Everything()),
			pageSize: 500,
			key:      func(pod *corev1.Pod) cluster.Key { return cluster.Key{Namespace: pod.Namespace, Name: pod.Name} },
			set:      store.SetPod,
			delete:   store.DeletePod,
			stored:   store.PodKeys,
		},
		reports: feed[*slo.NodeMetric, string]{
			log:      log.With("kind", "NodeMetric"),
			source:   reportSource{log, sloClient},
			pageSize: 100,
			key:      func(metric *slo.NodeMetric) string { return metric.Name },
			set:      func(metric *slo.NodeMetric) { store.SetReport(metric, time.Now()) },
			delete:   store.DeleteReport,
			stored:   store.ReportedNodes,
		},
		synced: make(chan struct{}),
	}
}

// Start follows both kinds until ctx ends. Pods come first, so that whoever observes a report can look its pods up.
func (f *Feeds) Start(ctx context.Context) error {
	var reports sync.WaitGroup
	f.pods.run(ctx, sync.OnceFunc(func() {
		reports.Go(func() { f.reports.run(ctx, sync.OnceFunc(func() { close(f.synced) })) })
	}))
	reports.Wait()
	return nil
}

// NeedLeaderElection is false: every replica's webhooks read the store, and a standby is ready to lead at once.
func (*Feeds) NeedLeaderElection() bool { return false }

// Synced is closed once the store has held every pod and NodeMetric.
func (f *Feeds) Synced() <-chan struct{} { return f.synced }
