package freezer

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/apply/cgroupfile"
)

// thawer is a child process that runs while any cgroup is paused. It is given their paths through a pipe, which the
// kernel closes however the koordlet ends, and then it thaws them.
type thawer struct {
	command []string
	// process is nil while none runs.
	process *exec.Cmd
	paths   io.WriteCloser
}

func (t *thawer) add(path cgroup.Path) error {
	if t.process == nil {
		if err := t.start(); err != nil {
			return err
		}
	}
	_, err := fmt.Fprintln(t.paths, path)
	return err
}

func (t *thawer) start() error {
	if len(t.command) == 0 {
		return errors.New("no command is set")
	}
	process := exec.Command(t.command[0], t.command[1:]...)
	process.Stderr = os.Stderr
	process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of a signal to the koordlet's group
	paths, err := process.StdinPipe()
	if err != nil {
		return err
	}
	if err := process.Start(); err != nil {
		return err
	}
	t.process, t.paths = process, paths
	return nil
}

// end stops the process, once every cgroup has been thawed.
func (t *thawer) end() {
	_ = t.process.Process.Kill()
	_ = t.process.Wait()
	t.process = nil
}

// ThawAtEOF reads a cgroup's path from each line, and thaws them all when the input ends.
func ThawAtEOF(cgroupRoot string, paths io.Reader) (err error) {
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	mount, err := cgroup.Detect(cgroupRoot)
	if err != nil {
		return err
	}
	if mount.Version() == cgroup.V2 {
		// On cgroup v2 the OOM killer and the runtime kill all of a container's processes at once, so this one leaves.
		_ = cgroupfile.File{Mount: mount, Name: "cgroup.procs"}.Write(cgroup.Root, strconv.Itoa(os.Getpid()))
	}
	listed := map[cgroup.Path]bool{}
	for lines := bufio.NewScanner(paths); lines.Scan(); {
		listed[cgroup.Path(lines.Text())] = true
	}
	file := stateFileOf(mount)
	for path := range listed {
		if writeErr := file.Write(path, file.thawed); !cgroup.Gone(writeErr) {
			err = errors.Join(err, writeErr)
		}
	}
	return err
}
