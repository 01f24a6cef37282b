// Package vmcmd is the vm command, which runs programs in the VM that e2e/internal/vm describes.
package vmcmd

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"golang.org/x/crypto/ssh"

	"headroom.dev/headroom/e2e/internal/vm"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/version"
)

const machineVariable = "HEADROOM_VM"

const usage = `Usage:
  vm [flags] exec PROGRAM [ARG...]  Run a program as root in the VM. One named by a path is copied
                                    in; a bare name is the guest's own. It starts in this directory:
                                    the guest sees the checkout and ../shared, read-only.
  vm [flags] with COMMAND [ARG...]  Run a command here while one VM stays up, named by $HEADROOM_VM.
                                    Each "vm exec" under it uses that VM instead of booting one.
  vm build                          Build and cache the kernel and the disk.

Examples:
  go test -tags vm -run '^TestVM' -exec "$PWD/bin/vm exec" ./koordlet/...
  vm exec sh -c 'cat /sys/fs/cgroup/cgroup.controllers'

Flags:
`

// Main is all that hack/vm needs, since Go keeps e2e/internal from it.
func Main() {
	var options vm.Options
	flag.BoolVar(&options.CgroupV1, "cgroup-v1", false, "boot the hybrid hierarchy in place of cgroup v2")
	flag.BoolVar(&options.DebianKernel, "debian-kernel", false, "boot Debian's own 6.1 in place of the VM's kernel")
	flag.Func("share", "another `directory` that the guest sees, read-only (repeatable)", func(dir string) error {
		dir, err := filepath.Abs(dir)
		options.Shares = append(options.Shares, dir)
		return err
	})
	showVersion := flag.Bool("version", false, "print the version")
	flag.Usage = func() {
		fmt.Fprint(flag.CommandLine.Output(), usage)
		flag.PrintDefaults()
	}
	flag.Parse()
	options.Shares = append(checkoutDirs(), options.Shares...)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	switch verb := flag.Arg(0); {
	case *showVersion:
		fmt.Println("vm", version.String())
	case verb == "build":
		_, err = vm.Build(ctx, options)
	case verb == "exec" && flag.NArg() > 1:
		err = withGuest(ctx, options, func(guest *vm.Guest) error { return runInside(ctx, guest, flag.Args()[1:]) })
	case verb == "with" && flag.NArg() > 1:
		err = withGuest(ctx, options, func(guest *vm.Guest) error { return runBeside(ctx, guest, flag.Args()[1:]) })
	default:
		flag.Usage()
		os.Exit(2)
	}
	stop()
	os.Exit(exitStatus(err))
}

// withGuest calls use with the VM that the environment names, or else with a new one.
func withGuest(ctx context.Context, options vm.Options, use func(*vm.Guest) error) error {
	if dir := os.Getenv(machineVariable); dir != "" {
		guest, err := vm.Attach(ctx, dir)
		if err != nil {
			return err
		}
		defer guest.Detach()
		return use(guest)
	}
	machine, err := vm.Boot(ctx, options)
	if err != nil {
		return err
	}
	return errors.Join(use(machine.Guest), machine.Close())
}

func runInside(ctx context.Context, guest *vm.Guest, argv []string) error {
	if name := filepath.Base(argv[0]); name != argv[0] {
		copied := filepath.Join("/opt/exec", fmt.Sprint(os.Getpid()), name)
		if err := guest.Copy(ctx, argv[0], copied); err != nil {
			return err
		}
		argv[0] = copied
	}
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	const inDir = `mkdir -p "$0" && cd "$0" && exec "$@"`
	return guest.Run(ctx, os.Stdout, os.Stderr, append([]string{"sh", "-c", inDir, dir}, argv...)...)
}

func runBeside(ctx context.Context, guest *vm.Guest, argv []string) error {
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Env = append(os.Environ(), machineVariable+"="+guest.Dir())
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	return command.Run()
}

// checkoutDirs returns the source tree, if there is one, and the outside data beside it.
func checkoutDirs() []string {
	root, err := testenv.SourceRoot()
	if err != nil {
		return nil
	}
	shared := filepath.Join(root, "..", "shared")
	if _, err := os.Stat(shared); err != nil {
		return []string{root}
	}
	return []string{root, shared}
}

// exitStatus passes on the status of the program that was run, and reports any other failure.
func exitStatus(err error) int {
	var inside *ssh.ExitError
	var beside *exec.ExitError
	switch {
	case err == nil:
		return 0
	case errors.As(err, &inside) && inside.Signal() == "":
		return inside.ExitStatus()
	case errors.As(err, &beside) && beside.Exited():
		return beside.ExitCode()
	}
	fmt.Fprintln(os.Stderr, "vm:", err)
	return 1
}
