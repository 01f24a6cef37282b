package cgrouptest

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Write puts files under root, and returns root. Content that starts with "-> " makes a symbolic link.
func Write(t testing.TB, root string, files map[string]string) string {
	t.Helper()
	for name, content := range files {
		name = filepath.Join(root, name)
		target, isLink := strings.CutPrefix(content, "-> ")
		if !isLink {
			WriteFile(t, name, content)
		} else if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755),
			os.Symlink(filepath.Join(root, target), name)); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

// WriteFile writes a file and any directories above it.
// A file that is there already is rewritten in place, as a reader that keeps it open needs.
func WriteFile(t testing.TB, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o755)); err != nil {
		t.Fatal(err)
	}
}
