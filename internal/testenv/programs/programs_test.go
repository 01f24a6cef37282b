package programs

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
)

func TestConcurrentCallersShareOneInstall(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	var installs atomic.Int32
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			dir, err := cached(t.Context(), "tool", func(dir string) error {
				installs.Add(1)
				return errors.Join(os.Mkdir(dir, 0o755), os.WriteFile(filepath.Join(dir, "tool"), nil, 0o755))
			})
			if _, missing := os.Stat(filepath.Join(dir, "tool")); err != nil || missing != nil {
				t.Errorf("a caller got %v and %v", err, missing)
			}
		})
	}
	callers.Wait()
	if installs.Load() != 1 {
		t.Errorf("installed %d times", installs.Load())
	}
}

func TestInterruptedInstallStartsAfresh(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	dir, _, err := cacheEntry("tool")
	if err := errors.Join(err, os.MkdirAll(filepath.Join(dir, "half-written"), 0o755)); err != nil {
		t.Fatal(err)
	}
	if _, err := cached(t.Context(), "tool", func(dir string) error { return os.Mkdir(dir, 0o755) }); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(dir, "half-written")); err == nil {
		t.Error("the remains of the first attempt were taken for an install")
	}
}
