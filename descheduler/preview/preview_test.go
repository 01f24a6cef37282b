package preview

import (
	"testing"

	"headroom.dev/headroom/descheduler/internal/config"
	"headroom.dev/headroom/descheduler/internal/plan"
)

func TestOnlyMovesThatNeedAHistoryAreSaidToWait(t *testing.T) {
	for policy, want := range map[string]bool{config.NameLowNodeLoad: true, config.NameAntagonists: true, config.NamePodLifeTime: false} {
		if got := needsHistory(plan.Move{Policy: policy}); got != want {
			t.Errorf("a move by %s waits: %t, want %t", policy, got, want)
		}
	}
}
