package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Lacks lists what keeps this process from making a sandbox that can run pods.
func Lacks() []string {
	if os.Geteuid() != 0 {
		return []string{`root: run it as root, or with sudo env "PATH=$PATH"`}
	}
	var lacks []string
	if err := onDisposableThread(func() error { return unix.Unshare(namespaces) }); err != nil {
		lacks = append(lacks, fmt.Sprintf("the right to make namespaces (%v): a container must be privileged", err))
	}
	if err := unix.Access(parentDir, unix.W_OK); err != nil {
		lacks = append(lacks, fmt.Sprintf("a writable %s (%v)", parentDir, err))
	}
	if _, err := exec.LookPath("mount"); err != nil {
		lacks = append(lacks, "the program mount, which the kubelet runs for a pod's volumes")
	}
	hierarchies, err := findHierarchies("")
	if err != nil {
		return append(lacks, fmt.Sprintf("cgroups (%v)", err))
	}
	var usable []string
	for _, h := range hierarchies {
		if unix.Access(h.Mount, unix.W_OK) == nil {
			usable = slices.Concat(usable, strings.Split(h.Controllers, ","), words(h.Mount, "cgroup.controllers"))
		}
	}
	missing := slices.DeleteFunc([]string{"cpu", "cpuset", "memory", "pids"}, func(c string) bool { return slices.Contains(usable, c) })
	if len(missing) > 0 {
		lacks = append(lacks, fmt.Sprintf("writable cgroup controllers under %s: %s", cgroupMount, strings.Join(missing, ", ")))
	}
	return lacks
}
