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

// ConditionsFunc is a Contributor that adds only conditions.
type ConditionsFunc func() []sample.Condition

// Contribute adds the conditions.
func (list ConditionsFunc) Contribute(status *slo.NodeMetricStatus) { addConditions(status, list()...) }

func addConditions(status *slo.NodeMetricStatus, conditions ...sample.Condition) {
	for _, c := range conditions {
		condition := metav1.Condition{Type: c.Type, Status: metav1.ConditionFalse, Reason: c.Reason, Message: c.Message}
		if c.Available {
			condition.Status = metav1.ConditionTrue
		}
		status.Conditions = append(status.Conditions, condition)
	}
}

// normalizeConditions sets the conditions' transition times and makes them valid, since the API server would refuse a
// whole report over one invalid condition. Of two conditions of one type, the later wins.
func normalizeConditions(conditions, previous []metav1.Condition, now time.Time) []metav1.Condition {
	var normalized []metav1.Condition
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
		normalized = slices.DeleteFunc(normalized, func(other metav1.Condition) bool { return other.Type == c.Type })
		normalized = append(normalized, c)
	}
	return normalized
}

// policyCondition says whether the NodeMetric's metricCollectPolicy is followed as written. hasCold says that cold
// (long untouched) memory is measured.
func policyCondition(p collectPolicy, hasCold bool) sample.Condition {
	problems := p.problems
	if p.memory == slo.UsageWithHotPageCache && p.memoryField(hasCold) != history.MemoryWithHotCache {
		problems = append(slices.Clone(problems),
			"nodeMemoryCollectPolicy: usageWithHotPageCache needs the ColdMemory condition; usageWithoutPageCache is used")
	}
	if len(problems) > 0 {
		return sample.Condition{Type: slo.ConditionCollectPolicy, Reason: "Adjusted", Message: strings.Join(problems, "; ")}
	}
	return sample.Condition{Type: slo.ConditionCollectPolicy, Available: true, Reason: "Followed"}
}
