package eviction

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"headroom.dev/headroom/apis/extension"
)

func TestAMessageGoesOnlyToAFileOfTheContainer(t *testing.T) {
	host := t.TempDir()
	root, outside := filepath.Join(host, "root"), filepath.Join(host, "outside")
	if err := errors.Join(
		os.Mkdir(root, 0o700), os.WriteFile(outside, nil, 0o600), os.WriteFile(root+"/log", []byte("own. "), 0o600),
		os.Symlink(outside, root+"/link"), os.Symlink("..", root+"/up"), syscall.Mkfifo(root+"/fifo", 0o600),
	); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"/link", "/up/outside", "../outside", "/fifo", "/missing"} {
		if writeMessage(root, path) == nil {
			t.Errorf("%s was written", path)
		}
	}
	err := writeMessage(root, "/log")
	message, _ := os.ReadFile(root + "/log")
	leaked, _ := os.ReadFile(outside)
	if err != nil || string(message) != "own. "+extension.StoppedMessage || len(leaked) > 0 {
		t.Errorf("the message is %q (%v), and the file outside has %q", message, err, leaked)
	}
}
