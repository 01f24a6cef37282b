package load

import (
	"cmp"
	"errors"
	"iter"
	"time"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
)

// Limits is a Node object's capacity and usage thresholds.
type Limits struct {
	capacity extension.Amount
	// bandwidth, in bits per second, overrides the speed of the node's links if it is positive.
	bandwidth float64
	// general is the thresholds for mean usage, prod those for prod pods alone, and aggregated those for a percentile.
	general, prod *extension.LoadFigures
	aggregated    *extension.AggregatedThresholds
}

// ReadLimits reads a node. An annotation that is wrong is reported, and the scheduler's settings stay in force.
func (s *Settings) ReadLimits(node *corev1.Node) (*Limits, error) {
	own, thresholdsErr := extension.ReadUsageThresholds(node.Annotations)
	allocatable, rawErr := extension.KubeletAllocatable(node)
	l := &Limits{
		capacity:   bounded(allocatable),
		general:    cmp.Or(own.UsageThresholds, s.UsageThresholds),
		prod:       cmp.Or(own.ProdUsageThresholds, s.ProdUsageThresholds),
		aggregated: cmp.Or(own.AggregatedUsage, &s.Aggregated.AggregatedThresholds),
	}
	bandwidth, bandwidthErr := extension.ReadNetworkBandwidth(node.Annotations)
	if bandwidth != nil {
		l.bandwidth = bandwidth.AsApproximateFloat64()
	}
	return l, errors.Join(thresholdsErr, rawErr, bandwidthErr)
}

// Node is a node's load: its measured usage, plus estimates for the pods that are too new to be measured.
type Node struct {
	// expires is in Unix nanoseconds. It is 0 for a node that has never reported.
	expires  int64
	capacity extension.Amount
	// prod is what a prod pod (extension.PriorityProd, the class of ordinary services) is checked against, and others
	// is for all other pods.
	prod, others loadView
}

// loadView is the load that a pod is filtered by and the one that it is scored by.
type loadView struct {
	filter, score extension.Amount
	thresholds    thresholds
	// disk and network are percentages, negative if not measured.
	disk, network int8
	// measure names the filtered load in messages: "prod", a percentile such as "p95", or "" for the mean.
	measure string
}

// thresholds are percentages of capacity. Zero turns one off.
type thresholds struct{ cpu, memory, disk, network int8 }

func thresholdsOf(f *extension.LoadFigures) thresholds {
	if f == nil {
		return thresholds{}
	}
	return thresholds{int8(f.CPU), int8(f.Memory), int8(f.Disk), int8(f.Network)}
}

// totals sums some of a node's pods.
type totals struct {
	// measured is the reported usage of the pods that are still on the node. unmeasured is what the estimates of new
	// pods add to it. estimates ignores all measurements.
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

// totals sums all pods, those that are not Pod.batchOrMid (native), and the prod pods.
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

// NewNode adds up a node's load. report is nil for a node without a NodeMetric. Pods on batch and mid resources (what
// other pods have requested and leave idle) are no part of the load that a prod pod is checked against, since they are
// throttled or evicted for it.
func (s *Settings) NewNode(limits *Limits, report *Report, pods iter.Seq[*Pod]) Node {
	// The manager gives a NodeMetric even to a node that runs no koordlet. Such a node is judged by requests alone.
	if report == nil || report.Updated.IsZero() {
		return Node{}
	}
	n := Node{capacity: limits.capacity}
	n.expires = report.Updated.Add(time.Duration(s.NodeMetricExpirationSeconds) * time.Second).UnixNano()

	all, native, prod := report.totals(pods)
	var reported extension.Amount
	for _, pod := range report.pods {
		reported = reported.Add(pod.usage)
	}
	// A pod that has left, or that a preemption dry run has removed, takes its usage with it.
	departed := subtract(reported, all.measured)
	// The node's reported mean covers a window of minutes, so it understates a pod that is newer than that. The sum of
	// the system and the pods does not.
	n.others = s.loadViewOf(limits, report, all, departed, subtract(report.node, departed).Max(report.system.Add(all.measured)))

	// The node's mean also includes batch pods that have ended, so it is used only if the system's usage is not
	// reported.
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

// loadViewOf is the load of the pods in t, whose measured mean is given. uncounted is the reported usage of the pods
// that are not in t, and is subtracted from the node's percentiles.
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
		filter: mean, thresholds: thresholdsOf(limits.general),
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

// Reported is NewNode for a queueing hint, which has no NodeInfo. It assumes that the report's pods are still there,
// use no more than was measured, and run on batch resources. So the true load is lower only if a pod has left.
func (s *Settings) Reported(limits *Limits, report *Report) Node {
	return s.NewNode(limits, report, func(yield func(*Pod) bool) {
		for i := 0; i < len(report.pods) && yield(&Pod{key: report.pods[i].key, batchOrMid: true}); i++ {
		}
	})
}
