package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/types"
)

// EnsureContainer returns the v1 cgroup of a container that is about to start. If the runtime has not made it yet,
// this makes it where containerd will look, and runc keeps what it finds there. It returns "" if the pod has no
// cgroup, and for one that systemd will make, since systemd would reset its values.
func (m Mount) EnsureContainer(l Layout, pod types.UID, id string) (Path, error) {
	if id == "" || id != filepath.Base(id) || !filepath.IsLocal(id) {
		return "", fmt.Errorf("%q is not a container's ID", id)
	}
	parent := m.findPod(l, pod)
	if parent == "" {
		return "", nil
	}
	for _, child := range m.Children(parent) {
		if ContainerID(child) == id {
			return child, nil
		}
	}
	if l.Systemd() {
		return "", nil
	}
	path := parent.Child(id)
	// The cpu hierarchy is the one that is listed, so it comes last.
	for _, controller := range []Controller{Memory, CPU} {
		if err := os.Mkdir(m.Dir(controller, path), 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return "", err
		}
	}
	return path, nil
}
