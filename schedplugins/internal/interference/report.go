// Package interference keeps batch pods and known antagonists away from services that they would slow. It is pure.
//
// A victim is a service that the koordlet saw slowed down, and an antagonist is the pod that it blamed.
package interference

import (
	"time"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
)

// Workload is a workload in a namespace.
type Workload struct {
	Namespace string
	extension.Workload
}

func (w Workload) String() string { return w.Kind + " " + w.Namespace + "/" + w.Name }

// Report is what a NodeMetric says of its node's services.
type Report struct {
	updated         time.Time
	cpu, memory, io stall
	incidents       []slo.Interference
}

// stall is the service that waits longest for one resource.
type stall struct {
	percent         float64
	namespace, name string
}

// throttledPercent is the share of CFS periods from which a service's wait for CPU is put down to its own limit.
const throttledPercent = 5

// ReadReport reads a NodeMetric. It returns nil before the first report.
func ReadReport(metric *slo.NodeMetric) *Report {
	status := &metric.Status
	if status.UpdateTime == nil {
		return nil
	}
	r := &Report{updated: status.UpdateTime.Time, incidents: status.Interference}
	for i := range status.PodsMetric {
		pod := &status.PodsMetric[i]
		if pod.Pressure == nil || !isServiceClass(extension.ParseQoSClass(pod.QoS)) {
			continue
		}
		note := func(worst *stall, percent *float64) {
			if percent != nil && *percent > worst.percent {
				*worst = stall{*percent, pod.Namespace, pod.Name}
			}
		}
		if pod.Throttled == nil || *pod.Throttled < throttledPercent {
			note(&r.cpu, pod.Pressure.CPU)
		}
		note(&r.memory, pod.Pressure.Memory)
		note(&r.io, pod.Pressure.IO)
	}
	return r
}

func isServiceClass(class extension.QoSClass) bool {
	return class == extension.QoSLS || class == extension.QoSLSR || class == extension.QoSLSE
}
