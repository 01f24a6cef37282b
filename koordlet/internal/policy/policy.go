// Package policy decides the node's desired state, and what to evict. A policy reads only its Input and, for some, its
// own history. It has no side effects: package apply carries out its Decision.
package policy

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	tasks "headroom.dev/headroom/apis/tasks/v1alpha1"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/nodepressure"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// maxSampleAge is the age at which a sample is stale.
const maxSampleAge = 5 * time.Second

// Input is what a decision is made from.
type Input struct {
	Now time.Time
	*inventory.Snapshot
	// Sample is the node's measured usage, and nil before the first one. It may be a moment older than Snapshot.
	Sample *sample.Sample
	Kernel setting.KernelFeatures
	// Applied reports whether an earlier reconcile, or an earlier process, has applied a setting with this key.
	Applied func(setting.Key) bool
	// PluginTasks is the batch work outside pods, such as YARN containers, by the plugin that reports it.
	PluginTasks map[string][]tasks.Task
	// NodePressure is the kubelet's eviction signals for disk space, inodes and PIDs.
	NodePressure nodepressure.Status
	// Evictions is what became of the evictions of earlier decisions.
	Evictions EvictionStatus
}

// Decision is all that a policy wants now. A setting that it stops listing is restored.
type Decision struct {
	// Settings are the desired kernel values.
	Settings []setting.Setting
	// Conditions go on NodeMetric. Every feature with a setting gets one anyway, so
	// a policy adds its own only to say what it cannot do or which mechanism it chose.
	Conditions []sample.Condition
	// Warnings become events, each only once while it stays listed.
	Warnings []Warning
	// EverySample asks for a new decision at each sample, and not only at each snapshot.
	EverySample bool
	Suppression Suppression
	Actions
}

// SameState reports whether two decisions have the same settings, conditions and warnings.
func (d Decision) SameState(other Decision) bool {
	return slices.Equal(d.Settings, other.Settings) &&
		slices.Equal(d.Conditions, other.Conditions) &&
		slices.Equal(d.Warnings, other.Warnings)
}

// Warning is something that the owner of a pod, or of the node, should fix.
type Warning struct {
	// Pod is nil for the node.
	Pod     *corev1.Pod
	Reason  string
	Message string
}

// Policy decides for one feature. Calls never overlap.
type Policy func(Input) Decision

func (d *Decision) add(settings ...setting.Setting) { d.Settings = append(d.Settings, settings...) }

// warn reports a malformed annotation, and does nothing for a nil error.
func (d *Decision) warn(pod *inventory.Pod, err error) {
	if err != nil {
		d.Warnings = append(d.Warnings, Warning{Pod: pod.Pod, Reason: "InvalidAnnotation", Message: err.Error()})
	}
}

// Class returns the NodeSLO's settings for a QoS class. LSE shares LSR's, and a pod without a class gets LS's.
func (in Input) Class(qos extension.QoSClass) *slo.ResourceQOS {
	strategy := in.SLO.ResourceQOSStrategy
	switch qos {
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

// HasFreshSample reports whether there is a sample and it is not stale.
func (in Input) HasFreshSample() bool {
	return in.Sample != nil && in.Now.Sub(in.Sample.At) <= maxSampleAge
}

// RunningPods returns the pods that have a cgroup.
func (in Input) RunningPods() []*inventory.Pod {
	return slices.DeleteFunc(slices.Clone(in.Pods), func(pod *inventory.Pod) bool { return pod.Cgroup == "" })
}

// RunningHostApps returns the host applications (processes outside Kubernetes) that have a cgroup.
func (in Input) RunningHostApps() []inventory.HostApp {
	return slices.DeleteFunc(slices.Clone(in.HostApps), func(app inventory.HostApp) bool { return app.Cgroup == "" })
}

// valueOf returns 0 for a number that is unset.
func valueOf(n *int64) int64 { return ptr.Deref(n, 0) }
