package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	reaperCommand = "sandbox-reaper"
	initCommand   = "sandbox-init"

	namespaces = unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC | unix.CLONE_NEWCGROUP
)

// RunHelper becomes a reaper or an init, never to return, if this process was started as one.
func RunHelper() {
	if len(os.Args) != 3 {
		return
	}
	run := map[string]func(name string) error{reaperCommand: runReaper, initCommand: runInit}[os.Args[1]]
	if run == nil {
		return
	}
	err := checkName(os.Args[2])
	if err == nil {
		err = run(os.Args[2])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// runReaper inherits the directory's lock as descriptor 3. Standard input is the lifeline: it closes when
// the creator dies, unless a byte came first.
func runReaper(name string) (err error) {
	unix.CloseOnExec(3)
	runtime.LockOSThread() // init's Pdeathsig follows this thread
	ctx, end := signal.NotifyContext(context.Background(), unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	defer end()
	go func() {
		if detached, _ := os.Stdin.Read(make([]byte, 1)); detached == 0 {
			end()
		}
	}()

	// Init cannot be reaped while any process inside is frozen, but its end of a pipe closes at once.
	exited, initsEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	pid1, err := startInit(name, initsEnd)
	initsEnd.Close()
	if pid1.Process == nil {
		return errors.Join(err, removeRemains(context.Background(), name))
	}
	go func() {
		_, _ = io.Copy(io.Discard, exited)
		end()
	}()
	if err == nil {
		<-ctx.Done()
	}
	_ = pid1.Process.Kill()
	err = errors.Join(err, removeRemains(context.Background(), name))
	_ = pid1.Wait()
	return err
}

// startInit steps into the new cgroups for the fork, since a cgroup namespace is rooted where its
// creator stands.
func startInit(name string, stdout *os.File) (*exec.Cmd, error) {
	pid1 := exec.Command("/proc/self/exe", initCommand, name)
	pid1.Args[0], pid1.Stdout, pid1.Stderr = os.Args[0], stdout, os.Stderr
	pid1.SysProcAttr = &syscall.SysProcAttr{Cloneflags: namespaces, Pdeathsig: unix.SIGKILL}
	hierarchies, err := createCgroups(name)
	if err != nil {
		return pid1, err
	}
	for _, h := range hierarchies {
		err = errors.Join(err, join(h.Root, os.Getpid()))
	}
	if err == nil {
		err = pid1.Start()
	}
	for _, h := range hierarchies {
		err = errors.Join(err, join(h.Home, os.Getpid()))
	}
	return pid1, err
}

func runInit(name string) error {
	if os.Getpid() != 1 {
		return errors.New("refusing to change mounts outside a lab's namespaces")
	}
	hierarchies, err := loadHierarchies(name)
	if err != nil {
		return err
	}
	shared, err := loadShared(dirOf(name))
	if err != nil {
		return err
	}
	if err := mountAll(dirOf(name), hierarchies, shared); err != nil {
		return err
	}
	if err := enterSystemCgroup(hierarchies); err != nil {
		return err
	}
	return supervise(name)
}
