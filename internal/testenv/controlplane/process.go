package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"headroom.dev/headroom/internal/testenv/programs"
)

// Process is a program that dies with this one.
type Process struct {
	command *exec.Cmd
	done    chan struct{}
}

// Spawn starts a command, and appends its output to a file.
func Spawn(command *exec.Cmd, logFile string) (*Process, error) {
	log, err := os.OpenFile(logFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	command.Stdout, command.Stderr, command.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	p, started := &Process{command: command, done: make(chan struct{})}, make(chan error)
	go func() {
		// Pdeathsig fires when the forking thread ends, so keep that thread until the process does.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.done)
		started <- command.Start()
		_ = command.Wait()
	}()
	return p, <-started
}

// Ended reports whether the process has exited.
func (p *Process) Ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// ExitCode is the status of a process that has ended.
func (p *Process) ExitCode() int { return p.command.ProcessState.ExitCode() }

// End signals the process, and waits for it to exit.
func (p *Process) End(signal os.Signal) {
	_ = p.command.Process.Signal(signal)
	<-p.done
}

func (e *Env) run(ctx context.Context, program programs.Program, extraArgs ...string) error {
	if e.running[program] != nil {
		return fmt.Errorf("%s is already running", program)
	}
	path, err := cmp.Or(e.options.Release, programs.Oldest).Path(ctx, program)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNoProgram, err)
	}
	command := exec.Command(path, append(e.Args(program), extraArgs...)...)
	command.Dir = e.Dir
	command.Env = append(command.Environ(), ThriftyGC)
	p, err := Spawn(command, e.LogFile(program))
	if err == nil {
		e.running[program] = p
	}
	return err
}

func (e *Env) kill(program programs.Program) {
	if p := e.running[program]; p != nil {
		p.End(os.Kill)
		delete(e.running, program)
	}
}
