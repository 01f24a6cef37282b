package cgroupfile

import (
	"strings"

	"github.com/containerd/cgroups/v3/cgroup2"

	"headroom.dev/headroom/hooks"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/apply/writer"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// cpuFiles is what differs between the cpu controllers of cgroup v1 and v2.
type cpuFiles struct {
	weight, quota, burst File
	// weights returns the file contents that are equivalent to a number of CPU shares, in a pod's cgroup or a
	// container's.
	weights func(shares uint64, p cgroup.Path) []string
	period  func(cgroup.Path) (int64, error)
	// quotaText formats a quota, which is negative for none.
	quotaText func(quota, period int64) string
}

func cpuV1(file func(string) File) cpuFiles {
	return cpuFiles{
		weight: file("cpu.shares"), quota: file("cpu.cfs_quota_us"), burst: file("cpu.cfs_burst_us"),
		weights: func(shares uint64, _ cgroup.Path) []string { return []string{setting.Number(shares)} },
		period: func(p cgroup.Path) (int64, error) {
			text, err := file("cpu.cfs_period_us").Read(p)
			return parseLimit(text), err
		},
		quotaText: func(quota, _ int64) string { return setting.Number(quota) },
	}
}

func cpuV2(file func(string) File) cpuFiles {
	return cpuFiles{
		weight: file("cpu.weight"), quota: file("cpu.max"), burst: file("cpu.max.burst"),
		weights: func(shares uint64, p cgroup.Path) []string {
			// The kubelet converts shares to a weight linearly. So did runtimes, which now use a curve that maps 1024
			// to 100. Both count as up to date, so that the koordlet does not fight the runtime.
			linear := setting.Number(cgroup.SharesToWeight(shares))
			if !cgroup.IsPod(p.Parent()) {
				return []string{linear}
			}
			return []string{setting.Number(cgroup2.ConvertCPUSharesToCgroupV2Value(shares)), linear}
		},
		period: func(p cgroup.Path) (int64, error) {
			text, err := file("cpu.max").Read(p)
			_, period, _ := strings.Cut(text, " ")
			return parseLimit(period), err
		},
		quotaText: func(quota, period int64) string { return setting.Limit(quota) + " " + setting.Number(period) },
	}
}

func cpuAccessors(mount cgroup.Mount) writer.Accessors {
	file := func(name string) File { return File{mount, cgroup.CPU, name} }
	files := cpuV1(file)
	if mount.Version() == cgroup.V2 {
		files = cpuV2(file)
	}

	shares := files.weight.Accessor()
	shares.Encode = func(key setting.Key, value string) ([]string, error) {
		return files.weights(uint64(parseLimit(value)), key.Cgroup), nil
	}

	// v1 refuses a child with more quota than its parent, whichever of the two is written.
	quota := files.quota.Accessor()
	quota.Stage = stageByDirection(writer.StageLoosen, writer.StageTighten)
	quota.Encode = func(key setting.Key, value string) ([]string, error) {
		period, err := files.period(key.Cgroup)
		if value == setting.Max {
			return []string{files.quotaText(hooks.Unlimited, period)}, err
		}
		return []string{files.quotaText(hooks.QuotaFor(parseLimit(value), period), period)}, err
	}

	// Both versions refuse a burst above the quota, whichever of the two is written.
	burst := files.burst.Accessor()
	burst.Stage = stageByDirection(writer.StageLast, writer.StageFirst)
	burst.Encode = func(key setting.Key, value string) ([]string, error) {
		period, err := files.period(key.Cgroup)
		return []string{setting.Number(parseLimit(value) * period / hooks.CFSPeriodMicros)}, err
	}

	return writer.Accessors{
		setting.CPUShares:   shares,
		setting.CPUQuota:    quota,
		setting.CPUBurst:    burst,
		setting.CPUIdle:     idleAccessor(file("cpu.idle"), files),
		setting.CPUIdentity: file("cpu.bvt_warp_ns").Accessor(),
	}
}

// idleAccessor reads and writes cpu.idle as "1", or "0" and the weight. An idle cgroup refuses a weight, and gets the
// default one when it stops being idle.
func idleAccessor(idle File, files cpuFiles) writer.Accessor {
	return writer.Accessor{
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
				value = state + " " + files.weights(uint64(parseLimit(shares)), key.Cgroup)[0]
			}
			return []string{value}, nil
		},
		Stage: stageByDirection(writer.StageLast, writer.StageFirst),
		// At a reload, systemd replaces cpu.idle with the weight that a hook gave the runtime. That is ours to restore too.
		SoleWriter: true,
	}
}
