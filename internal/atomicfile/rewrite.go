package atomicfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Rewrite is Write for an existing file that belongs to someone else. It follows symbolic links,
// and keeps the owner, the mode and the extended attributes, which hold ACLs and the SELinux label.
func Rewrite(path string, data []byte) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	owner := info.Sys().(*syscall.Stat_t)
	err = replace(path, data, info.Mode(), func(file *os.File) error {
		return errors.Join(file.Chown(int(owner.Uid), int(owner.Gid)), copyAttributes(path, file), file.Sync())
	})
	if err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

func copyAttributes(from string, to *os.File) error {
	const kernelLimit = 64 << 10
	buffer := make([]byte, kernelLimit)
	size, err := unix.Listxattr(from, buffer)
	if errors.Is(err, unix.ENOTSUP) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("list the attributes of %s: %w", from, err)
	}
	for name := range strings.SplitSeq(string(buffer[:size]), "\x00") {
		// The two signatures describe the old content.
		if name == "" || name == "security.ima" || name == "security.evm" {
			continue
		}
		size, err := unix.Getxattr(from, name, buffer)
		if err == nil {
			err = unix.Fsetxattr(int(to.Fd()), name, buffer[:size], 0)
		}
		if err != nil && !errors.Is(err, unix.ENOTSUP) {
			return fmt.Errorf("copy attribute %s of %s: %w", name, from, err)
		}
	}
	return nil
}
