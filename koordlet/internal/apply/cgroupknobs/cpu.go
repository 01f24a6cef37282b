package cgroupknobs

import (
	"strings"

	"github.com/containerd/cgroups/v3/cgroup2"

	"headroom.dev/headroom/hooks"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/apply/writer"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// cpuFiles is what differs between the versions' cpu controllers.
type cpuFiles struct {
	weight, quota, burst File
	// weights returns each text that stands for some shares, in a pod's cgroup or a container's.
	weights func(shares uint64, p cgroup.Path) []string
	period  func(cgroup.Path) (int64, error)
	// quotaText writes a quota, which is negative for none.
	quotaText func(quota, period int64) string
}

func cpuV1(file func(string) File) cpuFiles {
	return cpuFiles{
		weight: file("cpu.shares"), quota: file("cpu.cfs_quota_us"), burst: file("cpu.cfs_burst_us"),
		weights: func(shares uint64, _ cgroup.Path) []string { return []string{setting.Number(shares)} },
		period: func(p cgroup.Path) (int64, error) {
			text, err := file("cpu.cfs_period_us").Read(p)
			return amount(text), err
		},
		quotaText: func(quota, _ int64) string { return setting.Number(quota) },
	}
}

func cpuV2(file func(string) File) cpuFiles {
	return cpuFiles{
		weight: file("cpu.weight"), quota: file("cpu.max"), burst: file("cpu.max.burst"),
		weights: func(shares uint64, p cgroup.Path) []string {
			// The kubelet converts along a line. So did runtimes, which now use a curve that takes
			// 1024 to 100. Either is the same setting, and to rewrite one as the other would be a fight.
			linear := setting.Number(1 + (max(shares, 2)-2)*9999/262142)
			if !cgroup.IsPod(p.Parent()) {
				return []string{linear}
			}
			return []string{setting.Number(cgroup2.ConvertCPUSharesToCgroupV2Value(shares)), linear}
		},
		period: func(p cgroup.Path) (int64, error) {
			text, err := file("cpu.max").Read(p)
			_, period, _ := strings.Cut(text, " ")
			return amount(period), err
		},
		quotaText: func(quota, period int64) string { return setting.Limit(quota) + " " + setting.Number(period) },
	}
}

func cpuKnobs(mount cgroup.Mount) writer.Knobs {
	file := func(name string) File { return File{mount, cgroup.CPU, name} }
	files := cpuV1(file)
	if mount.Version() == cgroup.V2 {
		files = cpuV2(file)
	}

	shares := files.weight.Knob()
	shares.Encode = func(key setting.Key, value string) ([]string, error) {
		return files.weights(uint64(amount(value)), key.Cgroup), nil
	}

	// v1 refuses a child with more quota than its parent, whichever of the two is written.
	quota := files.quota.Knob()
	quota.Stage = byDirection(writer.StageLoosen, writer.StageTighten)
	quota.Encode = func(key setting.Key, value string) ([]string, error) {
		period, err := files.period(key.Cgroup)
		if value == setting.Max {
			return []string{files.quotaText(hooks.Unlimited, period)}, err
		}
		return []string{files.quotaText(hooks.QuotaFor(amount(value), period), period)}, err
	}

	// Both refuse a burst above the quota, whichever of the two is written.
	burst := files.burst.Knob()
	burst.Stage = byDirection(writer.StageLock, writer.StageUnlock)
	burst.Encode = func(key setting.Key, value string) ([]string, error) {
		period, err := files.period(key.Cgroup)
		return []string{setting.Number(amount(value) * period / hooks.Period)}, err
	}

	return writer.Knobs{
		setting.CPUShares:   shares,
		setting.CPUQuota:    quota,
		setting.CPUBurst:    burst,
		setting.CPUIdle:     idleKnob(file("cpu.idle"), files),
		setting.CPUIdentity: file("cpu.bvt_warp_ns").Knob(),
	}
}

// idleKnob's text is "1", or "0" and the weight. An idle cgroup refuses
// a weight, and leaves idleness with the default one instead of its own.
func idleKnob(idle File, files cpuFiles) writer.Knob {
	return writer.Knob{
		Read: func(key setting.Key) (string, error) {
			state, err := idle.Read(key.Cgroup)
			if err != nil || state == setting.Idle {
				return state, err
			}
			weight, err := files.weight.Read(key.Cgroup)
			return state + " " + weight, err
		},
		Write: func(key setting.Key, text string) error {
			state, weight, weighted := strings.Cut(text, " ")
			if err := idle.Write(key.Cgroup, state); err != nil || !weighted {
				return err
			}
			return files.weight.Write(key.Cgroup, weight)
		},
		Encode: func(key setting.Key, value string) ([]string, error) {
			if state, shares, weighted := strings.Cut(value, " "); weighted {
				value = state + " " + files.weights(uint64(amount(shares)), key.Cgroup)[0]
			}
			return []string{value}, nil
		},
		Stage: byDirection(writer.StageLock, writer.StageUnlock),
	}
}
