package collect

import (
	"headroom.dev/headroom/koordlet/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/cgroupstat"
	"headroom.dev/headroom/koordlet/internal/hoststat"
	"headroom.dev/headroom/koordlet/internal/inventory"
	"headroom.dev/headroom/koordlet/internal/sample"
)

// detailReading is what is too dear to read of cgroups every second.
type detailReading struct {
	groups map[cgroup.Path]sample.Usage
	// system comes from figures of this one pass, so that a pod that grows or ends does not move it.
	system     *sample.Memory
	numa       map[int]numaMemory
	diskStatus status
}

type numaMemory struct{ node, system *sample.Memory }

type detailReader struct {
	sysRoot string
	cgroups *cgroupstat.Reader
	host    *hoststat.Node
}

func (r *detailReader) read(snapshot *inventory.Snapshot) detailReading {
	defer r.cgroups.Sweep()
	reading := detailReading{groups: make(map[cgroup.Path]sample.Usage, 3*len(snapshot.Pods))}
	disks := cgroupstat.Disks{}
	for _, number := range hoststat.PhysicalDisks(r.sysRoot) {
		disks[number] = true
	}
	disk := func(g *cgroupstat.Group) *sample.DiskIO { return g.Disk(disks) }
	if reading.diskStatus = measured(""); !r.cgroups.CountsDiskIO(disks) {
		reading.diskStatus = missing("Unsupported", "the kernel counts no physical disk's I/O by cgroup; on cgroup v1 it starts once a blkio limit is set on the disk")
		disk = func(*cgroupstat.Group) *sample.DiskIO { return nil }
	}

	before, _, _ := r.host.Memory()
	var accounted sample.Memory
	for _, pod := range snapshot.Pods {
		if pod.Cgroup == "" {
			continue
		}
		g := r.cgroups.Group(pod.Cgroup)
		usage := sample.Usage{Memory: g.Memory(), Pressure: sample.Pressure{Memory: g.MemoryPressure(), IO: g.IOPressure()}, Disk: disk(g)}
		reading.groups[pod.Cgroup] = usage
		addMemory(&accounted, usage.Memory)
	}
	for _, path := range outermostApps(snapshot) {
		addMemory(&accounted, r.cgroups.Group(path).Memory())
	}
	if after, _, _ := r.host.Memory(); before != nil && after != nil {
		// Of the two, the higher lends less.
		reading.system = &sample.Memory{
			WithoutCache: max(before.WithoutCache, after.WithoutCache, accounted.WithoutCache) - accounted.WithoutCache,
			WithCache:    max(before.WithCache, after.WithCache, accounted.WithCache) - accounted.WithCache,
			WorkingSet:   max(before.WorkingSet, after.WorkingSet, accounted.WorkingSet) - accounted.WorkingSet,
		}
		reading.numa = r.numa(snapshot, after, reading.system)
	}

	for _, pod := range snapshot.Pods {
		for _, container := range pod.Containers {
			g := r.cgroups.Group(container.Cgroup)
			reading.groups[container.Cgroup] = sample.Usage{CPU: g.CPU(), Memory: g.Memory(), Pressure: g.Pressure(), Disk: disk(g)}
		}
	}
	for _, path := range parentsAndApps(snapshot) {
		reading.groups[path] = sample.Usage{Disk: disk(r.cgroups.Group(path))}
	}
	return reading
}

// numa shares the system's memory out by what each node holds besides the anonymous memory of pods and host applications.
func (r *detailReader) numa(snapshot *inventory.Snapshot, node, system *sample.Memory) map[int]numaMemory {
	zones := snapshot.Topology.Nodes
	if len(zones) == 1 {
		return map[int]numaMemory{zones[0].ID: {node, system}}
	}
	tenants := map[int]int64{}
	kubepods := snapshot.Layout.Kubepods
	for _, path := range append(outermostApps(snapshot), kubepods) {
		if path == "" || (path != kubepods && kubepods.Contains(path)) {
			continue
		}
		for id, amount := range r.cgroups.Group(path).AnonByNUMANode() {
			tenants[id] += amount
		}
	}
	numa := map[int]numaMemory{}
	rest := func(id int) float64 { return float64(max(numa[id].node.WithoutCache-tenants[id], 1)) }
	var total float64
	for _, zone := range zones {
		if memory := r.host.NUMAMemory(zone.ID); memory != nil {
			numa[zone.ID] = numaMemory{node: memory}
			total += rest(zone.ID)
		}
	}
	for id, zone := range numa {
		part := func(amount int64) int64 { return int64(float64(amount) * rest(id) / total) }
		zone.system = &sample.Memory{WithoutCache: part(system.WithoutCache), WithCache: part(system.WithCache), WorkingSet: part(system.WorkingSet)}
		numa[id] = zone
	}
	return numa
}

func (r *detailReader) close() {
	r.cgroups.Close()
	r.host.Close()
}
