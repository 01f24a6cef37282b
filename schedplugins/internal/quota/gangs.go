package quota

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"headroom.dev/headroom/apis/extension"
)

// GangCandidates returns those of a running gang's pods that may be preempted if the gang goes whole, and whether it
// borrows. A gang of which any part is borrowed may go, though its quota is then left with less than its share.
func (c *Reclaim) GangCandidates(pods []*corev1.Pod) (candidates []*corev1.Pod, borrows bool) {
	entries, borrowers := c.tree.entries(pods), sets.New[*quota]()
	for _, e := range entries {
		for r := range c.podSet.need {
			if c.withinRuntime && c.borrows(e, r, 0) {
				borrowers.Insert(e.bucket.quota)
			}
		}
	}
	for _, e := range entries {
		protected := c.spares(e) || c.batchOrMid && !extension.Borrows(e.Pod.Pod)
		if c.outranks(e) || borrowers.Has(e.bucket.quota) && !protected {
			candidates = append(candidates, e.Pod.Pod)
		}
	}
	return candidates, len(borrowers) > 0
}
