package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Hides reports whether a path of the machine cannot be seen inside a sandbox.
func Hides(path string) bool {
	for _, private := range []string{"/run/", "/var/run/", "/var/lib/", "/var/log/"} {
		if strings.HasPrefix(path, private) {
			return true
		}
	}
	return false
}

// mounter stops at the first failure, since a later step could then land on the machine's own files.
type mounter struct{ err error }

func (m *mounter) do(step func() error) {
	if m.err == nil {
		m.err = step()
	}
}

func (m *mounter) mkdir(dir string) { m.do(func() error { return os.MkdirAll(dir, 0o755) }) }

func (m *mounter) mount(source, target, kind string, flags uintptr, options string) {
	m.do(func() error {
		if err := unix.Mount(source, target, kind, flags, options); err != nil {
			return fmt.Errorf("mount %s on %s: %w", source, target, err)
		}
		return nil
	})
}

func mountAll(dir string, hierarchies []hierarchy, shared Setting) error {
	var m mounter
	m.mount("none", "/", "", unix.MS_REC|unix.MS_PRIVATE, "")
	m.mount("proc", "/proc", "proc", 0, "")
	m.do(func() error { return unix.Unmount("/sys", unix.MNT_DETACH) })
	m.do(unmountCgroups)
	m.mount("sysfs", "/sys", "sysfs", 0, "")
	m.cgroups(hierarchies)
	m.mount("tmpfs", "/run", "tmpfs", 0, "mode=755")
	m.state(dir)
	m.etc()
	m.sysctls()
	m.sisUtil(shared)
	m.mount("none", "/", "", unix.MS_REC|unix.MS_SHARED, "")
	return m.err
}

// unmountCgroups takes away mounts elsewhere than /sys, as a chroot's. The kubelet goes by the first mount
// of each controller that it finds, and through these would make its cgroups at the machine's own root.
func unmountCgroups() error {
	mounts, err := procfs.GetMounts()
	for _, mount := range slices.Backward(mounts) {
		if mount.FSType != "cgroup" && mount.FSType != "cgroup2" {
			continue
		}
		// One that another mount covers cannot be reached, by us or by the kubelet.
		if failure := unix.Unmount(mount.MountPoint, unix.MNT_DETACH); failure != nil && !errors.Is(failure, unix.ENOENT) && !errors.Is(failure, unix.EINVAL) {
			err = errors.Join(err, fmt.Errorf("unmount %s: %w", mount.MountPoint, failure))
		}
	}
	return err
}

func (m *mounter) cgroups(hierarchies []hierarchy) {
	if hierarchies[0].Mount != cgroupMount {
		m.mount("tmpfs", cgroupMount, "tmpfs", 0, "mode=755")
	}
	for _, h := range hierarchies {
		m.mkdir(h.Mount)
		switch {
		case h.Controllers == "":
			m.mount("cgroup2", h.Mount, "cgroup2", 0, "")
		case strings.HasPrefix(h.Controllers, "name="):
			m.mount("cgroup", h.Mount, "cgroup", 0, "none,"+h.Controllers)
		default:
			m.mount("cgroup", h.Mount, "cgroup", 0, h.Controllers)
			// Controllers that share a tree are also found under their own names.
			for controller := range strings.SplitSeq(h.Controllers, ",") {
				if alias := filepath.Join(cgroupMount, controller); alias != h.Mount {
					m.do(func() error { return os.Symlink(filepath.Base(h.Mount), alias) })
				}
			}
		}
	}
}

func (m *mounter) state(dir string) {
	for _, name := range []string{"lib", "log"} {
		m.mkdir(filepath.Join(dir, name))
		m.mount(filepath.Join(dir, name), "/var/"+name, "", unix.MS_BIND, "")
	}
	// Inside a container the disk is an overlay, on which containerd cannot stack its own.
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) == nil && stat.Type == unix.OVERLAYFS_SUPER_MAGIC {
		m.mount("tmpfs", "/var/lib", "tmpfs", 0, "mode=755")
	}
}

func (m *mounter) etc() {
	m.mkdir("/run/etc/upper")
	m.mkdir("/run/etc/work")
	m.mount("overlay", "/etc", "overlay", 0, "lowerdir=/etc,upperdir=/run/etc/upper,workdir=/run/etc/work")
	// If the machine is itself a node, its configuration must not reach ours. The overlay keeps
	// these removals inside.
	for _, name := range []string{"kubernetes", "containerd", "cni", "nri", "cdi", "runtime", "crictl.yaml", "resolv.conf", "hosts"} {
		m.do(func() error { return os.RemoveAll(filepath.Join("/etc", name)) })
	}
	m.do(func() error {
		return errors.Join(os.WriteFile("/etc/resolv.conf", nil, 0o644), os.WriteFile("/etc/hosts", []byte("127.0.0.1 localhost\n"), 0o644))
	})
}

// sysctls covers the machine-wide settings that the kubelet changes with files that already hold its values.
func (m *mounter) sysctls() {
	m.mkdir("/run/sysctl")
	for name, value := range map[string]string{
		"vm/overcommit_memory": "1", "vm/panic_on_oom": "0", "kernel/panic": "10", "kernel/panic_on_oops": "1",
		"kernel/keys/root_maxkeys": "1000000", "kernel/keys/root_maxbytes": "25000000",
	} {
		m.cover(filepath.Join("/proc/sys", name), value)
	}
}

// cover puts a plain file over a sysctl, if the kernel has it.
func (m *mounter) cover(sysctl, value string) {
	if _, err := os.Stat(sysctl); err != nil {
		return
	}
	private := filepath.Join("/run/sysctl", filepath.Base(sysctl))
	m.do(func() error { return os.WriteFile(private, []byte(value+"\n"), 0o644) })
	m.mount(private, sysctl, "", unix.MS_BIND, "")
}
