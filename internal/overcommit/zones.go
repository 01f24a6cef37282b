package overcommit

import (
	"slices"
	"strconv"
	"strings"
	"time"

	topology "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
)

// ZonesOf returns the zones of a topology that list cpu or memory.
func ZonesOf(listed topology.ZoneList) (zones []Zone) {
	for i := range listed {
		if zone, ok := zoneOf(listed, i); ok {
			zones = append(zones, zone)
		}
	}
	return zones
}

func zoneOf(listed topology.ZoneList, i int) (Zone, bool) {
	// NUMA numbers can have gaps, so the name is a better guide than the position.
	id, err := strconv.Atoi(strings.TrimPrefix(listed[i].Name, "node-"))
	if err != nil || id < 0 {
		id = i
	}
	allocatable := extension.Native(allocatableOf(listed[i]))
	return Zone{id, allocatable}, allocatable != amount{}
}

func allocatableOf(zone topology.Zone) corev1.ResourceList {
	list := corev1.ResourceList{}
	for _, r := range zone.Resources {
		list[corev1.ResourceName(r.Name)] = r.Allocatable
	}
	return list
}

// PublishZones returns the zones as they should be after a decision on ZonesOf(listed), or nil if
// no write is due. written is when they were last written.
func PublishZones(in Input, d Decision, listed topology.ZoneList, written time.Time) topology.ZoneList {
	zones, write := listed.DeepCopy(), false
	var old []amount
	for i := range zones {
		zone := &zones[i]
		if _, ok := zoneOf(listed, i); !ok {
			continue
		}
		lent := batchPool.set(corev1.ResourceList{}, d.ZoneBatch[len(old)])
		old = append(old, batchPool.get(allocatableOf(*zone)))
		zone.Resources = slices.DeleteFunc(zone.Resources, func(r topology.ResourceInfo) bool {
			_, ours := lent[corev1.ResourceName(r.Name)]
			return ours
		})
		if d.State != extension.LendingDisabled {
			for _, name := range []corev1.ResourceName{batchPool.cpu, batchPool.memory} {
				q := lent[name]
				zone.Resources = append(zone.Resources,
					topology.ResourceInfo{Name: string(name), Capacity: q, Allocatable: q, Available: q})
			}
		}
		write = write || len(zone.Resources) != len(listed[i].Resources)
	}
	if !write {
		write, _ = worthWriting(in, written, old, d.ZoneBatch)
	}
	if !write {
		return nil
	}
	return zones
}
