package vm

import (
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"
)

//go:embed build
var recipes embed.FS

// Images are the files that a guest boots from.
type Images struct {
	Kernel, Disk string
	// Initrd is empty for a kernel that has its drivers built in.
	Initrd string
}

// Build returns the cached images, first building any that is missing or whose
// recipe has changed.
func Build(ctx context.Context, options Options) (Images, error) {
	disk, err := artifact(ctx, "disk")
	if err != nil {
		return Images{}, err
	}
	if options.DebianKernel {
		dir, err := artifact(ctx, "debian")
		return Images{Kernel: filepath.Join(dir, "kernel"), Initrd: filepath.Join(dir, "initrd"), Disk: disk}, err
	}
	kernel, err := artifact(ctx, "kernel")
	return Images{Kernel: kernel, Disk: disk}, err
}

// artifact returns the file or directory that build/NAME.sh makes from build/NAME.*.
func artifact(ctx context.Context, name string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "headroom", "vm")
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	lock, err := os.Create(filepath.Join(cache, name+".lock"))
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return "", fmt.Errorf("lock %s: %w", lock.Name(), err)
	}

	work, err := os.MkdirTemp(cache, name+".build")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	digest, err := unpackRecipe(name, work)
	if err != nil {
		return "", err
	}
	path := filepath.Join(cache, fmt.Sprintf("%s-%x", name, digest[:6]))
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}

	slog.Info("building the VM's "+name+", which takes minutes", "path", path)
	build := exec.CommandContext(ctx, "sh", name+".sh")
	build.Dir, build.Stdout, build.Stderr = work, os.Stderr, os.Stderr
	// In a namespace of its own, an interrupted mmdebstrap leaves no mounts behind.
	build.SysProcAttr = &unix.SysProcAttr{Setpgid: true, Unshareflags: unix.CLONE_NEWNS}
	build.Cancel = func() error { return unix.Kill(-build.Process.Pid, unix.SIGKILL) }
	if err := build.Run(); err != nil {
		return "", fmt.Errorf("build the VM's %s (it needs root, and the tools that `make vm-tools` installs): %w", name, err)
	}
	return path, os.Rename(filepath.Join(work, name), path)
}

// unpackRecipe copies build/NAME.* into dir and returns a digest of them.
func unpackRecipe(name, dir string) ([]byte, error) {
	files, err := fs.Glob(recipes, "build/"+name+".*")
	if err != nil {
		return nil, err
	}
	digest := sha256.New()
	for _, file := range files {
		content, err := recipes.ReadFile(file)
		if err != nil {
			return nil, err
		}
		digest.Write(content)
		if err := os.WriteFile(filepath.Join(dir, filepath.Base(file)), content, 0o644); err != nil {
			return nil, err
		}
	}
	return digest.Sum(nil), nil
}
