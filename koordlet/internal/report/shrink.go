package report

import (
	"cmp"
	"encoding/json"
	"math/rand/v2"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
)

const (
	// maxStatusBytes keeps the stored object under 48 KiB, with its metadata and managed fields.
	maxStatusBytes = 42 << 10
	// referencePods is the number of pods above which the limit grows in proportion.
	referencePods = 110
)

// optionalField is a part of a pod's entry that a report can do without.
type optionalField struct {
	importance float64 // about 1 for a value that an operator would begin to notice
	bytes      int
	drop       func()
}

// shrink leaves out the least important details of pods until the status fits, and returns how many. Usage is always
// kept.
func shrink(status *slo.NodeMetricStatus) (dropped int) {
	over := encodedSize(status) - maxStatusBytes*max(len(status.PodsMetric), referencePods)/referencePods
	if over <= 0 {
		return 0
	}
	var optional []optionalField
	for i := range status.PodsMetric {
		optional = appendOptional(optional, &status.PodsMetric[i])
	}
	slices.SortStableFunc(optional, func(a, b optionalField) int { return cmp.Compare(a.importance, b.importance) })
	for ; over > 0 && dropped < len(optional); dropped++ {
		optional[dropped].drop()
		over -= optional[dropped].bytes
	}
	return dropped
}

// appendOptional adds a pod's optional fields. An importance of 1 is 1% of time stalled, 5% of periods throttled, the
// cycles per instruction of a pod that uses 100m of CPU, 100 MB of cold (long untouched) memory, a working set of 4 GB,
// or 1 MB/s of I/O.
func appendOptional(optional []optionalField, pod *slo.PodMetricInfo) []optionalField {
	add := func(name string, value any, importance float64, drop func()) {
		optional = append(optional, optionalField{importance, len(`,"":`) + len(name) + encodedSize(value), drop})
	}
	if p := pod.Pressure; p != nil {
		add("pressure", p, max(ptr.Deref(p.CPU, 0), ptr.Deref(p.Memory, 0), ptr.Deref(p.IO, 0)),
			func() { pod.Pressure = nil })
	}
	if pod.Throttled != nil {
		add("throttled", pod.Throttled, *pod.Throttled/5, func() { pod.Throttled = nil })
	}
	if pod.CPI != nil {
		add("cpi", pod.CPI, pod.PodUsage.Resources.Cpu().AsApproximateFloat64()*10, func() { pod.CPI = nil })
	}
	if m := pod.Memory; m != nil {
		add("memory", m, megabytes(m.Cold)/100+megabytes(m.WorkingSet)/4000, func() { pod.Memory = nil })
	}
	if d := pod.Disk; d != nil {
		add("disk", d, megabytes(&d.Read)+megabytes(&d.Write), func() { pod.Disk = nil })
	}
	if n := pod.Network; n != nil {
		add("network", n, megabytes(&n.Receive)+megabytes(&n.Transmit), func() { pod.Network = nil })
	}
	if pod.Containers != nil {
		// These are dropped last, and in random order, so that every pod's containers are in some reports.
		add("containers", pod.Containers, 1e9+rand.Float64(), func() { pod.Containers = nil })
	}
	return optional
}

func encodedSize(value any) int {
	data, _ := json.Marshal(value)
	return len(data)
}

func megabytes(amount *resource.Quantity) float64 {
	if amount == nil {
		return 0
	}
	return amount.AsApproximateFloat64() / 1e6
}
