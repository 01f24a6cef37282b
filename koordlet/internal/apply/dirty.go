package apply

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/koordlet/internal/apply/writer"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
)

// dirtyCgroups returns the cgroups that systemd may have reset, which cannot wait for the next resync.
//
// systemd rewrites all of a unit's cgroup values whenever it touches the unit. It touches a host application's at each
// restart. Under the systemd cgroup driver it also touches a QoS class's as pods come and go and at the kubelet's
// periodic update, and a pod's as it starts or is resized.
func dirtyCgroups(before, now *inventory.Snapshot) writer.Dirty {
	found := writer.Dirty{}
	for _, app := range now.HostApps {
		if app.Spec.SystemdUnit != "" && app.Cgroup != "" {
			found[app.Cgroup] = true
		}
	}
	if !now.Layout.Systemd() {
		return found
	}
	for _, class := range []corev1.PodQOSClass{corev1.PodQOSGuaranteed, corev1.PodQOSBurstable, corev1.PodQOSBestEffort} {
		found[now.Layout.Class(class)] = true
	}
	if before == nil || before == now {
		return found
	}
	for _, pod := range now.Pods {
		old := before.Pod(pod.Info.UID)
		if old == nil || pod.Cgroup == "" || (!old.Info.Resizing && slices.Equal(old.LeafCgroups(), pod.LeafCgroups())) {
			continue
		}
		for _, p := range append(pod.LeafCgroups(), pod.Cgroup) {
			found[p] = true
		}
	}
	return found
}
