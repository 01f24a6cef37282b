package sandbox

import (
	"fmt"
	"maps"
	"net"
	"net/rpc"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Process is a named program that init runs. Nothing restarts it, so that no crash goes unseen.
type Process struct {
	Name      string
	Argv, Env []string
	Dir       string
}

// Status is the state of a Process.
type Status struct {
	Process
	// PID is as seen inside, and 0 when it is not running.
	PID int
	// Exit says how it last ended.
	Exit string
}

// StartRequest and SignalRequest are the arguments of init's calls.
type (
	StartRequest struct {
		Name      string
		ExtraArgs []string
	}
	SignalRequest struct {
		Name   string
		Signal syscall.Signal
	}
)

// Define adds or replaces a process without starting it.
func (s *Sandbox) Define(process Process) error { return s.control.Call("init.Define", process, nil) }

// Run starts a defined process, with extraArgs for this run only.
func (s *Sandbox) Run(name string, extraArgs ...string) error {
	return s.control.Call("init.Start", StartRequest{name, extraArgs}, nil)
}

// Signal signals a process if it is running.
func (s *Sandbox) Signal(name string, signal syscall.Signal) error {
	return s.control.Call("init.Signal", SignalRequest{name, signal}, nil)
}

// Processes returns every defined process by name.
func (s *Sandbox) Processes() (all map[string]Status, err error) {
	err = s.control.Call("init.List", true, &all)
	return all, err
}

// LogFile is where a process's output goes, as seen from outside.
func (s *Sandbox) LogFile(name string) string { return filepath.Join(s.Dir, "log", name+".log") }

type supervisor struct {
	mutex     sync.Mutex
	processes map[string]Status
}

func supervise(name string) error {
	s := &supervisor{processes: map[string]Status{}}
	server := rpc.NewServer()
	if err := server.RegisterName("init", s); err != nil {
		return err
	}
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, unix.SIGCHLD)
	listener, err := net.Listen("unix", controlSocket(name))
	if err != nil {
		return err
	}
	go server.Accept(listener)
	for range exits {
		s.reap()
	}
	return nil
}

// reap also collects orphans, such as containerd's shims.
func (s *supervisor) reap() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for {
		var exit unix.WaitStatus
		pid, _ := unix.Wait4(-1, &exit, unix.WNOHANG, nil)
		if pid <= 0 {
			return
		}
		for name, status := range s.processes {
			if status.PID != pid {
				continue
			}
			status.PID, status.Exit = 0, fmt.Sprintf("exit status %d", exit.ExitStatus())
			if exit.Signaled() {
				status.Exit = exit.Signal().String()
			}
			s.processes[name] = status
		}
	}
}

func (s *supervisor) Define(process Process, _ *bool) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.processes[process.Name] = Status{Process: process, PID: s.processes[process.Name].PID, Exit: "never started"}
	return nil
}

func (s *supervisor) Start(request StartRequest, _ *bool) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	status, defined := s.processes[request.Name]
	if !defined {
		return fmt.Errorf("the lab has no component %q", request.Name)
	}
	if status.PID != 0 {
		return fmt.Errorf("%s is already running", request.Name)
	}
	log, err := os.OpenFile("/var/log/"+request.Name+".log", os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	attributes := &syscall.ProcAttr{Dir: status.Dir, Env: status.Env, Files: []uintptr{os.Stdin.Fd(), log.Fd(), log.Fd()}}
	if status.PID, err = syscall.ForkExec(status.Argv[0], slices.Concat(status.Argv, request.ExtraArgs), attributes); err != nil {
		return fmt.Errorf("start %s: %w", status.Argv[0], err)
	}
	s.processes[request.Name] = status
	return nil
}

func (s *supervisor) Signal(request SignalRequest, _ *bool) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	status, defined := s.processes[request.Name]
	if !defined {
		return fmt.Errorf("the lab has no component %q", request.Name)
	}
	if status.PID == 0 {
		return nil
	}
	return unix.Kill(status.PID, request.Signal)
}

func (s *supervisor) List(_ bool, all *map[string]Status) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	*all = maps.Clone(s.processes)
	return nil
}
