package writer

import (
	"cmp"
	"slices"

	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// Merge keeps the last setting of each key, so later policies take precedence. It drops the CPU shares of a cgroup that
// is to have cpu.idle set, because the kernel would refuse them.
func Merge(settings []setting.Setting) []setting.Setting {
	merged := make([]setting.Setting, 0, len(settings))
	index := make(map[setting.Key]int, len(settings))
	for _, s := range settings {
		if i, ok := index[s.Key]; ok {
			s.RestoreTo = cmp.Or(s.RestoreTo, merged[i].RestoreTo)
			merged[i] = s
		} else {
			index[s.Key] = len(merged)
			merged = append(merged, s)
		}
	}
	kept := make([]setting.Setting, 0, len(merged))
	for _, s := range merged {
		if s.Control == setting.CPUShares {
			idle := setting.Key{Control: setting.CPUIdle, Cgroup: s.Cgroup}
			if i, ok := index[idle]; ok && merged[i].Value == setting.Idle {
				continue
			}
		}
		kept = append(kept, s)
	}
	return kept
}

// change is one write to the kernel. from and to are in the kernel's format.
type change struct {
	setting.Setting
	from, to string
	stage    Stage
	restore  bool
}

func sortChanges(changes []change) {
	slices.SortStableFunc(changes, func(a, b change) int {
		byDepth := cmp.Compare(a.Cgroup.Depth(), b.Cgroup.Depth())
		if a.stage == StageTighten {
			byDepth = -byDepth
		}
		return cmp.Or(cmp.Compare(a.stage, b.stage), byDepth)
	})
}
