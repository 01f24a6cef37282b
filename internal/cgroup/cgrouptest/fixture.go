package cgrouptest

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Write puts files under root, and returns root. Content that starts with "-> " makes a symbolic link.
// A file that is there already is rewritten in place, as a reader that holds it open needs.
func Write(t testing.TB, root string, files map[string]string) string {
	t.Helper()
	for name, content := range files {
		name = filepath.Join(root, name)
		err := os.MkdirAll(filepath.Dir(name), 0o755)
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			err = errors.Join(err, os.Symlink(filepath.Join(root, target), name))
		} else {
			err = errors.Join(err, os.WriteFile(name, []byte(content), 0o755))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return root
}
