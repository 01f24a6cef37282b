// Package karpenter makes up for what Karpenter cannot see: that pods on lent resources are no reason to keep a node,
// and that a Reservation is. See docs/autoscalers.md.
package karpenter

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"headroom.dev/headroom/internal/kube"
)

const (
	labelInitialized = "karpenter.sh/initialized"
	taintDisrupted   = "karpenter.sh/disrupted"
)

func groupVersion() schema.GroupVersion {
	return schema.GroupVersion{Group: "karpenter.sh", Version: "v1"}
}

// nodePool has the fields of Karpenter's that the manager uses.
type nodePool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              nodePoolSpec `json:"spec"`
}

type nodePoolSpec struct {
	// Replicas is set for a pool of a fixed size.
	Replicas   *int64     `json:"replicas"`
	Disruption disruption `json:"disruption"`
}

type disruption struct {
	ConsolidationPolicy string `json:"consolidationPolicy"`
	// ConsolidateAfter is a duration, or "Never".
	ConsolidateAfter string   `json:"consolidateAfter"`
	Budgets          []budget `json:"budgets"`
}

type budget struct {
	// Nodes is a number or a percentage.
	Nodes string `json:"nodes"`
	// Reasons is empty for all of them.
	Reasons []reason `json:"reasons"`
	// The budget holds for Duration from each time of Schedule, which is a crontab entry in UTC. Without them it always holds.
	Schedule string          `json:"schedule"`
	Duration metav1.Duration `json:"duration"`
}

// reason is why Karpenter removes a node.
type reason string

const (
	reasonEmpty         reason = "Empty"
	reasonUnderutilized reason = "Underutilized"
)

func (p *nodePool) DeepCopyObject() runtime.Object { return kube.CopyByJSON(p) }

// policy is when a pool's nodes are emptied and removed.
type policy struct {
	never, onlyEmpty bool
	// after is how long a node's pods must not have changed.
	after time.Duration
	// drainDelay is how long batch pods have to finish.
	drainDelay  time.Duration
	zeroBudgets []zeroBudget
}

// zeroBudget is a budget that allows no node to be removed.
type zeroBudget struct {
	budget
	// schedule is nil for always.
	schedule cron.Schedule
}

func (s nodePoolSpec) policy(drainDelay time.Duration) policy {
	after, err := time.ParseDuration(cmp.Or(s.Disruption.ConsolidateAfter, "0s"))
	p := policy{
		never: err != nil || s.Replicas != nil, onlyEmpty: s.Disruption.ConsolidationPolicy == "WhenEmpty",
		after: after, drainDelay: drainDelay,
	}
	for _, b := range s.Disruption.Budgets {
		var schedule cron.Schedule
		if b.Schedule != "" {
			schedule, err = cron.ParseStandard("TZ=UTC " + b.Schedule)
			p.never = p.never || err != nil // Karpenter then removes nothing, whatever the budget is
		}
		if strings.Trim(b.Nodes, "0%") == "" {
			p.zeroBudgets = append(p.zeroBudgets, zeroBudget{b, schedule})
		}
	}
	return p
}

// forbids reports whether a budget keeps Karpenter from removing a node for a reason, at any time in a period.
func (p policy) forbids(why reason, from, until time.Time) bool {
	return slices.ContainsFunc(p.zeroBudgets, func(b zeroBudget) bool {
		applies := len(b.Reasons) == 0 || slices.Contains(b.Reasons, why)
		return applies && (b.schedule == nil || !b.schedule.Next(from.Add(-b.Duration.Duration)).After(until))
	})
}
