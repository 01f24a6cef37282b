package preview

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"headroom.dev/headroom/descheduler/internal/fixture"
)

func TestAPreviewSaysWhereTheDeschedulerWouldDiffer(t *testing.T) {
	const waits = "the descheduler first waits for a node to stay hot, or for an antagonist to be caught again"
	for _, test := range []struct {
		name, settings, policy string
		wantMoves              int
		wantNotes              []string
	}{
		{
			name:      "a hot node is relieved after one report",
			policy:    "LowNodeLoad {highThresholds: {cpu: 50}}",
			wantMoves: 1,
			wantNotes: []string{waits},
		},
		{name: "no node is hot", policy: "LowNodeLoad {highThresholds: {cpu: 90}}"},
		{name: "an old pod moves at once in either", policy: "PodLifeTime {maxPodLifeTimeSeconds: 600}", wantMoves: 1},
		{
			name:      "a setting has no effect",
			settings:  "enableProfiling: true",
			policy:    "LowNodeLoad {highThresholds: {cpu: 90}}",
			wantNotes: []string{"enableProfiling and enableContentionProfiling have no effect"},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := fixture.New("busy", "idle")
			c.Add("web-1", "busy", 3000, 0)
			c.Add("web-2", "busy", 3000, 0)

			p := planOnce(fixture.Config(test.settings, test.policy), c.Snapshot())
			if len(p.Moves) != test.wantMoves {
				t.Errorf("got the moves %+v, want %d", p.Moves, test.wantMoves)
			}
			if diff := cmp.Diff(test.wantNotes, p.Notes); diff != "" {
				t.Errorf("notes (-want +got):\n%s", diff)
			}
		})
	}
}
