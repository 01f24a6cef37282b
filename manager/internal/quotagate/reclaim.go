package quotagate

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Other schedulers do not keep a victim's place for koord-scheduler's preemptor. They would give it to the victim's
// replacement, which would be preempted in turn. So a quota borrows nothing more until the preemptor has had its try.
const (
	// preemptorDelay is longer than the scheduler's longest backoff.
	preemptorDelay = 15 * time.Second
	// longestGracePeriod is what koord-scheduler cuts a victim's to.
	longestGracePeriod = 10 * time.Minute
)

// victim is a pod that koord-scheduler has preempted.
type victim struct {
	*pod
	until time.Time
}

func (c *Cache) noteVictim(p *pod, deleted *metav1.Time, now time.Time) {
	gone := now
	if deleted != nil {
		gone = now.Add(min(deleted.Sub(now), longestGracePeriod))
	}
	c.victims[p.uid] = victim{p, gone.Add(preemptorDelay)}
}

func (c *Cache) noteVictimGone(uid types.UID, now time.Time) {
	if v, known := c.victims[uid]; known {
		c.victims[uid] = victim{v.pod, now.Add(preemptorDelay)}
	}
}

// reclaimedQuotas names the quotas that must not borrow now.
func (c *Cache) reclaimedQuotas() sets.Set[string] {
	names := sets.New[string]()
	for _, v := range c.victims {
		names.Insert(c.limits.QuotaOf(&v.Pod))
	}
	return names
}
