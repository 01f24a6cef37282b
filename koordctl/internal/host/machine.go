package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"headroom.dev/headroom/internal/atomicfile"
	"headroom.dev/headroom/internal/daemon"
)

// Machine is the real Host.
type Machine struct {
	// Root is where its files are. Empty means /.
	Root string
}

// Files implements Host.
func (m Machine) Files() Files { return Files{Root: m.Root} }

// WriteFile implements Host.
func (m Machine) WriteFile(path string, data []byte) error {
	files := m.Files()
	if files.Exists(path) {
		return atomicfile.Rewrite(files.Path(path), data)
	}
	if err := makeDir(filepath.Dir(files.Path(path))); err != nil {
		return err
	}
	return atomicfile.Write(files.Path(path), data, 0o600)
}

// makeDir syncs each directory that it makes: a journal must not be lost with its parent.
func makeDir(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeDir(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil {
		return err
	}
	return atomicfile.SyncDir(filepath.Dir(path))
}

// Remove implements Host.
func (m Machine) Remove(path string) error {
	if !m.Files().Exists(path) {
		return nil
	}
	path = m.Files().Path(path)
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	return atomicfile.SyncDir(filepath.Dir(path))
}

// Lock implements Host.
func (m Machine) Lock() (func(), error) {
	lock, err := daemon.Lock(m.Files().Path("/run/koordctl.lock"))
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("%w: run this as root", err)
	}
	if err != nil {
		return nil, fmt.Errorf("another koordctl may be changing this node: %w", err)
	}
	return func() { _ = lock.Close() }, nil
}
