// Package lending lets other programs run the manager's arithmetic, without the rest of the manager.
package lending

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/apis/sloconfig"
	"headroom.dev/headroom/manager/internal/cluster"
	"headroom.dev/headroom/manager/internal/overcommit"
)

// Account is what a node can spare, and why.
type Account = overcommit.Account

// Explain decides as the manager would for these objects. metric is nil if the node has none.
func Explain(now time.Time, config *sloconfig.Config, node *corev1.Node, pods []corev1.Pod, metric *slo.NodeMetric) Account {
	store := cluster.NewStore()
	for i := range pods {
		store.SetPod(&pods[i])
	}
	if metric != nil {
		store.SetReport(metric, now)
	}
	in, _ := overcommit.Gather(now, config, store, node) // the manager reports a bad override, and goes on without it
	return overcommit.Explain(in)
}
