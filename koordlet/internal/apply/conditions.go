package apply

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/apply/writer"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// conditionsOf returns one condition for each feature in use: its first failure, else the condition that its policy
// gave, else the reason InForce.
func conditionsOf(
	snapshot *inventory.Snapshot, decisions []policy.Decision, settings []setting.Setting,
	failures []writer.Failure, dryRun bool,
) []sample.Condition {
	byType := map[string]sample.Condition{}
	put := func(c sample.Condition) {
		if dryRun && c.Available {
			c.Available, c.Reason = false, "DryRun"
		}
		byType[c.Type] = c
	}
	for _, s := range settings {
		if _, seen := byType[string(s.Feature)]; !seen && s.Feature != "" {
			put(sample.Condition{Type: string(s.Feature), Available: true, Reason: "InForce"})
		}
	}
	for _, decision := range decisions {
		for _, condition := range decision.Conditions {
			put(condition)
		}
	}
	count := map[setting.Feature]int{}
	for _, failure := range slices.Backward(failures) {
		count[failure.Feature]++
		condition := sample.Condition{Type: string(failure.Feature), Reason: "WriteFailed", Message: failure.Error()}
		if errors.Is(failure.Err, writer.ErrUnsupported) {
			condition.Reason = "Unsupported"
		} else if failure.Key.Cgroup != "" && cgroup.Gone(failure.Err) {
			// A missing cgroup is a failure only for a host application (a process outside Kubernetes that the NodeSLO
			// lists), whose owner has to create it.
			condition.Reason, condition.Message = "NotRunning", fmt.Sprintf("cgroup %s does not exist", failure.Key.Cgroup)
		}
		if more := count[failure.Feature] - 1; more > 0 {
			condition.Message += fmt.Sprintf(" (and %d more)", more)
		}
		put(condition)
	}
	delete(byType, "")
	if dryRun {
		delete(byType, slo.ConditionBatchSchedulable) // koord-manager would act on it
	}
	if len(snapshot.Problems) > 0 {
		put(sample.Condition{Type: "NodeSettings", Reason: "Invalid", Message: snapshot.Problems[0].Error()})
	}
	return slices.SortedFunc(maps.Values(byType), func(a, b sample.Condition) int { return cmp.Compare(a.Type, b.Type) })
}
