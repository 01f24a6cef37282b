package apply

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/koordlet/internal/apply/writer"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
)

// dirtyCgroups returns the cgroups that systemd may have reset, which cannot wait for the next resync.
//
// systemd rewrites all of a unit's cgroup values whenever it touches the unit. It touches the unit of a host
// application (a process outside Kubernetes) at each restart. Under the systemd cgroup driver it also touches a QoS
// class's slice as pods come and go and at the kubelet's periodic update, and a pod's slice as the pod starts or is
// resized.
func dirtyCgroups(previous, current *inventory.Snapshot) writer.Dirty {
	dirty := writer.Dirty{}
	for _, app := range current.HostApps {
		if app.Spec.SystemdUnit != "" && app.Cgroup != "" {
			dirty[app.Cgroup] = true
		}
	}
	if !current.CgroupLayout.Systemd() {
		return dirty
	}
	for _, class := range []corev1.PodQOSClass{corev1.PodQOSGuaranteed, corev1.PodQOSBurstable, corev1.PodQOSBestEffort} {
		dirty[current.CgroupLayout.Class(class)] = true
	}
	if previous == nil || previous == current {
		return dirty
	}
	for _, pod := range current.Pods {
		old := previous.Pod(pod.Info.UID)
		if old == nil || pod.Cgroup == "" || (!old.Info.Resizing && slices.Equal(old.LeafCgroups(), pod.LeafCgroups())) {
			continue
		}
		for _, p := range append(pod.LeafCgroups(), pod.Cgroup) {
			dirty[p] = true
		}
	}
	return dirty
}
