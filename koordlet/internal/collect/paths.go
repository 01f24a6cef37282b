package collect

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
)

// parentsAndApps lists the cgroups above pods, and those of host applications, each once.
func parentsAndApps(snapshot *inventory.Snapshot) []cgroup.Path {
	layout := snapshot.Layout
	paths := []cgroup.Path{layout.Kubepods, layout.Class(corev1.PodQOSBurstable), layout.Class(corev1.PodQOSBestEffort)}
	for _, app := range snapshot.HostApps {
		paths = append(paths, app.Cgroup)
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(p cgroup.Path) bool { return p == "" })
}

// outermostApps leaves out an application that lies inside another, so that nothing is taken from the system twice.
func outermostApps(snapshot *inventory.Snapshot) (paths []cgroup.Path) {
	for _, app := range snapshot.HostApps {
		if app.Cgroup == "" || slices.ContainsFunc(paths, func(p cgroup.Path) bool { return p.Contains(app.Cgroup) }) {
			continue
		}
		paths = append(slices.DeleteFunc(paths, app.Cgroup.Contains), app.Cgroup)
	}
	return paths
}

// workloadRoots is kubepods, and the host applications outside it.
func workloadRoots(snapshot *inventory.Snapshot) []cgroup.Path {
	paths, kubepods := outermostApps(snapshot), snapshot.Layout.Kubepods
	if kubepods == "" {
		return paths
	}
	return append(slices.DeleteFunc(paths, kubepods.Contains), kubepods)
}
