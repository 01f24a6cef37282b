package labcmd_test

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/internal/testenv"
)

// run is one bin/lab process and the lab that it makes.
type run struct {
	*exec.Cmd
	name   string
	output *bufio.Scanner
	before []string
}

func labProgram(t *testing.T) string {
	t.Helper()
	root, err := testenv.SourceRoot()
	if err != nil {
		t.Fatal(err)
	}
	if said, err := exec.Command("make", "-s", "-C", root, "bin/lab").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, said)
	}
	program := filepath.Join(root, "bin", "lab")
	if said, err := exec.Command(program, "prepare").CombinedOutput(); err != nil {
		testenv.Unavailable(t, errors.New(string(said)))
	}
	return program
}

func start(t *testing.T, program string, args ...string) *run {
	t.Helper()
	r := &run{name: rand.Text()[:10], before: machineState(t)}
	r.Cmd = exec.Command(program, append(args, "--name", r.name)...)
	r.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := r.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	r.Stderr, r.output = r.Stdout, bufio.NewScanner(pipe)
	if err := r.Start(); err != nil {
		t.Fatal(err)
	}
	if args[0] == "demo" {
		r.name += "-demo"
	}
	t.Cleanup(func() {
		_ = r.Process.Kill()
		_ = r.Wait()
		if err := lab.Down(r.name); err != nil {
			t.Error(err)
		}
	})
	return r
}

func (r *run) readUntil(t *testing.T, text string) {
	t.Helper()
	for r.output.Scan() {
		t.Log(r.output.Text())
		if strings.Contains(r.output.Text(), text) {
			return
		}
	}
	t.Fatalf("the output ended before %q", text)
}

// processes finds the lab's by their command line or their cgroup.
func (r *run) processes(file string) (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/" + file)
	for _, path := range paths {
		content, _ := os.ReadFile(path)
		status, _ := os.ReadFile(filepath.Join(filepath.Dir(path), "status"))
		if bytes.Contains(content, []byte(r.name)) && !bytes.Contains(status, []byte("(zombie)")) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}

func (r *run) leftovers() []string {
	var found []string
	for _, pid := range r.processes("cgroup") {
		found = append(found, fmt.Sprint("process ", pid))
	}
	for _, pid := range r.processes("mountinfo") {
		found = append(found, fmt.Sprint("mounts of process ", pid))
	}
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.Contains(path, r.name) {
			found = append(found, "cgroup "+path)
			return fs.SkipDir
		}
		return nil
	})
	dirs, _ := filepath.Glob("/var/cache/*" + r.name)
	return append(found, dirs...)
}

// machineState is what a kubelet or a CNI plugin would change if it escaped the lab.
func machineState(t *testing.T) (state []string) {
	links, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	for _, link := range links {
		state = append(state, link.Name)
	}
	for _, path := range []string{
		"/proc/sys/vm/overcommit_memory", "/proc/sys/kernel/panic", "/proc/sys/kernel/hostname", "/proc/sys/net/ipv4/ip_forward",
		"/etc/hosts", "/etc/resolv.conf", "/etc/crictl.yaml", "/etc/runtime/hookserver.d/koordlet.json",
	} {
		content, _ := os.ReadFile(path)
		state = append(state, path+": "+string(content))
	}
	return state
}

func (r *run) awaitNothingLeft(t *testing.T) {
	t.Helper()
	if err := testenv.Await(t.Context(), "the lab to vanish", func() error {
		if found, reapers := r.leftovers(), r.processes("cmdline"); len(found)+len(reapers) > 0 {
			return fmt.Errorf("left behind: %v and processes %v", found, reapers)
		}
		return nil
	}); err != nil {
		t.Error(err)
	}
	if diff := cmp.Diff(r.before, machineState(t)); diff != "" {
		t.Errorf("the machine changed:\n%s", diff)
	}
}

func (r *run) requireRunning(t *testing.T) {
	t.Helper()
	if found := strings.Join(r.leftovers(), "\n"); !strings.Contains(found, "process ") || !strings.Contains(found, "mounts ") || !strings.Contains(found, "cgroup ") {
		t.Fatalf("the search for leftovers is blind: in a running lab it finds only %q", found)
	}
}

func TestLabLeavesNothingBehind(t *testing.T) {
	program := labProgram(t)

	t.Run("Ctrl-C during the demo, with a frozen pod", func(t *testing.T) {
		r := start(t, program, "demo")
		r.readUntil(t, "Waiting for the koordlet to report it")
		r.requireRunning(t)
		// On cgroup v1 a frozen process outlives SIGKILL.
		if !lab.CgroupV2() {
			running, err := lab.Attach(r.name)
			if err != nil {
				t.Fatal(err)
			}
			if err := running.Cgroup("/kubepods").Write("freezer.state", "FROZEN"); err != nil {
				t.Fatal(err)
			}
		}
		if err := syscall.Kill(-r.Process.Pid, syscall.SIGINT); err != nil {
			t.Fatal(err)
		}
		r.readUntil(t, "interrupted")
		if _ = r.Wait(); r.ProcessState.ExitCode() != 130 {
			t.Errorf("the demo ended with %s, want status 130", r.ProcessState)
		}
		if found := r.leftovers(); len(found) > 0 {
			t.Errorf("the demo exited before removing %v", found)
		}
		r.awaitNothingLeft(t)
	})

	t.Run("kill -9 of the parent", func(t *testing.T) {
		r := start(t, program, "up")
		r.readUntil(t, "Starting etcd")
		r.requireRunning(t)
		if err := r.Process.Kill(); err != nil {
			t.Fatal(err)
		}
		r.awaitNothingLeft(t)
	})

	t.Run("kill -9 of the reaper too, and then down", func(t *testing.T) {
		r := start(t, program, "up")
		r.readUntil(t, "Starting etcd")
		r.requireRunning(t)
		// Stopped first, so that none of them sees another die and tidies up.
		pids := r.processes("cmdline")
		for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
			for _, pid := range pids {
				_ = syscall.Kill(pid, signal)
			}
		}
		if said, err := exec.Command(program, "down", "--name", r.name).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, said)
		}
		r.awaitNothingLeft(t)
	})

	t.Run("without root it says what it lacks", func(t *testing.T) {
		// Started through a descriptor, since the source tree may be closed to other users.
		file, err := os.Open(program)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		demo := exec.Command("/proc/self/fd/3", "demo")
		demo.ExtraFiles, demo.Dir = []*os.File{file}, "/"
		demo.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		if said, err := demo.CombinedOutput(); err == nil || !strings.Contains(string(said), "it lacks root") {
			t.Errorf("got %v and %q, want a failure that asks for root", err, said)
		}
	})
}
