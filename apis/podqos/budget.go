package podqos

import (
	"fmt"
	"strconv"
	"strings"

	"headroom.dev/headroom/apis/internal/annotation"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
)

// AnnotationDelayBudget is a percentage such as "2.5%": the most of a service's time that batch work may cost it.
const AnnotationDelayBudget = "headroom.dev/batch-delay-budget"

// Budget is the percentage of a service's time that batch work may make it wait for each resource.
type Budget struct{ CPU, Memory, IO float64 }

// DelayBudget lowers the node's budgets, which have their defaults filled in, to AnnotationDelayBudget. A value under
// the node's minBudgetPercent gives that, and an error that says so.
func DelayBudget(annotations map[string]string, node *slo.PressureStrategy) (Budget, error) {
	budget := Budget{CPU: float64(*node.CPUPercent), Memory: float64(*node.MemoryPercent), IO: float64(*node.IOPercent)}
	text, err := annotation.Text(annotations, AnnotationDelayBudget)
	if text == "" {
		return budget, err
	}
	number, hasSign := strings.CutSuffix(text, "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if inRange := percent > 0 && percent <= 100; !hasSign || err != nil || !inRange {
		return budget, fmt.Errorf(`annotation %s: %.40q is not a percentage above 0%% and up to 100%%; write one such as "2.5%%"`,
			AnnotationDelayBudget, text)
	}
	if floor := *node.MinBudgetPercent; percent < float64(floor) {
		err = fmt.Errorf("annotation %s: %.40s is under this node's pressure.minBudgetPercent, so it counts as %d%%; "+
			"raise it, or ask the cluster's operator to lower that setting", AnnotationDelayBudget, text, floor)
		percent = float64(floor)
	}
	return Budget{CPU: min(budget.CPU, percent), Memory: min(budget.Memory, percent), IO: min(budget.IO, percent)}, err
}
