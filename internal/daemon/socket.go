package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// ErrInUse means that another process has the socket or lock.
var ErrInUse = errors.New("in use by another process")

// Lock takes an exclusive lock on a file, made if need be. Closing the result, or dying, releases it.
func Lock(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = file.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			err = ErrInUse
		}
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

// ListenUnix listens on a socket that only this user can reach. It replaces the
// socket of a dead process, but never a live one or a file of another kind.
func ListenUnix(path string) (net.Listener, error) {
	// The lock keeps two instances that start together from both finding the socket dead.
	lock, err := Lock(path + ".lock")
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if err := removeDeadSocket(path); err != nil {
		return nil, err
	}
	// Linux gives the file the socket's own mode, so it is never open to others.
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		var chmod error
		err := raw.Control(func(fd uintptr) { chmod = syscall.Fchmod(int(fd), 0o600) })
		return errors.Join(err, chmod)
	}}
	return config.Listen(context.Background(), "unix", path)
}

func removeDeadSocket(path string) error {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if info.Mode().Type() != fs.ModeSocket {
		return fmt.Errorf("%s exists and is not a socket; remove it or choose another path", path)
	}
	conn, err := net.DialTimeout("unix", path, time.Second)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return os.Remove(path)
	}
	if err == nil {
		_ = conn.Close()
	}
	return fmt.Errorf("socket %s: %w; stop that process or choose another path", path, ErrInUse)
}
