// Package cycle has what every plugin does the same way within one scheduling cycle.
package cycle

import (
	"context"
	"iter"
	"maps"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/placement"
	"headroom.dev/headroom/schedplugins/internal/unschedulable"
)

// maxExplainedNodes is for how many nodes one plugin adds details to a pod's event. The event lists every distinct
// reason, so details for all nodes would bury the counts.
const maxExplainedNodes = 3

// RejectionReporter turns one cycle's unschedulable reasons into statuses.
type RejectionReporter struct{ explained atomic.Int32 } // explained counts the statuses that had details

// Status returns nil for a nil reason.
func (e *RejectionReporter) Status(node fwk.NodeInfo, reason *unschedulable.Reason) *fwk.Status {
	if reason == nil {
		return nil
	}
	code := fwk.Unschedulable
	if reason.Unresolvable {
		code = fwk.UnschedulableAndUnresolvable
	}
	if e.explained.Load() >= maxExplainedNodes || e.explained.Add(1) > maxExplainedNodes {
		return fwk.NewStatus(code, reason.Summary)
	}
	return fwk.NewStatus(code, reason.Summary, "such as "+node.Node().Name+" ("+printable(reason.Detail())+")")
}

// Unresolvable rejects a pod on every node, for a cause that preemption cannot resolve.
func Unresolvable(err error) *fwk.Status {
	return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, printable(err.Error()))
}

// printable spells out "%", which kube-scheduler garbles because it uses a status's message as a format string.
func printable(text string) string { return strings.ReplaceAll(text, "%", " percent") }

// Skip tells the framework to leave a plugin out of the next phase.
func Skip() *fwk.Status { return fwk.NewStatus(fwk.Skip) }

// Read returns what a plugin stored, or nil if its PreFilter did not run.
func Read[T fwk.StateData](state fwk.CycleState, key fwk.StateKey) T {
	stored, _ := state.Read(key)
	typed, _ := stored.(T)
	return typed
}

// Pods yields a node's pods.
func Pods(node fwk.NodeInfo) iter.Seq[*corev1.Pod] {
	return func(yield func(*corev1.Pod) bool) {
		for _, pod := range node.GetPods() {
			if !yield(pod.GetPod()) {
				return
			}
		}
	}
}

// Amounts converts a NodeInfo's totals.
func Amounts(total fwk.Resource) placement.Amounts {
	amounts := placement.Amounts{placement.CPU: total.GetMilliCPU(), placement.Memory: total.GetMemory()}
	for name, amount := range total.GetScalarResources() {
		if r, ok := placement.ResourceNamed(name); ok {
			amounts[r] = amount
		}
	}
	return amounts
}

// PluginDefaults has default implementations of framework methods, for a plugin to embed. It suits a plugin that judges
// a node by the NodeInfo that it is given, and a pod by the pod's own fields.
type PluginDefaults struct{}

// PreFilterExtensions implements fwk.PreFilterPlugin: preemption's changes show in the NodeInfo.
func (PluginDefaults) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

// ScoreExtensions implements fwk.ScorePlugin.
func (PluginDefaults) ScoreExtensions() fwk.ScoreExtensions { return nil }

// SignPod implements fwk.SignPlugin, without which the scheduler would stop reusing scores for identical pods.
func (PluginDefaults) SignPod(_ context.Context, pod *corev1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	signature := struct {
		Namespace           string
		Workload            extension.Workload
		Labels, Annotations map[string]string
		Priority            *int32
		Resources           []*corev1.ResourceRequirements
	}{pod.Namespace, extension.WorkloadOf(pod), pod.Labels, pod.Annotations, pod.Spec.Priority,
		[]*corev1.ResourceRequirements{pod.Spec.Resources}}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			signature.Resources = append(signature.Resources, &containers[i].Resources)
		}
	}
	return []fwk.SignFragment{{Key: "headroom.dev/pod", Value: signature}}, nil
}

// Activate moves pods to the scheduler's active queue.
func Activate(ctx context.Context, queue fwk.PodActivator, pods []*corev1.Pod) {
	// One at a time, since the random order of a map would decide which of two pods of equal priority goes first.
	for _, pod := range pods {
		queue.Activate(klog.FromContext(ctx), map[string]*corev1.Pod{string(pod.UID): pod})
	}
}

// On names an event that may make an unschedulable pod fit.
func On(resource fwk.EventResource, action fwk.ActionType) fwk.ClusterEventWithHint {
	return fwk.ClusterEventWithHint{Event: fwk.ClusterEvent{Resource: resource, ActionType: action}}
}

// OnlyIf is On with a queueing hint: the pod is requeued if mayHelp says so of the changed object.
func OnlyIf(
	resource fwk.EventResource, action fwk.ActionType, mayHelp func(pod *corev1.Pod, old, object any) bool,
) fwk.ClusterEventWithHint {
	return fwk.ClusterEventWithHint{
		Event: fwk.ClusterEvent{Resource: resource, ActionType: action},
		QueueingHintFn: func(_ klog.Logger, pod *corev1.Pod, old, object any) (fwk.QueueingHint, error) {
			if mayHelp(pod, old, object) {
				return fwk.Queue, nil
			}
			return fwk.QueueSkip, nil
		},
	}
}

// OnPodEdit is a change to the unschedulable pod's own labels, annotations or spec. The scheduler's update of the
// pod's status does not count.
func OnPodEdit() fwk.ClusterEventWithHint {
	return OnlyIf(fwk.TargetPod, fwk.Update, func(_ *corev1.Pod, old, object any) bool {
		before, _ := old.(*corev1.Pod)
		after, _ := object.(*corev1.Pod)
		return before == nil || after == nil || !maps.Equal(before.Labels, after.Labels) ||
			!maps.Equal(before.Annotations, after.Annotations) || !equality.Semantic.DeepEqual(&before.Spec, &after.Spec)
	})
}
