package apibed

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"headroom.dev/headroom/internal/testbed/programs"
)

type process struct {
	command *exec.Cmd
	done    chan struct{}
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (b *Bed) run(ctx context.Context, program programs.Program, extraArgs ...string) error {
	if b.running[program] != nil {
		return fmt.Errorf("%s is already running", program)
	}
	path, err := programs.Path(ctx, program)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNoProgram, err)
	}
	log, err := os.OpenFile(b.LogFile(program), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	p := &process{command: exec.Command(path, append(b.Args(program), extraArgs...)...), done: make(chan struct{})}
	p.command.Dir, p.command.Stdout, p.command.Stderr = b.Dir, log, log
	p.command.Env = append(p.command.Environ(), ThriftyGC)
	p.command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	started := make(chan error)
	go func() {
		// Pdeathsig fires when the forking thread ends, so hold that thread until the process does.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.done)
		started <- p.command.Start()
		_ = p.command.Wait()
	}()
	if err := <-started; err != nil {
		return err
	}
	b.running[program] = p
	return nil
}

func (b *Bed) kill(program programs.Program) {
	if p := b.running[program]; p != nil {
		_ = p.command.Process.Kill()
		<-p.done
		delete(b.running, program)
	}
}
