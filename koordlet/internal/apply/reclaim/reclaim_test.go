package reclaim

import (
	"log/slog"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/nodetest"
	"headroom.dev/headroom/koordlet/internal/policy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestReclaim(t *testing.T) {
	for _, test := range []struct {
		name                  string
		cgroup                cgroup.Path
		dryRun                bool
		wantFile, wantOutcome string
	}{
		{name: "a write", cgroup: nodetest.Kubepods, wantFile: "4096", wantOutcome: "asked"},
		{name: "a dry run", cgroup: nodetest.Kubepods, dryRun: true, wantFile: "0", wantOutcome: "dry_run"},
		{name: "a cgroup that is gone", cgroup: "/gone", wantFile: "0", wantOutcome: "failed"},
	} {
		t.Run(test.name, func(t *testing.T) {
			tree := nodetest.Fixture(t, cgroup.V2, "memory.reclaim")
			synctest.Test(t, func(t *testing.T) {
				audited := make(chan inspect.Record, 1)
				reclaimer := New(slog.New(slog.DiscardHandler), Options{
					Mount: tree.Mount, DryRun: test.dryRun, Audit: func(r inspect.Record) { audited <- r },
				})
				reclaimer.Submit([]policy.Reclaim{{Cgroup: test.cgroup, Bytes: 4096}})
				reclaimer.Submit([]policy.Reclaim{{Cgroup: test.cgroup, Bytes: 1}}) // dropped: the first is still queued
				go reclaimer.Run(t.Context())
				if got := (<-audited).Outcome; got != test.wantOutcome {
					t.Errorf("the outcome is %s, want %s", got, test.wantOutcome)
				}
				synctest.Wait()
			})
			tree.Expect(nodetest.Kubepods, "memory.reclaim", test.wantFile)
		})
	}
}
