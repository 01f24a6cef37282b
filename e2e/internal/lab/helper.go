package lab

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/opencontainers/runtime-spec/specs-go"

	"headroom.dev/headroom/e2e/internal/sandbox"
)

// The lab stands in for runc where a container's spec needs an edit, and then calls the real one:
//   - A privileged container mounts a /proc of its own, in which the lab's cover over SIS_UTIL is missing.
//   - A runc built with only a C compiler has no libseccomp, and refuses the profile that the kubelet
//     asks for on every sandbox.
const (
	runc        = "runc"
	realRunc    = "runc-real"
	editingRunc = "runc-editing"
)

// runcScript spares the helper's slow start to containers whose /proc/sys is read-only already.
const runcScript = `#!/bin/sh
for argument; do
	if [ "$previous" = --bundle ] && ! grep -q '"/proc/sys"' "$argument/config.json"; then
		exec ` + editingRunc + ` "$@"
	fi
	previous=$argument
done
exec ` + realRunc + ` "$@"
`

// RunHelper is the first call of bin/lab. If a lab started this process as one of its own parts, it
// plays that part and never returns.
func RunHelper() {
	sandbox.RunHelper()
	if name := filepath.Base(os.Args[0]); name == runc || name == editingRunc {
		fmt.Fprintln(os.Stderr, execRealRunc())
		os.Exit(1)
	}
}

func execRealRunc() error {
	if i := slices.Index(os.Args, "--bundle"); i >= 0 && i+1 < len(os.Args) {
		if err := editSpec(filepath.Join(os.Args[i+1], "config.json")); err != nil {
			return err
		}
	}
	path, err := exec.LookPath(realRunc)
	if err != nil {
		return err
	}
	return syscall.Exec(path, os.Args, os.Environ())
}

func editSpec(configFile string) error {
	encoded, err := os.ReadFile(configFile)
	if err != nil {
		return err
	}
	var spec specs.Spec
	if err := json.Unmarshal(encoded, &spec); err != nil || spec.Linux == nil {
		return err
	}
	spec.Linux.Seccomp = nil
	spec.Linux.ReadonlyPaths = append(spec.Linux.ReadonlyPaths, sandbox.SISUtilSysctl)
	if encoded, err = json.Marshal(spec); err != nil {
		return err
	}
	return os.WriteFile(configFile, encoded, 0o600)
}
