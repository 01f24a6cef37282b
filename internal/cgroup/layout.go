package cgroup

import (
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// kubepodsDepth allows for a kubelet with a cgroupRoot of up to two levels.
	kubepodsDepth = 3
	unitDepth     = 4
)

// Layout is where the kubelet keeps pods. The zero Layout means that it has made no cgroups yet.
//
//	cgroupfs: /kubepods/besteffort/podUID/ID
//	systemd:  /kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-podUID.slice/cri-containerd-ID.scope
type Layout struct {
	Kubepods Path
}

// Systemd reports whether the kubelet uses the systemd cgroup driver.
func (l Layout) Systemd() bool { return strings.HasSuffix(string(l.Kubepods), ".slice") }

// Class returns the parent of a Kubernetes class's pods. For Guaranteed it is Kubepods itself.
func (l Layout) Class(class corev1.PodQOSClass) Path {
	if l.Kubepods == "" || class == corev1.PodQOSGuaranteed {
		return l.Kubepods
	}
	name := strings.ToLower(string(class))
	if l.Systemd() {
		name = strings.TrimSuffix(l.Kubepods.Name(), ".slice") + "-" + name + ".slice"
	}
	return l.Kubepods.Child(name)
}

// FindLayout looks for the kubepods cgroup nearest the root. A kubelet that changed
// its driver leaves the old tree until the next boot, so the one with more pods wins.
func (m Mount) FindLayout() Layout {
	var best Layout
	found := search(m.Dir(CPU, Root), kubepodsDepth, func(p Path) (match, descend bool) {
		name := p.Name()
		return name == "kubepods" || name == "kubepods.slice" || strings.HasSuffix(name, "-kubepods.slice"), true
	})
	for _, p := range found {
		if layout := (Layout{p}); best.Kubepods == "" || len(m.Pods(layout)) > len(m.Pods(best)) {
			best = layout
		}
	}
	return best
}

// FindUnit returns the cgroup of a running systemd unit, such as "nginx.service".
func (m Mount) FindUnit(unit string) (Path, bool) {
	tree := m.root
	if m.version == V1 {
		// systemd keeps every unit in its own hierarchy, and only some in the others.
		tree = filepath.Join(m.root, "systemd")
	}
	found := search(tree, unitDepth, func(p Path) (match, descend bool) {
		// Anything below a service, a scope or kubepods was named by its own processes, not by systemd.
		name := p.Name()
		return name == unit, strings.HasSuffix(name, ".slice") && !strings.HasSuffix(name, "kubepods.slice")
	})
	if len(found) == 0 {
		return "", false
	}
	return found[0], true
}

// search returns the matches on the shallowest level that has any.
func search(tree string, depth int, visit func(Path) (match, descend bool)) []Path {
	level := []Path{Root}
	for range depth {
		var found, next []Path
		for _, parent := range level {
			for _, child := range children(filepath.Join(tree, string(parent)), parent) {
				if match, descend := visit(child); match {
					found = append(found, child)
				} else if descend {
					next = append(next, child)
				}
			}
		}
		if len(found) > 0 {
			return found
		}
		level = next
	}
	return nil
}

// Pods returns the cgroup of every pod that has one.
func (m Mount) Pods(l Layout) map[types.UID]Path {
	pods := map[types.UID]Path{}
	if l.Kubepods == "" {
		return pods
	}
	for _, class := range []corev1.PodQOSClass{corev1.PodQOSGuaranteed, corev1.PodQOSBurstable, corev1.PodQOSBestEffort} {
		for _, child := range m.Children(l.Class(class)) {
			if uid, ok := podUID(child.Name()); ok {
				pods[uid] = child
			}
		}
	}
	return pods
}

// findPod returns one pod's cgroup, or "", without listing the others.
func (m Mount) findPod(l Layout, uid types.UID) Path {
	if l.Kubepods == "" || strings.Contains(string(uid), "/") {
		return ""
	}
	for _, class := range []corev1.PodQOSClass{corev1.PodQOSBestEffort, corev1.PodQOSBurstable, corev1.PodQOSGuaranteed} {
		parent, name := l.Class(class), "pod"+string(uid)
		if l.Systemd() {
			name = strings.TrimSuffix(parent.Name(), ".slice") + "-" + strings.ReplaceAll(name, "-", "_") + ".slice"
		}
		if _, err := os.Stat(m.Dir(CPU, parent.Child(name))); err == nil {
			return parent.Child(name)
		}
	}
	return ""
}

func podUID(name string) (types.UID, bool) {
	if slice, ok := strings.CutSuffix(name, ".slice"); ok {
		name = strings.ReplaceAll(slice[strings.LastIndex(slice, "-")+1:], "_", "-")
	}
	uid, ok := strings.CutPrefix(name, "pod")
	return types.UID(uid), ok && uid != ""
}

// ContainerID returns the runtime's ID in the name of a container's cgroup,
// or "" for the cgroup of CRI-O's monitor process.
func ContainerID(p Path) string {
	name := strings.TrimSuffix(p.Name(), ".scope")
	if strings.HasPrefix(name, "crio-conmon-") {
		return ""
	}
	return name[strings.LastIndex(name, "-")+1:]
}

// KubeletOwns reports whether p contains pods or lies inside one.
func (l Layout) KubeletOwns(p Path) bool {
	if l.Kubepods == "" {
		return false
	}
	if p.Contains(l.Class(corev1.PodQOSBurstable)) || p.Contains(l.Class(corev1.PodQOSBestEffort)) {
		return true
	}
	for ; p != l.Kubepods && l.Kubepods.Contains(p); p = p.Parent() {
		if IsPod(p) {
			return true
		}
	}
	return false
}

// IsPod reports whether p is named as a pod's cgroup is.
func IsPod(p Path) bool {
	_, ok := podUID(p.Name())
	return ok
}
