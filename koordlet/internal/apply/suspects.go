package apply

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/koordlet/internal/apply/writer"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
)

// suspects returns the cgroups whose values cannot wait for the next reading of all.
//
// systemd writes every one of a unit's values anew whenever it touches the unit: an application's as that restarts and,
// under its cgroup driver, a class's as pods come and go and at the kubelet's periodic update, and a pod's as it starts or is resized.
func suspects(before, now *inventory.Snapshot) writer.Suspects {
	found := writer.Suspects{}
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
		old := before.Pod(pod.Facts.UID)
		if old == nil || pod.Cgroup == "" || (!old.Facts.Resizing && slices.Equal(old.Leaves(), pod.Leaves())) {
			continue
		}
		for _, p := range append(pod.Leaves(), pod.Cgroup) {
			found[p] = true
		}
	}
	return found
}
