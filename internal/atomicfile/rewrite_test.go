package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestRewriteKeepsAllButTheContent(t *testing.T) {
	dir := t.TempDir()
	target, link := filepath.Join(dir, "target"), filepath.Join(dir, "link")
	if err := errors.Join(os.WriteFile(target, []byte("old"), 0o600), os.Chmod(target, 0o640), os.Symlink("target", link)); err != nil {
		t.Fatal(err)
	}
	// Not every user or file system can set these up.
	owned, labelled := os.Chown(target, 12, 34) == nil, unix.Setxattr(target, "user.label", []byte("x"), 0) == nil

	if err := Rewrite(link, []byte("new")); err != nil {
		t.Fatal(err)
	}
	data, _ := os.ReadFile(target)
	info, err := os.Stat(target)
	if err != nil || string(data) != "new" || info.Mode() != 0o640 {
		t.Fatalf("got %q, %v, %v", data, info, err)
	}
	if owner := info.Sys().(*syscall.Stat_t); owned && (owner.Uid != 12 || owner.Gid != 34) {
		t.Errorf("the owner is %d:%d", owner.Uid, owner.Gid)
	}
	if _, err := unix.Getxattr(target, "user.label", nil); labelled && err != nil {
		t.Error(err)
	}
}
