package contention

import (
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/policy"
)

func budgetOf(in policy.Input, _ *inventory.Pod, _ symptom) float64 {
	return float64(*in.SLO.ResourceUsedThresholdWithBE.Pressure.IOPercent) / 100
}
