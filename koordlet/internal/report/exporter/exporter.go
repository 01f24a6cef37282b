// Package exporter shows the latest sample to Prometheus. It keeps nothing between scrapes, so a pod's series disappear
// when the pod does.
package exporter

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

// Exporter is a prometheus.Collector of the series that are not about one pod.
type Exporter struct {
	samples   *sample.Feed
	inventory func() *inventory.Snapshot
	started   time.Time
	// The series of pods are kept apart, since not everybody may see them.
	catalog, podCatalog catalog

	node, system, numa, class, kubepods, pod, container, app, disk, link usageFamilies

	startTime, condition, diskBusy, linkSpeed       family
	gpuHealthy, gpuMemory, gpuUsed, gpuBusy, podGPU family
	// lentRequests and lentLimits are of the batch and mid resources; see emitLent.
	appUsage, allocatable, lentRequests, lentLimits family
	batchDelay                                      family
}

// New returns an Exporter.
func New(samples *sample.Feed, current func() *inventory.Snapshot) *Exporter {
	e := &Exporter{samples: samples, inventory: current, started: time.Now()}
	c, private := &e.catalog, &e.podCatalog
	pod := []string{"pod_uid", "pod_name", "pod_namespace"}
	container := slices.Concat(pod, []string{"container_id", "container_name"})
	e.node = newUsageFamilies(c, "node", true)
	e.system = newUsageFamilies(c, "system", false)
	e.numa = newUsageFamilies(c, "numa", false, "numa_node")
	e.class = newUsageFamilies(c, "qos", false, "qos")
	e.kubepods = newUsageFamilies(c, "kubepods", true, "cgroup")
	e.pod = newUsageFamilies(private, "pod", true, pod...)
	e.pod.throttledSeconds = family{} // a pod reports its most throttled cgroup, which varies, so the total could fall
	e.container = newUsageFamilies(private, "container", true, container...)
	e.app = newUsageFamilies(c, "host_application", true, "host_application_name")
	e.disk = usageFamilies{
		diskBytes:      c.gauge("disk_bytes_per_second", "I/O on one disk.", "device", "direction"),
		diskOperations: c.gauge("disk_operations_per_second", "I/O operations on one disk.", "device", "direction"),
	}
	e.link = usageFamilies{traffic: c.gauge("link_bytes_per_second", "Traffic on one uplink.", "device", "direction")}

	e.startTime = c.gauge("start_time", "When the koordlet started, in seconds since 1970.")
	e.condition = c.gauge("capability",
		"1 if this node can measure it. The NodeMetric's condition of the same name says why not.", "capability")
	e.diskBusy = c.gauge("disk_busy_ratio", "Share of time with I/O in flight.", "device")
	e.linkSpeed = c.gauge("link_speed_bytes_per_second", "An uplink's speed.", "device")
	e.gpuHealthy = c.gauge("gpu_healthy", "1 if the GPU is healthy.", "gpu", "minor")
	e.gpuMemory = c.gauge("gpu_memory_bytes", "A GPU's memory.", "gpu", "minor")
	e.gpuUsed = c.gauge("gpu_used_memory_bytes", "A GPU's memory in use.", "gpu", "minor")
	e.gpuBusy = c.gauge("gpu_busy_ratio", "Share of time that the GPU ran kernels.", "gpu", "minor")
	e.podGPU = private.gauge("pod_used_gpu_memory_bytes", "A pod's memory on one GPU.", append(pod, "gpu")...)
	e.batchDelay = private.counter("pod_batch_delay_seconds_total",
		"Time that a service's threads waited because of batch work.", slices.Concat(pod, []string{"resource"})...)
	e.appUsage = c.gauge("host_application_resource_usage", "A host application's cpu, in cores, and memory, in bytes.",
		"host_application_name", "priority_class", "qos", "resource")
	e.allocatable = c.gauge("node_resource_allocatable",
		"Batch and mid resources that the node offers.", "resource", "unit")
	e.lentRequests = private.gauge("container_resource_requests", "Batch and mid resources that a container requests.",
		slices.Concat(container, []string{"resource", "unit"})...)
	e.lentLimits = private.gauge("container_resource_limits", "Batch and mid resources that a container is limited to.",
		slices.Concat(container, []string{"resource", "unit"})...)
	return e
}

// Describe implements prometheus.Collector.
func (e *Exporter) Describe(out chan<- *prometheus.Desc) { e.catalog.describe(out) }

// Pods returns the series of pods and containers.
func (e *Exporter) Pods() prometheus.Collector { return podExporter{e} }

type podExporter struct{ *Exporter }

func (e podExporter) Describe(out chan<- *prometheus.Desc) { e.podCatalog.describe(out) }

func (e podExporter) Collect(out chan<- prometheus.Metric) {
	node := emitter{out: out}.with(cmp.Or(e.inventory().Node, &corev1.Node{}).Name)
	if s := e.samples.Latest(); s != nil {
		for i := range s.Pods {
			e.collectPod(node, &s.Pods[i])
		}
	}
}

// Collect implements prometheus.Collector.
func (e *Exporter) Collect(out chan<- prometheus.Metric) {
	object := cmp.Or(e.inventory().Node, &corev1.Node{})
	node := emitter{out: out}.with(object.Name)
	emitLent(node, e.allocatable, object.Status.Allocatable)
	node.emit(e.startTime, float64(e.started.Unix()))
	s := e.samples.Latest()
	if s == nil {
		return
	}
	for _, condition := range s.Conditions {
		node.emit(e.condition, oneIf(condition.Available), condition.Type)
	}
	e.node.emit(node, &s.Node)
	e.system.emit(node, &s.System)
	e.kubepods.emit(node.with("all"), &s.AllPods)
	e.kubepods.emit(node.with("burstable"), &s.Burstable)
	e.kubepods.emit(node.with("besteffort"), &s.BestEffort)
	for _, zone := range s.NUMA {
		e.numa.emit(node.with(strconv.Itoa(zone.ID)), &zone.Node)
	}
	for _, class := range s.Classes {
		e.class.emit(node.with(string(class.QoS)), &class.Usage)
	}
	e.collectApps(node, s.HostApps)
	e.collectDevices(node, s)
}

func (e *Exporter) collectPod(node emitter, pod *sample.Pod) {
	s := node.with(string(pod.Object.UID), pod.Object.Name, pod.Object.Namespace)
	e.pod.emit(s, &pod.Usage)
	for i, delay := range [...]*sample.Delay{pod.BatchDelay.CPU, pod.BatchDelay.Memory, pod.BatchDelay.IO} {
		if delay != nil {
			s.emit(e.batchDelay, delay.Total.Seconds(), [...]string{"cpu", "memory", "io"}[i])
		}
	}
	for _, share := range pod.GPUs {
		s.emit(e.podGPU, float64(share.UsedBytes), share.ID)
	}
	specs := slices.Concat(pod.Object.Spec.InitContainers, pod.Object.Spec.Containers)
	for _, container := range pod.Containers {
		s := s.with(container.ID, container.Name)
		e.container.emit(s, &container.Usage)
		if i := slices.IndexFunc(specs, func(c corev1.Container) bool { return c.Name == container.Name }); i >= 0 {
			emitLent(s, e.lentRequests, specs[i].Resources.Requests)
			emitLent(s, e.lentLimits, specs[i].Resources.Limits)
		}
	}
}

func (e *Exporter) collectApps(node emitter, apps []sample.HostApp) {
	seen := map[string]bool{} // a repeated series would fail the whole scrape
	for _, app := range apps {
		if seen[app.Name] {
			continue
		}
		seen[app.Name] = true
		e.app.emit(node.with(app.Name), &app.Usage)
		s := node.with(app.Name, string(app.Priority), string(app.QoS))
		if app.CPU != nil {
			s.emit(e.appUsage, app.CPU.Cores, "cpu")
		}
		if app.Memory != nil {
			s.emit(e.appUsage, float64(app.Memory.WithoutCache), "memory")
		}
	}
}

func (e *Exporter) collectDevices(node emitter, s *sample.Sample) {
	for _, disk := range s.Disks {
		e.disk.emit(node.with(disk.Name), &sample.Usage{Disk: &disk.DiskIO})
		if disk.Busy != nil {
			node.emit(e.diskBusy, *disk.Busy, disk.Name)
		}
	}
	for _, link := range s.Links {
		e.link.emit(node.with(link.Name), &sample.Usage{Network: &link.Traffic})
		if link.SpeedBits > 0 {
			node.emit(e.linkSpeed, float64(link.SpeedBits)/8, link.Name)
		}
	}
	for _, gpu := range s.GPUs {
		s := node.with(gpu.ID, strconv.Itoa(int(gpu.Minor)))
		s.emit(e.gpuHealthy, oneIf(gpu.Healthy))
		if gpu.MemoryBytes != nil {
			s.emit(e.gpuMemory, float64(*gpu.MemoryBytes))
		}
		if gpu.UsedBytes != nil {
			s.emit(e.gpuUsed, float64(*gpu.UsedBytes))
		}
		if gpu.Busy != nil {
			s.emit(e.gpuBusy, *gpu.Busy)
		}
	}
}

// emitLent emits the lent resources in a list: the extended resources, such as extension.BatchCPU and MidCPU, through
// which a node offers what its pods request but do not use.
func emitLent(s emitter, f family, list corev1.ResourceList) {
	for name, unit := range map[corev1.ResourceName]string{
		extension.BatchCPU: "integer", extension.MidCPU: "integer",
		extension.BatchMemory: "byte", extension.MidMemory: "byte",
	} {
		if amount, ok := list[name]; ok {
			s.emit(f, float64(amount.Value()), string(name), unit)
		}
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
