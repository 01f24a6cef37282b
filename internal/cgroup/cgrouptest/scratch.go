// Package cgrouptest gives tests cgroups of their own: real ones, or fixture trees.
package cgrouptest

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"
	"go.uber.org/goleak"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/load"
)

const (
	mountPoint = "/sys/fs/cgroup"
	loadEnv    = "CGROUPTEST_LOAD"
)

// Main runs the tests of a package that calls Scratch.Load, and fails if they leak a goroutine.
func Main(m *testing.M) {
	if os.Getenv(loadEnv) == "" {
		goleak.VerifyTestMain(m) // exits
	}
	_, _ = io.ReadAll(os.Stdin) // until it is in its cgroup
	log.Fatal(load.Main(os.Args[1:]))
}

// Scratch is a real cgroup, seen as the root of a Mount. It goes when the test ends.
type Scratch struct {
	cgroup.Mount
	// Root is the directory that Mount was detected in.
	Root string

	t     testing.TB
	trees []string
}

// New makes a Scratch, or skips the test where it may not.
func New(t testing.TB) *Scratch {
	t.Helper()
	s := &Scratch{t: t}
	err := s.create()
	if err == nil {
		s.Mount, err = cgroup.Detect(s.Root)
	}
	if err != nil {
		testenv.Unavailable(t, fmt.Errorf("cannot make a cgroup: %w", err))
	}
	return s
}

// Whole returns the machine's own cgroup v2 tree, in which nothing is cleaned up. It is for a throw-away guest.
func Whole(t testing.TB) *Scratch {
	t.Helper()
	mount, err := cgroup.Detect(mountPoint)
	s := &Scratch{Mount: mount, Root: mountPoint, t: t, trees: []string{mountPoint}}
	s.must(err)
	return s
}

func (s *Scratch) create() error {
	host, err := cgroup.Detect(mountPoint)
	if err != nil {
		return err
	}
	if host.Version() == cgroup.V2 {
		// Only the root may have both processes and controllers for its children.
		s.Root, err = s.addTree(mountPoint)
		return err
	}
	self, err := procfs.Self()
	if err != nil {
		return err
	}
	memberships, err := self.Cgroups()
	s.Root = s.t.TempDir()
	for _, membership := range memberships {
		names := slices.DeleteFunc(slices.Clone(membership.Controllers), func(name string) bool {
			return !slices.Contains([]string{"cpu", "cpuacct", "memory", "blkio", "perf_event"}, name)
		})
		if _, hybrid := host.UnifiedDir(cgroup.Root); hybrid && len(membership.Controllers) == 0 {
			names = []string{"unified"}
		}
		if len(names) == 0 {
			continue
		}
		tree, treeErr := s.addTree(filepath.Join(mountPoint, names[0], membership.Path))
		err = errors.Join(err, treeErr)
		for _, name := range names {
			err = errors.Join(err, os.Symlink(tree, filepath.Join(s.Root, name)))
		}
	}
	return err
}

func (s *Scratch) addTree(parent string) (string, error) {
	tree, err := os.MkdirTemp(parent, "headroom-test-")
	if err == nil {
		s.trees = append(s.trees, tree)
		s.t.Cleanup(func() { s.must(removeTree(tree)) })
	}
	return tree, err
}

func removeTree(dir string) (err error) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			err = errors.Join(err, removeTree(filepath.Join(dir, entry.Name())))
		}
	}
	return errors.Join(err, os.Remove(dir))
}

func (s *Scratch) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// Make makes a cgroup and those above it.
func (s *Scratch) Make(path cgroup.Path) {
	s.t.Helper()
	if path == cgroup.Root {
		return
	}
	s.Make(path.Parent())
	if s.Version() == cgroup.V2 {
		parent := s.Dir(cgroup.CPU, path.Parent())
		controllers, _ := os.ReadFile(parent + "/cgroup.controllers")
		for name := range strings.FieldsSeq(string(controllers)) {
			s.must(os.WriteFile(parent+"/cgroup.subtree_control", []byte("+"+name), 0))
		}
	}
	for _, tree := range s.trees {
		s.must(os.MkdirAll(tree+string(path), 0o755))
	}
}

// Remove removes an empty cgroup and those under it.
func (s *Scratch) Remove(path cgroup.Path) {
	s.t.Helper()
	for _, tree := range s.trees {
		s.must(removeTree(tree + string(path)))
	}
}

// LimitCPU sets a quota in each period of 100 ms.
func (s *Scratch) LimitCPU(path cgroup.Path, milliCPU int) {
	s.t.Helper()
	file := "/cpu.cfs_quota_us"
	if s.Version() == cgroup.V2 {
		file = "/cpu.max"
	}
	s.must(os.WriteFile(s.Dir(cgroup.CPU, path)+file, []byte(strconv.Itoa(milliCPU*100)), 0))
}

// Load runs package load in a cgroup, which it makes, until the test ends. It returns once the load is under way.
func (s *Scratch) Load(path cgroup.Path, args ...string) *os.Process {
	s.t.Helper()
	s.Make(path)
	command := exec.Command(os.Args[0], args...)
	command.Env, command.Stderr = append(os.Environ(), loadEnv+"=1"), os.Stderr
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	gate, err := command.StdinPipe()
	s.must(err)
	output, err := command.StdoutPipe()
	s.must(errors.Join(err, command.Start()))
	s.t.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	})
	for _, tree := range s.trees {
		s.must(os.WriteFile(tree+string(path)+"/cgroup.procs", []byte(strconv.Itoa(command.Process.Pid)), 0))
	}
	s.must(gate.Close())
	_, err = bufio.NewReader(output).ReadString('\n')
	s.must(err)
	return command.Process
}
