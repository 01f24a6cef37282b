package collect

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/internal/topology"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

// readings is the latest reading of each source: a group of kernel files that is read on one schedule. A stale reading
// is the zero value.
type readings struct {
	host        hostReading
	cpu         cpuReading
	sameTick    bool // host and cpu were read together, so one can be subtracted from the other
	shared      sample.Shared
	podStats    podStatsReading
	disks       diskReading
	nodeNetwork nodeNetworkReading
	podNetwork  podNetworkReading
	cpi         cpiReading // cycles per instruction
	devices     deviceReading
	cold        coldReading // memory that has long gone untouched
	readAt      slowReadTimes
}

// assemble joins the readings into a sample.
func assemble(now time.Time, snapshot *inventory.Snapshot, r *readings, pods []sample.Pod) *sample.Sample {
	layout := snapshot.CgroupLayout
	s := &sample.Sample{
		At: now, CPUs: r.host.cpus.Online, MemoryBytes: r.host.memoryTotal,
		Node:       r.node(),
		System:     r.system(),
		AllPods:    r.group(layout.Kubepods),
		Burstable:  r.group(layout.Class(corev1.PodQOSBurstable)),
		BestEffort: r.group(layout.Class(corev1.PodQOSBestEffort)),
		Pods:       withIOPressure(pods, snapshot, r.shared),
		Shared:     r.shared,
		Disks:      r.disks.disks, Links: r.nodeNetwork.links, GPUs: r.devices.gpus, Devices: r.devices.devices,
		Conditions: r.conditions(),
	}
	s.Classes = classes(s.Pods)
	for _, class := range s.Classes {
		s.Node.CPI = addCPI(s.Node.CPI, class.CPI)
	}
	for _, app := range snapshot.HostApps {
		s.HostApps = append(s.HostApps, sample.HostApp{
			Name: app.Name, QoS: app.QoS, Priority: app.Priority, Usage: r.group(app.Cgroup),
		})
	}
	s.NUMA = r.numa(snapshot.Topology, &s.Node, &s.System)
	return s
}

func (r *readings) node() sample.Usage {
	var devices sum
	for i := range r.disks.disks {
		devices.add(&sample.Usage{Disk: &r.disks.disks[i].DiskIO})
	}
	for i := range r.nodeNetwork.links {
		devices.add(&sample.Usage{Network: &r.nodeNetwork.links[i].Traffic})
	}
	return sample.Usage{
		CPU: r.host.cpus.Total, Memory: r.host.memory, Pressure: r.host.pressure,
		Cold: r.cold.node, Disk: devices.usage.Disk, Network: devices.usage.Network,
	}
}

// system is the node's usage minus that of pods and host applications (processes outside Kubernetes that the NodeSLO
// lists). Both sides are read at the same moment, so that a pod that grows or ends does not distort it.
func (r *readings) system() (system sample.Usage) {
	if !r.sameTick {
		return system
	}
	if node := r.host.cpus.Total; node != nil {
		system.CPU = &sample.CPU{Cores: max(node.Cores-r.cpu.workloadCores, 0)}
	}
	if r.host.memory != nil && r.podStats.unattributed != nil {
		system.Memory = subtractMemory(r.host.memory, subtractMemory(&r.cpu.workloadMemory, r.podStats.unattributed))
	}
	return system
}

// group returns the usage of one of the cgroups that qosAndHostAppCgroups lists.
func (r *readings) group(path cgroup.Path) sample.Usage {
	usage := r.cpu.groups[path]
	usage.Disk, usage.Cold = r.podStats.groups[path].Disk, r.cold.groups[path]
	return usage
}

// classes adds up the pods' usage for each extension.QoSClass that has pods.
func classes(pods []sample.Pod) []sample.Class {
	var classes []sample.Class
	for _, qos := range [...]extension.QoSClass{extension.QoSSystem, extension.QoSLSE,
		extension.QoSLSR, extension.QoSLS, extension.QoSBE} {
		var total *sum
		for i := range pods {
			if pods[i].QoS != qos {
				continue
			}
			if total == nil {
				total = new(sum)
			}
			total.add(&pods[i].Usage)
		}
		if total != nil {
			classes = append(classes, sample.Class{QoS: qos, Usage: total.usage})
		}
	}
	return classes
}

// numa returns each NUMA node's usage. The kernel does not say where the CPU time of the system (what runs outside
// pods) was spent, so that is split in proportion to the NUMA nodes' total usage.
func (r *readings) numa(machine *topology.Topology, node, system *sample.Usage) []sample.NUMANode {
	if len(machine.Nodes) == 1 {
		return []sample.NUMANode{
			{ID: machine.Nodes[0].ID, Node: sample.Usage{CPU: node.CPU, Memory: node.Memory}, System: *system},
		}
	}
	zones := make([]sample.NUMANode, len(machine.Nodes))
	for i, zone := range machine.Nodes {
		memory := r.podStats.numa[zone.ID]
		zones[i] = sample.NUMANode{ID: zone.ID, Node: sample.Usage{Memory: memory.used}}
		if whole := system.Memory; whole != nil && memory.used != nil {
			part := func(amount int64) int64 { return int64(float64(amount) * memory.systemShare) }
			zones[i].System.Memory = &sample.Memory{
				WithoutCache: part(whole.WithoutCache), WithCache: part(whole.WithCache),
				WorkingSet: part(whole.WorkingSet),
			}
		}
		if node.CPU == nil {
			continue
		}
		var cores float64
		for _, cpu := range machine.CPUs {
			if cpu.Node == zone.ID {
				cores += r.host.cpus.ByID[cpu.ID]
			}
		}
		zones[i].Node.CPU = &sample.CPU{Cores: min(cores, float64(zone.CPUs.Size()))}
		if system.CPU != nil {
			zones[i].System.CPU = &sample.CPU{Cores: zones[i].Node.CPU.Cores * system.CPU.Cores / max(node.CPU.Cores, 1e-9)}
		}
	}
	return zones
}

func (r *readings) conditions() []sample.Condition {
	return []sample.Condition{
		r.host.usageStatus.and(r.cpu.usageStatus).and(r.podStats.status).as(slo.ConditionUsage),
		r.host.pressureStatus.as(slo.ConditionNodePressure),
		r.cpu.pressureStatus.as(slo.ConditionPodPressure),
		r.cpi.status.as(slo.ConditionCPI),
		r.cold.status.as(slo.ConditionColdMemory),
		r.disks.status.as(slo.ConditionDisk),
		r.podStats.diskStatus.as(slo.ConditionPodDisk),
		r.nodeNetwork.status.as(slo.ConditionNetwork),
		r.devices.gpuStatus.as(slo.ConditionGPU),
		r.devices.rdmaStatus.as(slo.ConditionRDMA),
	}
}
