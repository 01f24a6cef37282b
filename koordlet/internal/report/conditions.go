package report

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/report/history"
)

const maxMessageBytes = 400

// Capabilities contributes conditions alone.
type Capabilities func() []sample.Capability

// Contribute adds a condition for each capability.
func (list Capabilities) Contribute(status *slo.NodeMetricStatus) { addConditions(status, list()...) }

func addConditions(status *slo.NodeMetricStatus, capabilities ...sample.Capability) {
	for _, c := range capabilities {
		condition := metav1.Condition{Type: c.Type, Status: metav1.ConditionFalse, Reason: c.Reason, Message: c.Message}
		if c.Available {
			condition.Status = metav1.ConditionTrue
		}
		status.Conditions = append(status.Conditions, condition)
	}
}

// settle makes conditions acceptable to the API server, which would refuse a whole report over one, and dates them.
// Of two of one type, the later wins.
func settle(conditions, previous []metav1.Condition, now time.Time) []metav1.Condition {
	var settled []metav1.Condition
	for _, c := range conditions {
		if c.Reason == "" {
			c.Reason = "Unspecified"
		}
		if len(c.Message) > maxMessageBytes {
			c.Message = strings.ToValidUTF8(c.Message[:maxMessageBytes], "") + "..."
		}
		c.LastTransitionTime = metav1.NewTime(now)
		if old := meta.FindStatusCondition(previous, c.Type); old != nil && old.Status == c.Status {
			c.LastTransitionTime = old.LastTransitionTime
		}
		settled = append(slices.DeleteFunc(settled, func(other metav1.Condition) bool { return other.Type == c.Type }), c)
	}
	return settled
}

func policyCapability(p policy, hasCold bool) sample.Capability {
	problems := p.problems
	if p.memory == slo.UsageWithHotPageCache && p.memoryField(hasCold) != history.MemoryWithHotCache {
		problems = append(slices.Clone(problems), "nodeMemoryCollectPolicy: usageWithHotPageCache needs the ColdMemory condition; usageWithoutPageCache is used")
	}
	if len(problems) > 0 {
		return sample.Capability{Type: slo.ConditionCollectPolicy, Reason: "Adjusted", Message: strings.Join(problems, "; ")}
	}
	return sample.Capability{Type: slo.ConditionCollectPolicy, Available: true, Reason: "Followed"}
}
