package sandbox

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"headroom.dev/headroom/internal/testenv"
)

func helperOrSkip(t *testing.T) string {
	t.Helper()
	if lacks := Lacks(); len(lacks) > 0 {
		testenv.Unavailable(t, fmt.Errorf("%v", lacks))
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return self
}

func TestTheMachinesSISUtilCannotBeReachedInside(t *testing.T) {
	s, err := Start(t.Context(), fmt.Sprint("covered-", os.Getpid()), helperOrSkip(t))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { testenv.ChecksOf(t).Must(s.Remove(context.Background())) }()
	var stat unix.Statfs_t
	if unix.Statfs(s.Path(SISUtilSysctl), &stat) == nil && stat.Type == unix.PROC_SUPER_MAGIC {
		t.Errorf("%s is the machine's", SISUtilSysctl)
	}
	if _, err := os.Stat(s.Path(schedFeatures)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s: got %v, want no such file", schedFeatures, err)
	}
}

// A plain file stands for the setting, since no test may change the machine's.
func TestASharedSettingIsRestoredWhenTheCreatorIsKilled(t *testing.T) {
	self := helperOrSkip(t)
	const variable = "HEADROOM_TEST_SHARED_SETTING"
	share := func(path string) (*Sandbox, error) {
		return start(t.Context(), fmt.Sprint("shared-", os.Getpid()), self, func() Setting { return Setting{Path: path, Value: "1"} })
	}
	if path := os.Getenv(variable); path != "" {
		s, err := share(path)
		if err == nil {
			defer func() { testenv.ChecksOf(t).Must(s.Remove(context.Background())) }()
			err = os.WriteFile(path, []byte("0"), 0o600)
		}
		fmt.Println(err)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}

	c := testenv.ChecksOf(t)
	path := filepath.Join(t.TempDir(), "setting")
	creator := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$")
	creator.Env = append(os.Environ(), variable+"="+path)
	_, err := creator.StdinPipe()
	c.Must(err)
	output, err := creator.StdoutPipe()
	c.Must(err)
	c.Must(creator.Start())
	if said, _ := bufio.NewReader(output).ReadString('\n'); said != "<nil>\n" {
		t.Fatalf("the creator says %q", said)
	}
	if _, err := share(path); err == nil || !strings.Contains(err.Error(), "wait until it has ended") {
		t.Errorf("a second sandbox that shares the setting: got %v, want it refused", err)
	}
	c.Must(creator.Process.Kill())
	_ = creator.Wait()
	c.Eventually("the value to come back", func() error {
		if value, err := os.ReadFile(path); string(value) != "1" {
			return errors.Join(fmt.Errorf("it is %q", value), err)
		}
		return nil
	})
}
