package contention

import (
	"headroom.dev/headroom/apis/podqos"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/policy"
)

// budgetOf returns the share of time, 0 to 1, that batch may add to a service's symptom. It is 0 where nothing holds
// batch to a budget.
func budgetOf(in policy.Input, pod *inventory.Pod, s symptom) float64 {
	return budgetFrom(in, pod.Annotations, s)
}

func budgetFrom(in policy.Input, annotations map[string]string, s symptom) float64 {
	config := in.SLO.ResourceUsedThresholdWithBE
	if !*config.Enable || !*config.Pressure.Enable {
		return 0
	}
	budget, _ := podqos.DelayBudget(annotations, config.Pressure) // CheckBudgets reports the error
	switch s {
	case kindCPU:
		return budget.CPU / 100
	case kindMemory:
		return budget.Memory / 100
	case kindIO:
		return budget.IO / 100
	default:
		return 0
	}
}

// CheckBudgets is a policy.Policy that only warns, of each budget annotation that is not followed as written.
func CheckBudgets(in policy.Input) (d policy.Decision) {
	for _, pod := range in.Pods {
		if _, annotated := pod.Annotations[podqos.AnnotationDelayBudget]; !annotated {
			continue
		}
		_, err := podqos.DelayBudget(pod.Annotations, in.SLO.ResourceUsedThresholdWithBE.Pressure)
		warning := policy.Warning{Pod: pod.Pod, Reason: "InvalidAnnotation"}
		switch {
		case isBatch(pod):
			warning.Message = "annotation " + podqos.AnnotationDelayBudget + ": a batch pod has no budget; remove it"
		case err != nil:
			warning.Message = err.Error()
		default:
			continue
		}
		d.Warnings = append(d.Warnings, warning)
	}
	return d
}
