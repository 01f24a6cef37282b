package load

import (
	"cmp"
	"errors"
	"iter"
	"time"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
)

// Limits is what load needs to know of a Node object.
type Limits struct {
	capacity extension.Amount
	// bandwidth, in bits per second, beats the links' speed if it is positive.
	bandwidth   float64
	plain, prod *extension.LoadFigures
	aggregated  *extension.AggregatedThresholds
}

// ReadLimits reads a node. An annotation that is wrong is reported, and the scheduler's settings stay in force.
func (s *Settings) ReadLimits(node *corev1.Node) (*Limits, error) {
	own, thresholdsErr := extension.ReadUsageThresholds(node.Annotations)
	allocatable, rawErr := extension.KubeletAllocatable(node)
	l := &Limits{
		capacity: bounded(allocatable),
		plain:    cmp.Or(own.UsageThresholds, s.UsageThresholds), prod: cmp.Or(own.ProdUsageThresholds, s.ProdUsageThresholds),
		aggregated: cmp.Or(own.AggregatedUsage, &s.Aggregated.AggregatedThresholds),
	}
	bandwidth, bandwidthErr := extension.ReadNetworkBandwidth(node.Annotations)
	if bandwidth != nil {
		l.bandwidth = bandwidth.AsApproximateFloat64()
	}
	return l, errors.Join(thresholdsErr, rawErr, bandwidthErr)
}

// Node is a node's load with the pods that it has, ready for one more to be added.
type Node struct {
	// expires is in Unix nanoseconds. It is 0 for a node without a NodeMetric, and 1 before the first report.
	expires  int64
	capacity extension.Amount
	// prod is for pods of the prod (production) priority class, and others for the rest.
	prod, others loadView
}

// loadView is the load that a pod is filtered by and the one that it is scored by.
type loadView struct {
	filter, score extension.Amount
	thresholds    thresholds
	// disk and network are percentages, negative if not measured.
	disk, network int8
	// measure names the filtered load: prod, a percentile, or nothing for the mean.
	measure string
}

type thresholds struct{ cpu, memory, disk, network int8 }

func thresholdsOf(f *extension.LoadFigures) thresholds {
	if f == nil {
		return thresholds{}
	}
	return thresholds{int8(f.CPU), int8(f.Memory), int8(f.Disk), int8(f.Network)}
}

// totals sums some of a node's pods against its report.
type totals struct {
	// measured is the reported usage of the pods that are still on the node. unmeasured is what the estimates of new
	// pods add to it.
	measured, unmeasured, estimates extension.Amount
	pods                            int
}

func (t *totals) add(measured, unmeasured, estimate extension.Amount) {
	t.measured = t.measured.Add(measured)
	t.unmeasured = t.unmeasured.Add(unmeasured)
	t.estimates = t.estimates.Add(estimate)
	t.pods++
}

func subtract(a, b extension.Amount) extension.Amount {
	return extension.Amount{MilliCPU: max(a.MilliCPU-b.MilliCPU, 0), Memory: max(a.Memory-b.Memory, 0)}
}

// totals sums all pods, those that use no batch or mid resources, and those that are prod.
func (r *Report) totals(pods iter.Seq[*Pod]) (all, native, prod totals) {
	updated, previous := r.Updated.Unix(), r.Updated.Add(-r.interval).Unix()
	for pod := range pods {
		measured, found := r.measured(pod.key)
		var unmeasured extension.Amount
		if !found || pod.scheduled > previous || pod.trustedAfter > updated {
			unmeasured = subtract(pod.estimate, measured)
		}
		all.add(measured, unmeasured, pod.estimate)
		if !pod.batchOrMid {
			native.add(measured, unmeasured, pod.estimate)
		}
		if pod.prod {
			prod.add(measured, unmeasured, pod.estimate)
		}
	}
	return all, native, prod
}

// NewNode adds up a node's load. report is nil for a node without a NodeMetric. Pods on batch and mid resources are no
// part of the load that a prod pod is checked against, since they yield to it.
func (s *Settings) NewNode(limits *Limits, report *Report, pods iter.Seq[*Pod]) Node {
	if report == nil {
		return Node{}
	}
	n := Node{expires: 1, capacity: limits.capacity}
	if !report.Updated.IsZero() {
		n.expires = report.Updated.Add(time.Duration(s.NodeMetricExpirationSeconds) * time.Second).UnixNano()
	}

	all, native, prod := report.totals(pods)
	var reported extension.Amount
	for _, pod := range report.pods {
		reported = reported.Add(pod.usage)
	}
	// A pod that has left, or that a preemption dry run has removed, takes its usage with it.
	departed := subtract(reported, all.measured)
	// The node's mean lags behind a pod younger than its window, and the sum of the parts does not.
	n.others = s.loadViewOf(limits, report, all, departed, subtract(report.node, departed).Max(report.system.Add(all.measured)))

	// The node's mean also includes batch pods that have ended, so it serves only where the parts are not all reported.
	uncounted := subtract(reported, native.measured).Add(report.batchApps)
	mean := report.system.Add(report.apps).Add(native.measured)
	if report.system == (extension.Amount{}) {
		mean = mean.Max(subtract(report.node, uncounted))
	}
	n.prod = s.loadViewOf(limits, report, native, uncounted, mean)
	if report.hasBatch || all.pods > native.pods {
		n.prod.disk, n.prod.network = -1, -1 // the report does not say how much of these is from batch pods
	}

	prodUse := prod.measured.Add(prod.unmeasured)
	if s.ProdUsageIncludeSys {
		prodUse = prodUse.Add(report.system)
	}
	if own := thresholdsOf(limits.prod); own != (thresholds{}) {
		n.prod.filter, n.prod.thresholds, n.prod.measure = prodUse, own, "prod"
	}
	if s.ScoreAccordingProdUsage {
		n.prod.score = prodUse
	}
	return n
}

// loadViewOf is the load of the pods in t, whose measured mean is given. uncounted is taken off the node's percentiles.
func (s *Settings) loadViewOf(limits *Limits, report *Report, t totals, uncounted, mean extension.Amount) loadView {
	mean = mean.Add(t.unmeasured)
	percentile := func(statistic string, length time.Duration) extension.Amount {
		if w, ok := report.window(statistic, length); ok {
			return subtract(w.usage, uncounted).Max(report.system).Add(t.unmeasured)
		}
		if statistic != "" && length != 0 {
			return t.estimates
		}
		return mean
	}
	b := loadView{
		filter: mean, thresholds: thresholdsOf(limits.plain),
		score: percentile(s.Aggregated.ScoreAggregationType, s.Aggregated.ScoreAggregatedDuration.Duration),
		disk:  percent(report.diskBusy, 100), network: percent(report.traffic, report.linkSpeed),
	}
	if limits.bandwidth > 0 {
		b.network = percent(report.traffic, limits.bandwidth)
	}
	if a := limits.aggregated; thresholdsOf(a.UsageThresholds) != (thresholds{}) {
		b.filter = percentile(a.UsageAggregationType, a.UsageAggregatedDuration.Duration)
		b.thresholds, b.measure = thresholdsOf(a.UsageThresholds), a.UsageAggregationType
	}
	return b
}

func percent(used, capacity float64) int8 {
	if used < 0 || capacity <= 0 {
		return -1
	}
	return int8(min(used/capacity*100, 100) + 0.5)
}

func (n *Node) loadViewFor(pod *Pod) *loadView {
	if pod.prod {
		return &n.prod
	}
	return &n.others
}

// Reported is NewNode for when the node's pods are not at hand. It assumes that the report's pods are still there, use
// no more than was measured, and run on batch resources. So the true load is lower only if a pod has left.
func (s *Settings) Reported(limits *Limits, report *Report) Node {
	return s.NewNode(limits, report, func(yield func(*Pod) bool) {
		for i := 0; i < len(report.pods) && yield(&Pod{key: report.pods[i].key, batchOrMid: true}); i++ {
		}
	})
}
