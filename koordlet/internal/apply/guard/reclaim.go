package guard

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/apply/cgroupknobs"
	"headroom.dev/headroom/koordlet/internal/policy/protect"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// reclaim is not the writer's work: it leaves no value to restore, and it can take long.
func (g *Guard) reclaim(orders []protect.Reclaim) {
	file := cgroupknobs.File{Mount: g.options.Mount, Controller: cgroup.Memory, Name: "memory.reclaim"}
	for _, order := range orders {
		result := "asked"
		if g.options.DryRun {
			result = string(dryRun)
			// EAGAIN only says that the kernel found less.
		} else if err := file.Write(order.Cgroup, setting.Number(order.Bytes)); err != nil && !errors.Is(err, unix.EAGAIN) {
			result = string(failed)
		}
		g.log.Debug("reclaim", "cgroup", order.Cgroup, "bytes", order.Bytes, "outcome", result)
		g.options.Audit(inspect.Record{
			Kind: inspect.KindReclaim, Outcome: result, Target: inspect.Target{Cgroup: string(order.Cgroup), Control: file.Name},
			To: setting.Number(order.Bytes), Feature: "ColdReclaim", Reason: "has memory that has gone cold",
		})
		g.metrics.reclaimed.WithLabelValues(result).Add(float64(order.Bytes))
	}
}

// hasSwap looks for a line under the heading of /proc/swaps.
func (g *Guard) hasSwap() bool {
	text, _ := os.ReadFile(filepath.Join(g.options.ProcRoot, "swaps"))
	return strings.Count(string(text), "\n") > 1
}
