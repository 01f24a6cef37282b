package sandbox

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// Inside calls f on a thread in the sandbox's namespaces. Files, sockets and processes that f opens
// or starts are the sandbox's, and stay usable after it returns. Goroutines that f starts are outside.
func (s *Sandbox) Inside(f func() error) error {
	return onDisposableThread(func() error {
		if err := s.enter(); err != nil {
			return err
		}
		return f()
	})
}

// onDisposableThread calls f on a thread that ends afterwards, so that f may change its namespaces.
func onDisposableThread(f func() error) error {
	result := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			// The main thread cannot end, and /proc/self describes it. Blocking it forces another.
			defer runtime.UnlockOSThread()
			result <- onDisposableThread(f)
			return
		}
		result <- f()
	}()
	return <-result
}

func (s *Sandbox) enter() error {
	// A thread that shares its root directory with others may not change mount namespace.
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return fmt.Errorf("enter the lab: %w", err)
	}
	// The mount namespace comes last, as it hides this /proc.
	for _, kind := range []string{"net", "pid", "uts", "ipc", "cgroup", "mnt"} {
		namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/%s", s.initPID, kind))
		if err != nil {
			return fmt.Errorf("enter the lab: %w", err)
		}
		err = unix.Setns(int(namespace.Fd()), 0)
		namespace.Close()
		if err != nil {
			return fmt.Errorf("enter the lab's %s namespace: %w", kind, err)
		}
	}
	return nil
}

// Path turns an absolute path inside the sandbox into one that reaches the same file from outside.
func (s *Sandbox) Path(inside string) string {
	// An absolute symbolic link would lead back out, and /var/run is one.
	if strings.HasPrefix(inside+"/", "/var/run/") {
		inside = strings.TrimPrefix(inside, "/var")
	}
	return filepath.Join(fmt.Sprintf("/proc/%d/root", s.initPID), inside)
}

// Dial connects to a Unix socket or a literal IP address inside the sandbox.
func (s *Sandbox) Dial(ctx context.Context, network, address string) (connection net.Conn, err error) {
	// A name could be resolved, and dialled, by another goroutine: that is, outside.
	if host, _, _ := net.SplitHostPort(address); network != "unix" && net.ParseIP(host) == nil {
		return nil, fmt.Errorf("dial %s in the lab: give an IP address and a port", address)
	}
	err = s.Inside(func() error {
		connection, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return connection, err
}

// StartCommand starts a command inside the sandbox. The caller waits for it as usual.
func (s *Sandbox) StartCommand(command *exec.Cmd) error {
	if err := s.Inside(command.Start); err != nil {
		return err
	}
	for _, h := range s.cgroups {
		// This fails only for a command that has already finished.
		_ = join(filepath.Join(h.Root, systemCgroup), command.Process.Pid)
	}
	return nil
}
