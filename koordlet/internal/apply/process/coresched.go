package process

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
	// cookieThreadTTL is how long a cookieThread is kept after its last use.
	cookieThreadTTL = 10 * time.Minute
	// maxCookieThreads bounds the threads that relabelling pods can create. It is above any node's pod count.
	maxCookieThreads = 1024
)

// coreSchedAccessor puts a cgroup's processes in a named group, all of which share one core scheduling cookie. Only
// threads with the same cookie run on one physical core at the same time. Read returns the processes' cookie, or
// "mixed".
func coreSchedAccessor(mount cgroup.Mount) writer.Accessor {
	groups := cookieThreads{}
	return writer.Accessor{
		SoleWriter: true,
		Read: func(key setting.Key) (string, error) {
			pids, err := mount.Processes(key.Cgroup)
			common := ""
			for _, pid := range pids {
				cookie, err := cookieOf(pid)
				switch {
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
				return shareTo(pids) // the koordlet's ordinary threads have no cookie, so this clears it
			}
			for _, thread := range groups {
				if thread.cookie == cookie {
					thread.jobs <- func() { thread.done <- shareTo(pids) }
					return <-thread.done
				}
			}
			return fmt.Errorf("no group has cookie %s", cookie)
		},
	}
}

// cookieThread is a koordlet thread that keeps a group's core scheduling cookie alive. The kernel has no way to name a
// cookie: it can only be copied from a thread that has it.
type cookieThread struct {
	cookie   string
	jobs     chan func()
	done     chan error
	lastUsed time.Time
}

// cookieThreads is keyed by group name.
type cookieThreads map[string]*cookieThread

func (threads cookieThreads) cookie(group string, now time.Time) (string, error) {
	if threads[group] == nil {
		oldestFirst := slices.SortedFunc(maps.Keys(threads), func(a, b string) int {
			return threads[a].lastUsed.Compare(threads[b].lastUsed)
		})
		for _, name := range oldestFirst {
			if len(threads) >= maxCookieThreads || now.Sub(threads[name].lastUsed) > cookieThreadTTL {
				close(threads[name].jobs)
				delete(threads, name)
			}
		}
		thread := &cookieThread{jobs: make(chan func()), done: make(chan error)}
		go thread.run()
		if err := <-thread.done; err != nil {
			return "", err
		}
		threads[group] = thread
	}
	threads[group].lastUsed = now
	return threads[group].cookie, nil
}

func (thread *cookieThread) run() {
	// Never unlocked, so the thread ends with this goroutine and no other runs with its cookie.
	runtime.LockOSThread()
	err := wrapUnsupported(unix.Prctl(unix.PR_SCHED_CORE, unix.PR_SCHED_CORE_CREATE, 0, unix.PR_SCHED_CORE_SCOPE_THREAD, 0))
	if err == nil {
		thread.cookie, err = cookieOf(0)
	}
	thread.done <- err
	if err != nil {
		return
	}
	for job := range thread.jobs {
		job()
	}
}

func cookieOf(pid int) (string, error) {
	var cookie uint64
	_, _, errno := unix.Syscall6(unix.SYS_PRCTL, unix.PR_SCHED_CORE, unix.PR_SCHED_CORE_GET,
		uintptr(pid), unix.PR_SCHED_CORE_SCOPE_THREAD, uintptr(unsafe.Pointer(&cookie)), 0)
	if errno != 0 {
		return "", wrapUnsupported(errno)
	}
	return strconv.FormatUint(cookie, 16), nil
}

// shareTo gives this thread's cookie to every thread of each process. Their children inherit it.
func shareTo(pids []int) error {
	for _, pid := range pids {
		err := unix.Prctl(unix.PR_SCHED_CORE, unix.PR_SCHED_CORE_SHARE_TO,
			uintptr(pid), unix.PR_SCHED_CORE_SCOPE_THREAD_GROUP, 0)
		if err != nil && !exited(err) {
			return fmt.Errorf("process %d: %w", pid, wrapUnsupported(err))
		}
	}
	return nil
}

func wrapUnsupported(err error) error {
	switch {
	case errors.Is(err, unix.EINVAL):
		return fmt.Errorf("core scheduling (CONFIG_SCHED_CORE) is %w", writer.ErrUnsupported)
	case errors.Is(err, unix.ENODEV):
		return fmt.Errorf("core scheduling is %w without SMT, and not needed", writer.ErrUnsupported)
	default:
		return err
	}
}
