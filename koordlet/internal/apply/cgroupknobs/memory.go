package cgroupknobs

import (
	"math"
	"os"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/apply/writer"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

func memoryKnobs(mount cgroup.Mount) writer.Knobs {
	file := func(name string) File { return File{mount, cgroup.Memory, name} }
	limit := bytesKnob(file("memory.max"))
	if mount.Version() == cgroup.V1 {
		limit = limitV1(file("memory.limit_in_bytes"), file("memory.memsw.limit_in_bytes"))
	}
	return writer.Knobs{
		setting.MemoryLimit: limit,
		// Mainline has these on v2 only, and Anolis on v1 too.
		setting.MemoryMin:  bytesKnob(file("memory.min")),
		setting.MemoryLow:  bytesKnob(file("memory.low")),
		setting.MemoryHigh: bytesKnob(file("memory.high")),
		setting.MemoryFile: {
			Read:  func(key setting.Key) (string, error) { return file("memory." + key.Item).Read(key.Cgroup) },
			Write: func(key setting.Key, text string) error { return file("memory."+key.Item).Write(key.Cgroup, text) },
		},
	}
}

// wholePages rounds as the kernel does.
func wholePages(bytes int64) int64 { return bytes - bytes%int64(os.Getpagesize()) }

func bytesKnob(file File) writer.Knob {
	knob := file.Knob()
	knob.Stage = byDirection(writer.StageLoosen, writer.StageTighten)
	knob.Encode = func(_ setting.Key, value string) ([]string, error) {
		bytes := wholePages(amount(value))
		if bytes == wholePages(math.MaxInt64) {
			return []string{setting.Max, setting.Number(bytes)}, nil
		}
		return []string{setting.Number(bytes)}, nil
	}
	return knob
}

// limitV1 has no word for unlimited, and must stay at or under the limit on memory and swap, which the runtime sets equal to it.
func limitV1(limit, withSwap File) writer.Knob {
	knob := bytesKnob(limit)
	knob.Encode = func(_ setting.Key, value string) ([]string, error) {
		return []string{setting.Number(wholePages(amount(value)))}, nil
	}
	knob.Write = func(key setting.Key, text string) error {
		if total, err := withSwap.Read(key.Cgroup); err == nil && amount(total) < amount(text) {
			if err := withSwap.Write(key.Cgroup, text); err != nil {
				return err
			}
		}
		return limit.Write(key.Cgroup, text)
	}
	return knob
}
