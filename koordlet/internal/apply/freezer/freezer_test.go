package freezer

import (
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/internal/cgroup/cgrouptest"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/koordlet/internal/apply/writer"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

const pod cgroup.Path = "/pod"

// TestMain also plays the two programs: "thaw ROOT", and "pause ROOT", which is a koordlet that pauses a pod.
func TestMain(m *testing.M) {
	var err error
	switch role := os.Args[min(1, len(os.Args)-1)]; role {
	case "thaw":
		err = ThawAtEOF(os.Args[2], os.Stdin)
	case "pause":
		err = accessorAt(os.Args[2]).Write(setting.Key{Cgroup: pod}, "499")
		_, _ = io.Copy(io.Discard, os.Stdin)
	default:
		goleak.VerifyTestMain(m)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func accessorAt(root string) writer.Accessor {
	mount, _ := cgroup.Detect(root)
	return New(mount, []string{os.Args[0], "thaw", root})[setting.Pause]
}

// fixture has one pod's cgroup. awaitState waits for its state file to start with a text.
func fixture(t *testing.T) (root string, awaitState func(string)) {
	root = cgrouptest.Write(t, t.TempDir(), map[string]string{"cgroup.controllers": "", "pod/cgroup.freeze": "0"})
	return root, func(want string) {
		t.Helper()
		testenv.ChecksOf(t).Eventually("cgroup.freeze to be "+want, func() error {
			state, err := os.ReadFile(filepath.Join(root, "pod/cgroup.freeze"))
			if err == nil && !strings.HasPrefix(string(state), want) {
				err = fmt.Errorf("it is %q", state)
			}
			return err
		})
	}
}

func TestAPauseAlternatesUntilItIsEnded(t *testing.T) {
	root, awaitState := fixture(t)
	accessor, key, check := accessorAt(root), setting.Key{Cgroup: pod}, testenv.ChecksOf(t)
	check.Must(accessor.Write(key, "270"))
	for _, state := range []string{"1", "0", "1"} {
		awaitState(state)
	}
	if text, err := accessor.Read(key); text != "270" {
		t.Errorf("it reads as %q: %v", text, err)
	}
	check.Must(accessor.Write(key, notPaused))
	if text, err := accessor.Read(key); text != notPaused {
		t.Errorf("at the end it reads as %q: %v", text, err)
	}
}

func TestAPauseEndsWithItsCgroup(t *testing.T) {
	root, awaitState := fixture(t)
	accessor, key, check := accessorAt(root), setting.Key{Cgroup: pod}, testenv.ChecksOf(t)
	check.Must(accessor.Write(key, "499"))
	awaitState("1")
	check.Must(os.RemoveAll(filepath.Join(root, "pod")))
	// TestMain finds the goroutine if it is left.
	if _, err := accessor.Read(key); !cgroup.Gone(err) {
		t.Errorf("got %v", err)
	}
}

func TestAKilledKoordletLeavesNothingFrozen(t *testing.T) {
	root, awaitState := fixture(t)
	check := testenv.ChecksOf(t)
	koordlet := exec.Command(os.Args[0], "pause", root)
	_, err := koordlet.StdinPipe()
	check.Must(err)
	check.Must(koordlet.Start())
	awaitState("1")
	check.Must(koordlet.Process.Kill())
	_ = koordlet.Wait()
	awaitState("0")
}

func TestNothingIsFrozenWithoutAProcessToThawIt(t *testing.T) {
	root, _ := fixture(t)
	mount, _ := cgroup.Detect(root)
	accessor, key := New(mount, []string{filepath.Join(root, "missing")})[setting.Pause], setting.Key{Cgroup: pod}
	err := accessor.Write(key, "499")
	if text, _ := accessor.Read(key); err == nil || text != notPaused {
		t.Errorf("it reads as %q, after error %v", text, err)
	}
}
