package cgroupfile

import (
	"math"
	"os"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/apply/writer"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

func memoryAccessors(mount cgroup.Mount) writer.Accessors {
	file := func(name string) File { return File{mount, cgroup.Memory, name} }
	limit := bytesAccessor(file("memory.max"))
	if mount.Version() == cgroup.V1 {
		limit = limitV1(file("memory.limit_in_bytes"), file("memory.memsw.limit_in_bytes"))
	}
	return writer.Accessors{
		setting.MemoryLimit: limit,
		// Mainline has these on v2 only, and Anolis (Alibaba's Linux) on v1 too.
		setting.MemoryMin:  bytesAccessor(file("memory.min")),
		setting.MemoryLow:  bytesAccessor(file("memory.low")),
		setting.MemoryHigh: bytesAccessor(file("memory.high")),
		setting.MemoryFile: {
			Read:  func(key setting.Key) (string, error) { return file("memory." + key.Item).Read(key.Cgroup) },
			Write: func(key setting.Key, text string) error { return file("memory."+key.Item).Write(key.Cgroup, text) },
		},
	}
}

// wholePages rounds as the kernel does.
func wholePages(bytes int64) int64 { return bytes - bytes%int64(os.Getpagesize()) }

func bytesAccessor(file File) writer.Accessor {
	accessor := file.Accessor()
	accessor.Stage = stageByDirection(writer.StageLoosen, writer.StageTighten)
	accessor.Encode = func(_ setting.Key, value string) ([]string, error) {
		bytes := wholePages(parseLimit(value))
		if bytes == wholePages(math.MaxInt64) {
			return []string{setting.Max, setting.Number(bytes)}, nil
		}
		return []string{setting.Number(bytes)}, nil
	}
	return accessor
}

// limitV1 allows for cgroup v1, which has no "max" and refuses a limit above memory.memsw.limit_in_bytes. The runtime
// sets the two equal.
func limitV1(limit, withSwap File) writer.Accessor {
	accessor := bytesAccessor(limit)
	accessor.Encode = func(_ setting.Key, value string) ([]string, error) {
		return []string{setting.Number(wholePages(parseLimit(value)))}, nil
	}
	accessor.Write = func(key setting.Key, text string) error {
		if total, err := withSwap.Read(key.Cgroup); err == nil && parseLimit(total) < parseLimit(text) {
			if err := withSwap.Write(key.Cgroup, text); err != nil {
				return err
			}
		}
		return limit.Write(key.Cgroup, text)
	}
	return accessor
}
