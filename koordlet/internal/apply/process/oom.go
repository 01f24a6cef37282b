// Package process reads and writes per-process settings, for every process in a cgroup.
package process

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/apply/writer"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// New returns the accessors for oom_score_adj and core scheduling.
func New(mount cgroup.Mount, procRoot string) writer.Accessors {
	return writer.Accessors{
		setting.OOMScore: oomScoreAccessor(mount, procRoot), setting.CoreSchedGroup: coreSchedAccessor(mount),
	}
}

// exited reports whether err means only that a process has ended.
func exited(err error) bool { return errors.Is(err, unix.ESRCH) || errors.Is(err, fs.ErrNotExist) }

// oomScoreAccessor caps the oom_score_adj of a cgroup's processes. Read returns the highest among them. A process that
// has given itself a lower one keeps it.
func oomScoreAccessor(mount cgroup.Mount, procRoot string) writer.Accessor {
	file := func(pid int) string { return filepath.Join(procRoot, strconv.Itoa(pid), "oom_score_adj") }
	read := func(p cgroup.Path) (scores map[int]int, highest int, err error) {
		pids, err := mount.Processes(p)
		scores = map[int]int{}
		for _, pid := range pids {
			text, _ := os.ReadFile(file(pid))
			if score, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
				scores[pid] = score
			}
		}
		if len(scores) == 0 {
			return nil, 0, errors.Join(err, fs.ErrNotExist)
		}
		return scores, slices.Max(slices.Collect(maps.Values(scores))), nil
	}
	return writer.Accessor{
		Read: func(key setting.Key) (string, error) {
			_, highest, err := read(key.Cgroup)
			return strconv.Itoa(highest), err
		},
		Encode: func(key setting.Key, value string) ([]string, error) {
			_, highest, err := read(key.Cgroup)
			if ceiling, _ := strconv.Atoi(value); highest < ceiling {
				return []string{strconv.Itoa(highest)}, err
			}
			return []string{value}, err
		},
		Write: func(key setting.Key, text string) error {
			scores, highest, err := read(key.Cgroup)
			wanted, _ := strconv.Atoi(text)
			for pid, score := range scores {
				if score == highest || score > wanted {
					if err := os.WriteFile(file(pid), []byte(text), 0); err != nil && !exited(err) {
						return err
					}
				}
			}
			return err
		},
	}
}
