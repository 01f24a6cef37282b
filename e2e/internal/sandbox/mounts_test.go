package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"headroom.dev/headroom/internal/testenv"
)

func TestMain(m *testing.M) {
	RunHelper()
	m.Run()
}

func TestASecondMountOfTheMachinesCgroupsIsNotSeenInside(t *testing.T) {
	if lacks := Lacks(); len(lacks) > 0 {
		testenv.Unavailable(t, fmt.Errorf("%v", lacks))
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	// The test runs again in a mount namespace of its own, to mount there.
	const variable = "HEADROOM_TEST_SECOND_MOUNT"
	second := os.Getenv(variable)
	if second == "" {
		again := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$")
		again.Env, again.SysProcAttr = append(os.Environ(), variable+"="+t.TempDir()), &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
		if said, err := again.CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, said)
		}
		return
	}

	if err := unix.Mount(cgroupMount, second, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		t.Fatal(err)
	}
	s, err := Start(t.Context(), fmt.Sprint("mounts-", os.Getpid()), self)
	if err != nil {
		t.Fatal(err)
	}
	var mounts strings.Builder
	command := exec.Command("cat", "/proc/self/mounts")
	command.Stdout = &mounts
	if err = s.StartCommand(command); err == nil {
		err = command.Wait()
	}
	if err = errors.Join(err, s.Remove(t.Context())); err != nil || !strings.Contains(mounts.String(), " cgroup") {
		t.Fatalf("%v\n%s", err, &mounts)
	}
	for line := range strings.Lines(mounts.String()) {
		if fields := strings.Fields(line); strings.HasPrefix(fields[2], "cgroup") && !strings.HasPrefix(fields[1], cgroupMount) {
			t.Errorf("inside there is %s", line)
		}
	}
}
