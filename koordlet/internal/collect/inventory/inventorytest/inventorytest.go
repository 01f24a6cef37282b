// Package inventorytest makes snapshots for tests.
package inventorytest

import (
	corev1 "k8s.io/api/core/v1"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
)

// Snapshot joins objects to the cgroups under mount. node and spec may be nil.
func Snapshot(
	mount cgroup.Mount, machine inventory.Machine, node *corev1.Node, spec *slo.NodeSLOSpec, pods []*corev1.Pod,
) *inventory.Snapshot {
	objects := inventory.Objects{Node: node, Pods: pods}
	if spec != nil {
		objects.SLO = &slo.NodeSLO{Spec: *spec}
	}
	return inventory.NewSnapshot(inventory.ListCgroups(mount), machine, objects, nil)
}
