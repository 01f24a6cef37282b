// Package policy decides what should hold on the node. A policy reads only its Input and changes nothing.
package policy

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// staleSample is the age at which a sample says nothing about the present.
const staleSample = 5 * time.Second

// Input is what a decision is made from.
type Input struct {
	Now time.Time
	*inventory.Snapshot
	// Sample is nil before the first one. It may be a moment older than Snapshot.
	Sample *sample.Sample
	Kernel setting.Kernel
	// Holds reports whether the writer has a key in force from an earlier pass or process.
	Holds func(setting.Key) bool
}

// Decision is all that a policy wants now. A setting that it stops listing is put back.
type Decision struct {
	Settings []setting.Setting
	// Conditions go on NodeMetric. Every feature with a setting gets one anyway, so
	// a policy adds its own only to say what it cannot do or which mechanism it chose.
	Conditions []sample.Capability
	// Warnings become events, each once for as long as it is listed.
	Warnings []Warning
	// Live asks for a new decision at each sample, and not only at each snapshot.
	Live bool
}

// Warning is something that the owner of a pod, or of the node, should fix.
type Warning struct {
	// Pod is nil for the node.
	Pod     *corev1.Pod
	Reason  string
	Message string
}

// Policy decides for one feature. One that keeps history is called from one goroutine at a time.
type Policy func(Input) Decision

func (d *Decision) add(settings ...setting.Setting) { d.Settings = append(d.Settings, settings...) }

// warn reports a malformed annotation, and does nothing for a nil error.
func (d *Decision) warn(pod *inventory.Pod, err error) {
	if err != nil {
		d.Warnings = append(d.Warnings, Warning{Pod: pod.Pod, Reason: "InvalidAnnotation", Message: err.Error()})
	}
}

// Class returns the controls of a QoS class. LSE shares LSR's, and no class counts as LS.
func (in Input) Class(qos extension.QoSClass) *slo.ResourceQOS {
	switch strategy := in.SLO.ResourceQOSStrategy; qos {
	case extension.QoSLSE, extension.QoSLSR:
		return strategy.LSRClass
	case extension.QoSBE:
		return strategy.BEClass
	case extension.QoSSystem:
		return strategy.SystemClass
	default:
		return strategy.LSClass
	}
}

// Fresh reports whether the sample describes the present.
func (in Input) Fresh() bool { return in.Sample != nil && in.Now.Sub(in.Sample.At) <= staleSample }

// Running returns the pods that have a cgroup.
func (in Input) Running() []*inventory.Pod {
	pods := make([]*inventory.Pod, 0, len(in.Pods))
	for _, pod := range in.Pods {
		if pod.Cgroup != "" {
			pods = append(pods, pod)
		}
	}
	return pods
}

// RunningApps returns the host applications that have a cgroup.
func (in Input) RunningApps() (apps []inventory.HostApp) {
	for _, app := range in.HostApps {
		if app.Cgroup != "" {
			apps = append(apps, app)
		}
	}
	return apps
}

// valueOf returns 0 for a number that is unset.
func valueOf(n *int64) int64 {
	if n == nil {
		return 0
	}
	return *n
}
