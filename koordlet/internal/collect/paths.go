package collect

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
)

// qosAndHostAppCgroups lists kubepods, its QoS class cgroups, and the cgroups of host applications (processes outside
// Kubernetes that the NodeSLO lists), each once.
func qosAndHostAppCgroups(snapshot *inventory.Snapshot) []cgroup.Path {
	layout := snapshot.CgroupLayout
	paths := []cgroup.Path{layout.Kubepods, layout.Class(corev1.PodQOSBurstable), layout.Class(corev1.PodQOSBestEffort)}
	for _, app := range snapshot.HostApps {
		paths = append(paths, app.Cgroup)
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(p cgroup.Path) bool { return p == "" })
}

// outermostHostApps leaves out an application that lies inside another, so that no usage is subtracted from the node's
// twice.
func outermostHostApps(snapshot *inventory.Snapshot) (paths []cgroup.Path) {
	for _, app := range snapshot.HostApps {
		if app.Cgroup == "" || slices.ContainsFunc(paths, func(p cgroup.Path) bool { return p.Contains(app.Cgroup) }) {
			continue
		}
		paths = append(slices.DeleteFunc(paths, app.Cgroup.Contains), app.Cgroup)
	}
	return paths
}

// kubepodsAndHostAppCgroups is kubepods, and the host applications outside it.
func kubepodsAndHostAppCgroups(snapshot *inventory.Snapshot) []cgroup.Path {
	paths, kubepods := outermostHostApps(snapshot), snapshot.CgroupLayout.Kubepods
	if kubepods == "" {
		return paths
	}
	return append(slices.DeleteFunc(paths, kubepods.Contains), kubepods)
}
