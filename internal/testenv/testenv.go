// Package testenv holds what all test environments share: where the source tree is, and what a test does
// when the machine cannot run its environment.
package testenv

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// Unavailable ends a test whose environment this machine cannot run. With CI=true it fails the test,
// since a skip there would hide that nothing was proved; elsewhere it skips.
func Unavailable(t testing.TB, reason error) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("CI=true forbids skipping this test: %v", reason)
	}
	t.Skip(reason)
}

// SourceRoot finds Headroom's source tree above the working directory or the running program.
func SourceRoot() (string, error) {
	working, _ := os.Getwd()
	program, _ := os.Executable()
	for _, start := range []string{working, filepath.Dir(program)} {
		for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			module, _ := os.ReadFile(filepath.Join(dir, "go.mod"))
			if bytes.Contains(module, []byte("module headroom.dev/headroom\n")) {
				return dir, nil
			}
		}
	}
	return "", errors.New("cannot find Headroom's source tree: run this from inside it")
}
