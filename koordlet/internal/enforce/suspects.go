package enforce

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/inventory"
)

// suspects returns the cgroups whose values cannot wait for the next reading of all.
//
// Under its cgroup driver, systemd writes every one of a slice's values anew whenever it touches the slice:
// a class's as pods come and go and at the kubelet's periodic update, and a pod's as its sandbox starts.
func suspects(before, now *inventory.Snapshot) map[cgroup.Path]bool {
	found := map[cgroup.Path]bool{}
	if now.Layout.Kubepods == "" {
		return found
	}
	for _, class := range []corev1.PodQOSClass{corev1.PodQOSGuaranteed, corev1.PodQOSBurstable, corev1.PodQOSBestEffort} {
		found[now.Layout.Class(class)] = true
	}
	if before == nil || before == now {
		return found
	}
	for _, pod := range now.Pods {
		if old := before.Pod(pod.Facts.UID); old != nil && pod.Cgroup != "" && !slices.Equal(old.Leaves(), pod.Leaves()) {
			found[pod.Cgroup] = true
		}
	}
	return found
}
