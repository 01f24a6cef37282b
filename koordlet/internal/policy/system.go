package policy

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

const (
	featureSystem setting.Feature = "SystemSettings"

	// Outside this range vm.min_free_kbytes starves the kernel or the pods.
	minFreeKiB, maxFreeKiB = 10 << 10, 10 << 20
)

// System applies the machine-wide kernel settings in the NodeSLO's systemStrategy.
func System(in Input) (d Decision) {
	config := in.SLO.SystemStrategy
	set := func(control setting.Control, item, value string) {
		d.add(setting.Setting{
			Key: setting.Key{Control: control, Item: item}, Value: value,
			Feature: featureSystem, Reason: "is in system-config",
		})
	}
	number := func(control setting.Control, item string, value *int64) {
		if value != nil {
			set(control, item, setting.Number(*value))
		}
	}
	if config.MinFreeKbytesFactor != nil && in.Node != nil {
		// The factor is in ten-thousandths of the memory.
		kib := in.Node.Status.Capacity.Memory().Value() / 1024 * *config.MinFreeKbytesFactor / 10000
		if kib >= minFreeKiB && kib <= maxFreeKiB {
			number(setting.Sysctl, "vm/min_free_kbytes", &kib)
		} else {
			d.Conditions = append(d.Conditions, sample.Condition{Type: string(featureSystem), Reason: "Invalid",
				Message: fmt.Sprintf("minFreeKbytesFactor gives %d KiB on this node; choose one that gives 10 MiB to 10 GiB", kib)})
		}
	}
	number(setting.Sysctl, "vm/watermark_scale_factor", config.WatermarkScaleFactor)
	number(setting.Sysctl, "kernel/sched_group_identity_enabled", config.SchedGroupIdentityEnabled)
	number(setting.Sysctl, "kernel/sched_idle_saver_wmark", config.SchedIdleSaverWmark)
	number(setting.SysFile, "kernel/mm/memcg_reaper/reap_background", config.MemcgReapBackGround)
	number(setting.SysFile, "kernel/mm/pagecache_limit/enabled", config.PageCacheLimitEnabled)
	for _, name := range slices.Sorted(maps.Keys(config.SchedFeatures)) {
		set(setting.SchedFeature, name, strconv.FormatBool(config.SchedFeatures[name]))
	}
	return d
}
