// Package interference keeps pods away from the latency-sensitive pods that they would slow. It does no I/O.
//
// A service here is a latency-sensitive pod (extension.QoSLS, QoSLSR or QoSLSE), and not a Kubernetes Service. When the
// node agent (koordlet) sees one slowed down, it reports an incident: the victim is the slowed pod, which has nothing
// to do with preemption, and the antagonist is the neighbour that it blames.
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
	cpu, memory, io highestPressure
	incidents       []slo.Interference
}

// highestPressure is the service that waits longest for one resource, and the percentage of time that it waits (its
// PSI).
type highestPressure struct {
	percent         float64
	namespace, name string
}

// throttledPercent is the percentage of CFS periods throttled at which a service's wait for CPU is blamed on its own
// limit, and not on its neighbours.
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
		if pod.Pressure == nil || !isLatencySensitive(extension.ParseQoSClass(pod.QoS)) {
			continue
		}
		note := func(worst *highestPressure, percent *float64) {
			if percent != nil && *percent > worst.percent {
				*worst = highestPressure{*percent, pod.Namespace, pod.Name}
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

func isLatencySensitive(class extension.QoSClass) bool {
	return class == extension.QoSLS || class == extension.QoSLSR || class == extension.QoSLSE
}
