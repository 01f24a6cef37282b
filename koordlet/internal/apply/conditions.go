package apply

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/apply/writer"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// conditionsOf gives one condition to each feature in use: its first fault, else its policy's word, else that it is in force.
func conditionsOf(snapshot *inventory.Snapshot, decisions []policy.Decision, settings []setting.Setting, faults []writer.Fault, dryRun bool) []sample.Capability {
	byType := map[string]sample.Capability{}
	put := func(c sample.Capability) {
		if dryRun && c.Available {
			c.Available, c.Reason = false, "DryRun"
		}
		byType[c.Type] = c
	}
	for _, s := range settings {
		if _, seen := byType[string(s.Feature)]; !seen && s.Feature != "" {
			put(sample.Capability{Type: string(s.Feature), Available: true, Reason: "InForce"})
		}
	}
	for _, decision := range decisions {
		for _, condition := range decision.Conditions {
			put(condition)
		}
	}
	count := map[setting.Feature]int{}
	for _, fault := range slices.Backward(faults) {
		count[fault.Feature]++
		condition := sample.Capability{Type: string(fault.Feature), Reason: "WriteFailed", Message: fault.Error()}
		if errors.Is(fault.Err, writer.ErrUnsupported) {
			condition.Reason = "Unsupported"
		} else if fault.Key.Cgroup != "" && cgroup.Gone(fault.Err) {
			// Only a host application's cgroup has to be there, and its owner makes it.
			condition.Reason, condition.Message = "NotRunning", fmt.Sprintf("cgroup %s does not exist", fault.Key.Cgroup)
		}
		if more := count[fault.Feature] - 1; more > 0 {
			condition.Message += fmt.Sprintf(" (and %d more)", more)
		}
		put(condition)
	}
	delete(byType, "")
	if len(snapshot.Problems) > 0 {
		put(sample.Capability{Type: "NodeSettings", Reason: "Invalid", Message: snapshot.Problems[0].Error()})
	}
	return slices.SortedFunc(maps.Values(byType), func(a, b sample.Capability) int { return cmp.Compare(a.Type, b.Type) })
}
