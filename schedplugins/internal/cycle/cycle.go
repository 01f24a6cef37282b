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

// explained is for how many nodes one plugin adds details to a pod's event. The event lists every distinct reason, so
// details for all nodes would bury the counts.
const explained = 3

// Explainer turns one cycle's unschedulable reasons into statuses.
type Explainer struct{ given atomic.Int32 }

// Status returns nil for a nil reason.
func (e *Explainer) Status(node fwk.NodeInfo, reason *unschedulable.Reason) *fwk.Status {
	if reason == nil {
		return nil
	}
	code := fwk.Unschedulable
	if reason.Unresolvable {
		code = fwk.UnschedulableAndUnresolvable
	}
	if e.given.Load() >= explained || e.given.Add(1) > explained {
		return fwk.NewStatus(code, reason.Summary)
	}
	return fwk.NewStatus(code, reason.Summary, "such as "+node.Node().Name+" ("+printable(reason.Detail())+")")
}

// Invalid rejects a pod on every node, for a cause that preemption cannot resolve.
func Invalid(err error) *fwk.Status {
	return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, printable(err.Error()))
}

// printable spells out the one character that kube-scheduler garbles, by using a message as a format.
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

// Stateless is embedded by a plugin that judges a node by the NodeInfo that it is given, and a pod by its own fields.
type Stateless struct{}

// PreFilterExtensions implements fwk.PreFilterPlugin: preemption's changes show in the NodeInfo.
func (Stateless) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

// ScoreExtensions implements fwk.ScorePlugin.
func (Stateless) ScoreExtensions() fwk.ScoreExtensions { return nil }

// SignPod implements fwk.SignPlugin, without which the scheduler would stop reusing scores for like pods.
func (Stateless) SignPod(_ context.Context, pod *corev1.Pod) ([]fwk.SignFragment, *fwk.Status) {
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

// Activate has pods tried again at once.
func Activate(ctx context.Context, queue fwk.PodActivator, pods []*corev1.Pod) {
	// One at a time, since the order of a map would decide who is first among equals.
	for _, pod := range pods {
		queue.Activate(klog.FromContext(ctx), map[string]*corev1.Pod{string(pod.UID): pod})
	}
}

// On names an event that may make an unschedulable pod fit.
func On(resource fwk.EventResource, action fwk.ActionType) fwk.ClusterEventWithHint {
	return fwk.ClusterEventWithHint{Event: fwk.ClusterEvent{Resource: resource, ActionType: action}}
}

// OnPodEdit is a change to the unschedulable pod itself. Without its hint, the scheduler's own status update would
// count as one.
func OnPodEdit() fwk.ClusterEventWithHint {
	event := On(fwk.TargetPod, fwk.Update)
	event.QueueingHintFn = func(_ klog.Logger, _ *corev1.Pod, old, object any) (fwk.QueueingHint, error) {
		before, _ := old.(*corev1.Pod)
		after, _ := object.(*corev1.Pod)
		if before != nil && after != nil && maps.Equal(before.Labels, after.Labels) &&
			maps.Equal(before.Annotations, after.Annotations) &&
			equality.Semantic.DeepEqual(&before.Spec, &after.Spec) {
			return fwk.QueueSkip, nil
		}
		return fwk.Queue, nil
	}
	return event
}
