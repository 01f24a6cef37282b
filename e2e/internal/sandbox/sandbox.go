// Package sandbox is a private machine: its own mount, network, PID, UTS, IPC and cgroup namespaces,
// with empty /run, /var/lib and /var/log, and an /etc whose changes stay inside.
//
// Two processes make one. The reaper stays outside, and removes the sandbox when its creator dies or
// its init does. Init is PID 1 inside, and runs named processes on request. Killing init ends every
// process, and with them every mount and link, so only cgroups and one directory are left to remove.
// Should the reaper itself be killed, the next Start on the machine removes those.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/rpc"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"headroom.dev/headroom/internal/testenv"
)

// ErrNotRunning is returned by Attach when no sandbox has that name.
var ErrNotRunning = errors.New("is not running")

// Sandbox is a connection to a running sandbox.
type Sandbox struct {
	// Dir is visible at the same path inside and outside, and goes when the sandbox does.
	Dir string

	name     string
	initPID  int
	cgroups  []hierarchy
	control  *rpc.Client
	lifeline *os.File // nil unless this process made the sandbox and has not detached it
}

// Start makes a sandbox that lasts until Remove or the end of this process. The helper is a program
// that calls RunHelper first thing.
func Start(ctx context.Context, name, helper string) (*Sandbox, error) {
	return start(ctx, name, helper, func() Setting { return Setting{} })
}

// StartSharingSISUtil is Start for a sandbox whose processes can switch the machine's SIS_UTIL.
// Whoever removes the sandbox restores the value, however its creator ended.
func StartSharingSISUtil(ctx context.Context, name, helper string) (*Sandbox, error) {
	return start(ctx, name, helper, ReadSISUtil)
}

// start reads the shared setting only after abandoned sandboxes have restored it.
func start(ctx context.Context, name, helper string, readShared func() Setting) (*Sandbox, error) {
	if err := removeAbandoned(ctx); err != nil {
		return nil, err
	}
	lock, err := createDir(name)
	if err != nil {
		return nil, err
	}
	if err := recordShared(name, readShared()); err != nil {
		lock.Close()
		return nil, errors.Join(err, Remove(context.WithoutCancel(ctx), name))
	}
	lifeline, exited, err := startReaper(name, helper, lock)
	lock.Close()
	if err != nil {
		return nil, errors.Join(err, Remove(context.WithoutCancel(ctx), name))
	}
	var s *Sandbox
	err = testenv.Await(ctx, "the lab's namespaces", func() (err error) {
		select {
		case failure := <-exited:
			return testenv.Hopeless(failure)
		default:
			s, err = Attach(name)
			return err
		}
	})
	if err != nil {
		lifeline.Close()
		return nil, errors.Join(err, Remove(context.WithoutCancel(ctx), name))
	}
	s.lifeline = lifeline
	return s, nil
}

func startReaper(name, helper string, lock *os.File) (lifeline *os.File, exited <-chan error, err error) {
	// The log is unlinked and kept open, because a reaper that fails takes the directory with it.
	log, err := os.CreateTemp(dirOf(name), "reaper")
	if err != nil {
		return nil, nil, err
	}
	_ = os.Remove(log.Name())
	watched, lifeline, err := os.Pipe()
	if err != nil {
		return nil, nil, errors.Join(err, log.Close())
	}
	defer watched.Close()
	reaper := exec.Command(helper, reaperCommand, name)
	reaper.Dir, reaper.Stdin, reaper.Stderr, reaper.ExtraFiles = "/", watched, log, []*os.File{lock}
	reaper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := reaper.Start(); err != nil {
		return nil, nil, errors.Join(err, log.Close(), lifeline.Close())
	}
	result := make(chan error, 1)
	go func() {
		defer log.Close()
		_ = reaper.Wait()
		result <- errors.New(testenv.Tail(fmt.Sprintf("/proc/self/fd/%d", log.Fd()), 10))
	}()
	return lifeline, result, nil
}

// Attach connects to a running sandbox.
func Attach(name string) (*Sandbox, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	connection, err := net.Dial("unix", controlSocket(name))
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, unix.ECONNREFUSED) {
		return nil, fmt.Errorf("lab %q %w", name, ErrNotRunning)
	} else if err != nil {
		return nil, err
	}
	s := &Sandbox{Dir: dirOf(name), name: name}
	if s.initPID, err = peerPID(connection.(*net.UnixConn)); err != nil {
		return nil, errors.Join(err, connection.Close())
	}
	if s.cgroups, err = loadHierarchies(name); err != nil {
		return nil, errors.Join(err, connection.Close())
	}
	s.control = rpc.NewClient(connection)
	return s, nil
}

func controlSocket(name string) string { return filepath.Join(dirOf(name), "control.sock") }

// peerPID asks the kernel, where a PID file could name a stranger after a crash.
func peerPID(connection *net.UnixConn) (int, error) {
	raw, err := connection.SyscallConn()
	if err != nil {
		return 0, err
	}
	var peer *unix.Ucred
	if controlErr := raw.Control(func(fd uintptr) {
		peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	}); controlErr != nil || err != nil {
		return 0, errors.Join(controlErr, err)
	}
	if peer.Pid <= 1 {
		return 0, errors.New("a lab must be managed from the PID namespace that started it")
	}
	return int(peer.Pid), nil
}

// Detach lets the sandbox outlive this process.
func (s *Sandbox) Detach() error {
	_, err := s.lifeline.Write([]byte{1})
	return err
}

// Remove ends the sandbox and returns when nothing is left of it.
func (s *Sandbox) Remove(ctx context.Context) error {
	defer s.control.Close()
	if s.lifeline != nil {
		defer s.lifeline.Close()
	}
	return Remove(ctx, s.name)
}

// Remove ends the sandbox of that name, in whatever state it is. It is no error if there is none.
func Remove(ctx context.Context, name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	return testenv.Await(ctx, "the lab to end", func() error {
		if s, err := Attach(name); err == nil {
			_ = unix.Kill(s.initPID, unix.SIGKILL)
			s.control.Close()
		}
		return removeUnlessLocked(ctx, name)
	})
}
