package processknobs

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/apply/writer"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

const (
	noCookie = "0"
	// holderLife is how long a group's thread outlasts its last use.
	holderLife = 10 * time.Minute
	// mostHolders bounds the threads that changing a pod's label can make. It is above any node's pods.
	mostHolders = 1024
)

// coreKnob's text is the cookie that all of a cgroup's processes have, or "mixed".
func coreKnob(mount cgroup.Mount) writer.Knob {
	groups := holders{}
	return writer.Knob{
		Sole: true,
		Read: func(key setting.Key) (string, error) {
			pids, err := mount.Processes(key.Cgroup)
			common := ""
			for _, pid := range pids {
				switch cookie, err := cookieOf(pid); {
				case exited(err):
				case err != nil:
					return "", err
				case common != "" && cookie != common:
					return "mixed", nil
				default:
					common = cookie
				}
			}
			if common == "" {
				return "", errors.Join(err, fs.ErrNotExist)
			}
			return common, nil
		},
		Encode: func(_ setting.Key, group string) ([]string, error) {
			if group == setting.NoGroup {
				return []string{noCookie}, nil
			}
			cookie, err := groups.cookie(group, time.Now())
			return []string{cookie}, err
		},
		Write: func(key setting.Key, cookie string) error {
			pids, err := mount.Processes(key.Cgroup)
			if err != nil {
				return err
			}
			if cookie == noCookie {
				return shareTo(pids) // our ordinary threads have none
			}
			for _, h := range groups {
				if h.cookie == cookie {
					h.jobs <- func() { h.done <- shareTo(pids) }
					return <-h.done
				}
			}
			return fmt.Errorf("no group has cookie %s", cookie)
		},
	}
}

// holder is a thread of ours that keeps a group's cookie. The kernel has no way to
// name a cookie: it can only be copied from a task that has it.
type holder struct {
	cookie string
	jobs   chan func()
	done   chan error
	used   time.Time
}

type holders map[string]*holder

func (hs holders) cookie(group string, now time.Time) (string, error) {
	if hs[group] == nil {
		oldestFirst := slices.SortedFunc(maps.Keys(hs), func(a, b string) int { return hs[a].used.Compare(hs[b].used) })
		for _, name := range oldestFirst {
			if len(hs) >= mostHolders || now.Sub(hs[name].used) > holderLife {
				close(hs[name].jobs)
				delete(hs, name)
			}
		}
		h := &holder{jobs: make(chan func()), done: make(chan error)}
		go h.run()
		if err := <-h.done; err != nil {
			return "", err
		}
		hs[group] = h
	}
	hs[group].used = now
	return hs[group].cookie, nil
}

func (h *holder) run() {
	// Never unlocked, so the thread ends with this goroutine and no other runs with its cookie.
	runtime.LockOSThread()
	err := explain(unix.Prctl(unix.PR_SCHED_CORE, unix.PR_SCHED_CORE_CREATE, 0, unix.PR_SCHED_CORE_SCOPE_THREAD, 0))
	if err == nil {
		h.cookie, err = cookieOf(0)
	}
	if h.done <- err; err != nil {
		return
	}
	for job := range h.jobs {
		job()
	}
}

func cookieOf(pid int) (string, error) {
	var cookie uint64
	_, _, errno := unix.Syscall6(unix.SYS_PRCTL, unix.PR_SCHED_CORE, unix.PR_SCHED_CORE_GET,
		uintptr(pid), unix.PR_SCHED_CORE_SCOPE_THREAD, uintptr(unsafe.Pointer(&cookie)), 0)
	if errno != 0 {
		return "", explain(errno)
	}
	return strconv.FormatUint(cookie, 16), nil
}

// shareTo gives this thread's cookie to every thread of each process. Their children inherit it.
func shareTo(pids []int) error {
	for _, pid := range pids {
		err := unix.Prctl(unix.PR_SCHED_CORE, unix.PR_SCHED_CORE_SHARE_TO, uintptr(pid), unix.PR_SCHED_CORE_SCOPE_THREAD_GROUP, 0)
		if err != nil && !exited(err) {
			return fmt.Errorf("process %d: %w", pid, explain(err))
		}
	}
	return nil
}

func explain(err error) error {
	switch {
	case errors.Is(err, unix.EINVAL):
		return fmt.Errorf("core scheduling (CONFIG_SCHED_CORE) is %w", writer.ErrUnsupported)
	case errors.Is(err, unix.ENODEV):
		return fmt.Errorf("core scheduling is %w without SMT, and not needed", writer.ErrUnsupported)
	default:
		return err
	}
}
