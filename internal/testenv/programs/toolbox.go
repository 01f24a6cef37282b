package programs

import (
	"context"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"headroom.dev/headroom/internal/ociimage"
)

// Toolbox is a static shell and the usual commands, to fill a container image.
type Toolbox struct {
	Files []ociimage.File
	// Idle is a command that does nothing until it is told to stop.
	Idle []string
}

// FindToolbox returns the machine's busybox if that is static, else Debian's. Busybox has no Go
// module, so the last resort is u-root's commands, of which there are fewer.
func FindToolbox(ctx context.Context) (Toolbox, error) {
	if path, _ := exec.LookPath("busybox"); mayUse("busybox") && isStatic(path) {
		return busybox(ctx, path)
	}
	if mayUse("apt-get") {
		path, err := fromDebian(ctx, "busybox-static", "busybox")
		if err == nil {
			return busybox(ctx, path)
		}
		fmt.Fprintf(os.Stderr, "Debian did not supply busybox, so u-root's commands will stand in: %v\n", err)
	}
	return uroot(ctx)
}

func isStatic(path string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return !slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}

func busybox(ctx context.Context, path string) (Toolbox, error) {
	applets, err := output(exec.CommandContext(ctx, path, "--list"))
	if err != nil {
		return Toolbox{}, err
	}
	files := []ociimage.File{{Path: "/bin/busybox", Source: path}}
	for applet := range strings.FieldsSeq(string(applets)) {
		if applet != "busybox" {
			files = append(files, ociimage.File{Path: "/bin/" + applet, Link: "busybox"})
		}
	}
	return Toolbox{Files: files, Idle: []string{"sh", "-c", "trap exit TERM; sleep 2000000000 & wait"}}, nil
}

func uroot(ctx context.Context) (Toolbox, error) {
	module := goProgram{module: "github.com/u-root/u-root", version: "v0.15.0"}
	commands := strings.Fields("gosh cat date dd echo false grep head hostname id kill ls mkdir printenv ps rm seq sleep tail touch true wc yes")
	var pkgs []string
	for _, command := range commands {
		pkgs = append(pkgs, "cmds/core/"+command)
	}
	dir, err := cached(ctx, module.cacheName("u-root"), func(dir string) error {
		fmt.Fprintf(os.Stderr, "building a shell and commands from %s %s (once)\n", module.module, module.version)
		return module.build(ctx, dir, "bin/", pkgs...)
	})
	files := []ociimage.File{{Path: "/bin/sh", Link: "gosh"}}
	for _, command := range commands {
		files = append(files, ociimage.File{Path: "/bin/" + command, Source: filepath.Join(dir, "bin", command)})
	}
	return Toolbox{Files: files, Idle: []string{"sleep", "2000000000"}}, err
}
