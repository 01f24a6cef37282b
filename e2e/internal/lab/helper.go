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

// A runc built with only a C compiler has no libseccomp, and refuses the profile that the kubelet
// asks for on every sandbox. The lab then stands in for runc, drops the profile and calls the real one.
const (
	runc      = "runc"
	plainRunc = "runc-without-seccomp"
)

// RunHelper is the first call of bin/lab. If a lab started this process as one of its own parts, it
// plays that part and never returns.
func RunHelper() {
	sandbox.RunHelper()
	if filepath.Base(os.Args[0]) == runc {
		fmt.Fprintln(os.Stderr, execPlainRunc())
		os.Exit(1)
	}
}

func execPlainRunc() error {
	if i := slices.Index(os.Args, "--bundle"); i >= 0 && i+1 < len(os.Args) {
		if err := dropSeccomp(filepath.Join(os.Args[i+1], "config.json")); err != nil {
			return err
		}
	}
	path, err := exec.LookPath(plainRunc)
	if err != nil {
		return err
	}
	return syscall.Exec(path, os.Args, os.Environ())
}

func dropSeccomp(configFile string) error {
	encoded, err := os.ReadFile(configFile)
	if err != nil {
		return err
	}
	var spec specs.Spec
	if err := json.Unmarshal(encoded, &spec); err != nil || spec.Linux == nil {
		return err
	}
	spec.Linux.Seccomp = nil
	if encoded, err = json.Marshal(spec); err != nil {
		return err
	}
	return os.WriteFile(configFile, encoded, 0o600)
}
