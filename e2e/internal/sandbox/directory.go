package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/sys/unix"
)

// A sandbox's directory is locked by its reaper, so an unlocked one is abandoned. The parent is
// locked around each attempt, or a directory could look abandoned between its creation and its lock.
const (
	parentDir  = "/var/cache"
	namePrefix = "headroom-lab-"
)

var (
	errLocked = errors.New("its reaper is still running")
	validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,47}$`)
)

func checkName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("lab name %q: use up to 48 letters, digits, dots, hyphens and underscores", name)
	}
	return nil
}

func dirOf(name string) string { return filepath.Join(parentDir, namePrefix+name) }

func lockDir(dir string, how int) (*os.File, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), how); err != nil {
		file.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return nil, errLocked
		}
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	return file, nil
}

func lockParent() (*os.File, error) { return lockDir(parentDir, unix.LOCK_EX) }

func createDir(name string) (lock *os.File, err error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	parent, err := lockParent()
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	if err := os.Mkdir(dirOf(name), 0o700); errors.Is(err, os.ErrExist) {
		return nil, fmt.Errorf("lab %q is already up: take it down first, or choose another name", name)
	} else if err != nil {
		return nil, err
	}
	return lockDir(dirOf(name), unix.LOCK_EX|unix.LOCK_NB)
}

func removeUnlessLocked(ctx context.Context, name string) error {
	parent, err := lockParent()
	if err != nil {
		return err
	}
	lock, err := lockDir(dirOf(name), unix.LOCK_EX|unix.LOCK_NB)
	parent.Close()
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer lock.Close()
	return removeRemains(ctx, name)
}

// removeRemains needs the directory locked and init killed. The directory goes last: it says which
// cgroups are ours.
func removeRemains(ctx context.Context, name string) error {
	hierarchies, err := loadHierarchies(name)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	// Cgroups that will not go are no reason to leave the machine's setting changed.
	if err := errors.Join(removeCgroups(ctx, hierarchies), restoreShared(dirOf(name))); err != nil {
		return err
	}
	return os.RemoveAll(dirOf(name))
}

func removeAbandoned(ctx context.Context) error {
	dirs, err := filepath.Glob(dirOf("*"))
	for _, dir := range dirs {
		name := strings.TrimPrefix(filepath.Base(dir), namePrefix)
		if err := removeUnlessLocked(ctx, name); err != nil && !errors.Is(err, errLocked) {
			return fmt.Errorf("remove abandoned lab %q: %w", name, err)
		}
	}
	return err
}
