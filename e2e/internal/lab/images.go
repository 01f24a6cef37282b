package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"

	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"headroom.dev/headroom/internal/ociimage"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/programs"
)

// ImportImage loads an image archive into the lab's containerd.
func (l *Lab) ImportImage(ctx context.Context, archive string) error {
	_, err := l.Exec(ctx, "ctr", "--namespace=k8s.io", "images", "import", archive)
	return err
}

// GoImage builds a main package, such as "./e2e/internal/spin" from the top of the source tree, and
// loads an image like Image that also has it at /bin/spin, as its default command.
func (l *Lab) GoImage(ctx context.Context, pkg string) (image string, err error) {
	program, err := l.Build(ctx, pkg)
	if err != nil {
		return "", err
	}
	toolbox, err := programs.FindToolbox(ctx)
	if err != nil {
		return "", err
	}
	name := filepath.Base(program)
	image = "localhost/" + name + ":lab"
	return image, l.loadImage(ctx, image, append(toolbox.Files, ociimage.File{Path: "/bin/" + name, Source: program}), name)
}

// Build builds a main package statically, puts it on the lab's PATH and returns its path.
func (l *Lab) Build(ctx context.Context, pkg string) (string, error) {
	root, err := testenv.SourceRoot()
	if err != nil {
		return "", err
	}
	program := filepath.Join(l.binDir(), path.Base(pkg))
	if _, err := os.Readlink(program); err == nil {
		return "", fmt.Errorf("the lab already has a program named %s", path.Base(pkg))
	}
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", program, pkg)
	build.Dir, build.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	if said, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", pkg, err, said)
	}
	return program, nil
}

func (l *Lab) loadImage(ctx context.Context, name string, files []ociimage.File, command ...string) error {
	archive, err := os.CreateTemp(l.Dir(), "image")
	if err != nil {
		return err
	}
	defer os.Remove(archive.Name())
	err = ociimage.Write(archive, ociimage.Image{
		Name:   name,
		Config: oci.ImageConfig{Env: []string{"PATH=/bin"}, Cmd: command},
		Files:  map[string][]ociimage.File{runtime.GOARCH: append(files, ociimage.File{Path: "/tmp"})},
	})
	if err := errors.Join(err, archive.Close()); err != nil {
		return err
	}
	return l.ImportImage(ctx, archive.Name())
}
