package report

import (
	"cmp"
	"encoding/json"
	"math/rand/v2"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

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
	interest float64 // about 1 for a value that an operator would begin to notice
	bytes    int
	drop     func()
}

// shrink leaves out the least telling details of pods until the status fits, and returns how many. Usage is always kept.
func shrink(status *slo.NodeMetricStatus) (dropped int) {
	over := encodedSize(status) - maxStatusBytes*max(len(status.PodsMetric), referencePods)/referencePods
	if over <= 0 {
		return 0
	}
	var optional []optionalField
	for i := range status.PodsMetric {
		optional = appendOptional(optional, &status.PodsMetric[i])
	}
	slices.SortStableFunc(optional, func(a, b optionalField) int { return cmp.Compare(a.interest, b.interest) })
	for ; over > 0 && dropped < len(optional); dropped++ {
		optional[dropped].drop()
		over -= optional[dropped].bytes
	}
	return dropped
}

func appendOptional(optional []optionalField, pod *slo.PodMetricInfo) []optionalField {
	add := func(name string, value any, interest float64, drop func()) {
		optional = append(optional, optionalField{interest, len(`,"":`) + len(name) + encodedSize(value), drop})
	}
	if p := pod.Pressure; p != nil {
		add("pressure", p, max(orZero(p.CPU), orZero(p.Memory), orZero(p.IO)), func() { pod.Pressure = nil })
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
		// Last, and at random, so that every pod's containers are in some reports.
		add("containers", pod.Containers, 1e9+rand.Float64(), func() { pod.Containers = nil })
	}
	return optional
}

func encodedSize(value any) int {
	data, _ := json.Marshal(value)
	return len(data)
}

func orZero(value *float64) float64 {
	if value == nil {
		return 0
	}
	return *value
}

func megabytes(amount *resource.Quantity) float64 {
	if amount == nil {
		return 0
	}
	return amount.AsApproximateFloat64() / 1e6
}
