// Package load works out how loaded a node would be with one more pod. It does no I/O.
package load

import (
	"cmp"
	"hash/fnv"
	"slices"
	"time"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
)

// Report is the part of a NodeMetric (the node agent's report of a node's usage) that the scheduler keeps.
type Report struct {
	// Updated is zero until the node has reported its usage.
	Updated  time.Time
	interval time.Duration // between reports

	node, system extension.Amount // mean usage of the whole node, and of what runs outside pods
	// apps and batchApps are the usage of host applications: processes outside pods that the NodeSLO lists. batchApps
	// has those that are batch work.
	apps, batchApps extension.Amount
	// hasBatch says that the figures include batch work (extension.QoSBE), which runs on what other pods leave idle.
	hasBatch bool
	windows  []window
	pods     []podUse // sorted by key
	// diskBusy is a percentage; traffic and linkSpeed are bits per second. A negative value was not measured.
	diskBusy, traffic, linkSpeed float64
}

// window is one statistic of the node's usage, such as p95, over a length of time.
type window struct {
	length    time.Duration
	statistic slo.AggregationType
	usage     extension.Amount
}

type podUse struct {
	key   uint64
	usage extension.Amount
}

// podKey is a hash that is stored in place of a pod's name, since names would be most of a Report's size.
func podKey(namespace, name string) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(namespace + "/" + name))
	return hash.Sum64()
}

// maxAmount keeps sums and percentages of absurd figures from overflowing.
const maxAmount = 1 << 48

func bounded(a extension.Amount) extension.Amount {
	return extension.Amount{MilliCPU: min(a.MilliCPU, maxAmount), Memory: min(a.Memory, maxAmount)}
}

func amountOf(usage slo.ResourceMap) extension.Amount {
	return bounded(extension.Native(usage.Resources))
}

// ReadReport reads a NodeMetric.
func ReadReport(metric *slo.NodeMetric) *Report {
	r := &Report{interval: time.Minute, diskBusy: -1, traffic: -1, linkSpeed: -1}
	if policy := metric.Spec.CollectPolicy; policy != nil && policy.ReportIntervalSeconds != nil {
		r.interval = time.Duration(min(max(*policy.ReportIntervalSeconds, 0), 24*60*60)) * time.Second
	}
	node := metric.Status.NodeMetric
	if metric.Status.UpdateTime == nil || node == nil || len(node.NodeUsage.Resources) == 0 {
		return r
	}
	r.Updated = metric.Status.UpdateTime.Time
	r.node = amountOf(node.NodeUsage)
	r.system = amountOf(node.SystemUsage)
	for _, aggregated := range node.AggregatedNodeUsages {
		for statistic, usage := range aggregated.Usage {
			if len(usage.Resources) > 0 {
				r.windows = append(r.windows, window{aggregated.Duration.Duration, statistic, amountOf(usage)})
			}
		}
	}
	r.windows = slices.Clone(r.windows)
	if node.Disk != nil && node.Disk.Busy != nil {
		r.diskBusy = *node.Disk.Busy
	}
	if network := node.Network; network != nil {
		const bitsPerByte = 8
		r.traffic = bitsPerByte * max(network.Receive.AsApproximateFloat64(), network.Transmit.AsApproximateFloat64())
		if network.Speed != nil {
			r.linkSpeed = network.Speed.AsApproximateFloat64()
		}
	}
	r.pods = make([]podUse, len(metric.Status.PodsMetric))
	for i := range r.pods {
		pod := &metric.Status.PodsMetric[i]
		r.pods[i] = podUse{podKey(pod.Namespace, pod.Name), amountOf(pod.PodUsage)}
		r.hasBatch = r.hasBatch || extension.ParseQoSClass(pod.QoS) == extension.QoSBE
	}
	for i := range metric.Status.HostApplicationMetric {
		app := &metric.Status.HostApplicationMetric[i]
		if extension.ParseQoSClass(app.QoS) == extension.QoSBE {
			r.batchApps, r.hasBatch = r.batchApps.Add(amountOf(app.Usage)), true
		} else {
			r.apps = r.apps.Add(amountOf(app.Usage))
		}
	}
	slices.SortFunc(r.pods, func(a, b podUse) int { return cmp.Compare(a.key, b.key) })
	return r
}

func (r *Report) measured(key uint64) (extension.Amount, bool) {
	i, found := slices.BinarySearchFunc(r.pods, key, func(p podUse, key uint64) int { return cmp.Compare(p.key, key) })
	if !found {
		return extension.Amount{}, false
	}
	return r.pods[i].usage, true
}

// window finds a statistic over a window of that length or, for zero, over the longest.
func (r *Report) window(statistic string, length time.Duration) (found window, ok bool) {
	for _, w := range r.windows {
		if string(w.statistic) == statistic && (w.length == length || length == 0 && w.length > found.length) {
			found, ok = w, true
		}
	}
	return found, ok
}
