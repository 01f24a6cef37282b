package lab

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"headroom.dev/headroom/e2e/internal/sandbox"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/programs"
)

// helper is the program that keeps a lab's namespaces.
const helper = "lab"

// supplies are what a lab needs from outside.
type supplies struct {
	// paths maps a program's name on the lab's PATH to the file.
	paths   map[string]string
	toolbox programs.Toolbox
	// seccomp is whether runc has it.
	seccomp bool
}

// Prepare does ahead of time the slow part of a machine's first Up, which is to install the programs.
func Prepare(ctx context.Context) error {
	_, err := gather(ctx, Options{Prebuilt: true, Without: []Component{KoordScheduler}})
	return err
}

func gather(ctx context.Context, options Options) (supplies, error) {
	if lacks := sandbox.Lacks(); len(lacks) > 0 {
		return supplies{}, fmt.Errorf("%w; it lacks %s", ErrUnavailable, strings.Join(lacks, "; and "))
	}
	paths, err := ownPrograms(ctx, options)
	if err != nil {
		return supplies{}, err
	}
	for _, program := range []programs.Program{
		programs.Etcd, programs.APIServer, programs.ControllerManager, programs.Scheduler, programs.Kubelet, programs.Kubectl,
		programs.Containerd, programs.ContainerdShim, programs.Ctr, programs.Runc, programs.Crictl,
		programs.CNIBridge, programs.CNIHostLocal, programs.CNILoopback,
	} {
		if paths[string(program)], err = programs.Path(ctx, program); err != nil {
			return supplies{}, fmt.Errorf("%w; it lacks %s: %w", ErrUnavailable, program, err)
		}
	}
	toolbox, err := programs.FindToolbox(ctx)
	if err != nil {
		return supplies{}, fmt.Errorf("%w; it lacks a static busybox: %w", ErrUnavailable, err)
	}
	for _, path := range paths {
		if sandbox.Hides(path) {
			return supplies{}, fmt.Errorf("%w: it hides /run, /var/lib and /var/log, where %s is; move the source tree or set XDG_CACHE_HOME", ErrUnavailable, path)
		}
	}
	paths[realRunc], paths[editingRunc] = paths[runc], paths[helper]
	delete(paths, runc)
	return supplies{paths: paths, toolbox: toolbox, seccomp: hasSeccomp(ctx, paths[realRunc])}, nil
}

func ownPrograms(ctx context.Context, options Options) (map[string]string, error) {
	prebuilt := options.Prebuilt || options.From != ""
	root, rootErr := testenv.SourceRoot()
	dir := cmp.Or(options.From, filepath.Join(root, "bin"))
	if options.Prebuilt {
		self, err := os.Executable()
		if err != nil {
			return nil, err
		}
		dir = filepath.Dir(self)
	}
	paths := map[string]string{}
	var stale []string
	names := []string{helper, "koordctl", string(Proxy), string(Koordlet), string(Manager), string(Descheduler)}
	// Its first build takes minutes, which a lab without it is spared.
	if options.runs(KoordScheduler) {
		names = append(names, string(KoordScheduler))
	}
	for _, name := range names {
		paths[name] = filepath.Join(dir, name)
		_, missing := os.Stat(paths[name])
		// Another release's helper may not hide all that this tree's koordlet changes.
		if missing != nil || !prebuilt || (name == helper && options.From != "") {
			paths[name], stale = filepath.Join(root, "bin", name), append(stale, "bin/"+name)
		}
	}
	if len(stale) == 0 {
		return paths, nil
	}
	if rootErr != nil {
		return nil, fmt.Errorf("build %v: %w", stale, rootErr)
	}
	if said, err := exec.CommandContext(ctx, "make", append([]string{"-s", "-C", root}, stale...)...).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("make %v: %w\n%s", stale, err, said)
	}
	return paths, nil
}

// Upgrade puts this tree's programs in place of those of Options.From. Those that run are not restarted.
func (l *Lab) Upgrade(ctx context.Context) error {
	paths, err := ownPrograms(ctx, Options{})
	for name, path := range paths {
		link := filepath.Join(l.binDir(), name)
		err = errors.Join(err, os.RemoveAll(link), os.Symlink(path, link))
	}
	return err
}

func (s supplies) link(dir string) error {
	err := os.Mkdir(dir, 0o755)
	for name, path := range s.paths {
		err = errors.Join(err, os.Symlink(path, filepath.Join(dir, name)))
	}
	if !s.seccomp {
		return errors.Join(err, os.Symlink(s.paths[helper], filepath.Join(dir, runc)))
	}
	// No process may be forked while the script is open for writing, or running it could fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return errors.Join(err, os.WriteFile(filepath.Join(dir, runc), []byte(runcScript), 0o755))
}

func hasSeccomp(ctx context.Context, runcPath string) bool {
	var features struct {
		Linux struct{ Seccomp struct{ Enabled bool } }
	}
	said, err := exec.CommandContext(ctx, runcPath, "features").Output()
	return err == nil && json.Unmarshal(said, &features) == nil && features.Linux.Seccomp.Enabled
}
