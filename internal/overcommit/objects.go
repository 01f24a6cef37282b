package overcommit

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/apis/sloconfig"
	"headroom.dev/headroom/internal/cluster"
)

// ExplainObjects decides as the manager would for these objects. metric is nil if the node has none.
func ExplainObjects(now time.Time, config *sloconfig.Config, node *corev1.Node, pods []corev1.Pod, metric *slo.NodeMetric) Account {
	store := cluster.NewStore()
	for i := range pods {
		store.SetPod(&pods[i])
	}
	if metric != nil {
		store.SetReport(metric, now)
	}
	in, _ := Gather(now, config, store, node) // the manager reports a bad override, and goes on without it
	return Explain(in)
}
