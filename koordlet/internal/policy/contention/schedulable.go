package contention

import (
	"time"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy"
)

// unschedulablePeriod is how long after a shortage or an eviction the node still takes no new batch pod. It outlasts an
// urgent eviction, so that the victim's replacement goes to another node.
const unschedulablePeriod = 10 * time.Second

// shortage is the latest reason for which the node takes no new batch pod.
type shortage struct {
	at     time.Time
	policy extension.EvictionPolicy
	reason string
}

// schedulable records a decision's evictions, and returns the condition by which koord-manager keeps new batch pods off
// the node. Without it, a node that its services fill would evict one replacement after another.
func (e *evictor) schedulable(now time.Time, evictions []policy.Eviction) sample.Condition {
	for _, eviction := range evictions {
		// An antagonist is one pod's fault, and says nothing about the node.
		if eviction.Policy != extension.EvictInterference {
			e.shortage = shortage{now, eviction.Policy, eviction.Reason}
		}
	}
	if now.Sub(e.shortage.at) < unschedulablePeriod {
		return sample.Condition{Type: slo.ConditionBatchSchedulable, Reason: string(e.shortage.policy), Message: e.shortage.reason}
	}
	return sample.Condition{Type: slo.ConditionBatchSchedulable, Available: true, Reason: "NotEvicting"}
}
