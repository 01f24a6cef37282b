package inventory

import (
	"log/slog"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/nodetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestAChangeDoesNotPutOffTheIntervalsSnapshot(t *testing.T) {
	tree, dir := nodetest.Fixture(t, cgroup.V2), t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		inv, err := New(slog.New(slog.DiscardHandler), Options{
			Mount: tree.Mount, SysRoot: nodetest.Sysfs(t, 8), ProcRoot: dir, KubeletRoot: dir,
			Checkpoint: filepath.Join(dir, "objects.json"), Interval: 10 * time.Second,
		})
		if err != nil {
			t.Fatal(err)
		}
		go inv.Run(t.Context())
		time.Sleep(8 * time.Second)
		inv.changed <- struct{}{}
		time.Sleep(time.Second)
		afterChange := inv.Current()
		time.Sleep(2 * time.Second)
		if inv.Current() == afterChange {
			t.Error("no snapshot came at the interval")
		}
	})
}
