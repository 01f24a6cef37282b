package testbed

import (
	"os"
	"path/filepath"
	"testing"
)

// SharedPath locates outside data, which is kept beside the source tree, and skips the test where there is none.
func SharedPath(t testing.TB, name string) string {
	t.Helper()
	root, err := SourceRoot()
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(root, "../shared", name)
	if _, err := os.Stat(path); err != nil {
		t.Skip(err)
	}
	return path
}

// ReadShared reads a file that SharedPath locates.
func ReadShared(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(SharedPath(t, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
