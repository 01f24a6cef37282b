package upstream

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/kubernetes"
	fwk "k8s.io/kube-scheduler/framework"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/apis/scheduling"
	"k8s.io/kubernetes/pkg/features"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"
)

// SystemCriticalPriority is the lowest priority of the system priority classes.
const SystemCriticalPriority = scheduling.SystemCriticalPriority

// NewCycleState returns an empty state. The plugin interfaces have no constructor for one.
func NewCycleState() fwk.CycleState { return framework.NewCycleState() }

// NewPodInfo parses a pod for NodeInfo.AddPodInfo.
func NewPodInfo(pod *corev1.Pod) (fwk.PodInfo, error) { return framework.NewPodInfo(pod) }

// NewNodeInfo adds up a node's pods.
func NewNodeInfo(node *corev1.Node, pods []*corev1.Pod) fwk.NodeInfo {
	info := framework.NewNodeInfo(pods...)
	info.SetNode(node)
	return info
}

// RunPreFilterPlugins prepares a new state for the Filter plugins. fwk.Handle leaves this method out.
// A plugin that answers Unschedulable, which preemption may resolve, does not keep the later ones from running.
func RunPreFilterPlugins(ctx context.Context, handle fwk.Handle, state fwk.CycleState, pod *corev1.Pod) (*fwk.Status, error) {
	profile, ok := handle.(framework.Framework)
	if !ok {
		return nil, errors.New("this scheduler framework cannot run its PreFilter plugins for a preemption")
	}
	_, status, _ := profile.RunPreFilterPlugins(ctx, state, pod)
	return status, nil
}

// PassesAllFilters reports whether every Filter plugin and extender accepts a node. An extender that fails is ignored.
// A Filter plugin may call it, since the framework takes no lock around Filter. That plugin's Filter is then called
// again, with state.
func PassesAllFilters(ctx context.Context, handle fwk.Handle, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo) bool {
	if !handle.RunFilterPluginsWithNominatedPods(ctx, state, pod, node).IsSuccess() {
		return false
	}
	return !slices.ContainsFunc(handle.Extenders(), func(extender fwk.Extender) bool {
		if !extender.IsFilter() || !extender.IsInterested(pod) {
			return false
		}
		passed, _, _, err := extender.Filter(pod, []fwk.NodeInfo{node})
		return err == nil && len(passed) == 0
	})
}

// AnnotateAssumedPod annotates the pod that Reserve was given. That is the very object in the scheduler's cache, and
// not the informer's. So later cycles find the annotation in the node's NodeInfo, until the pod is forgotten or bound.
func AnnotateAssumedPod(assumed *corev1.Pod, key, value string) {
	metav1.SetMetaDataAnnotation(&assumed.ObjectMeta, key, value)
}

// NodeVersion identifies the contents of a NodeInfo. No two nodes share a version, and any change gives a new one,
// even a change to a copy.
func NodeVersion(node fwk.NodeInfo) int64 { return node.GetGeneration() }

// NominatesWaitingPods reports whether kube-scheduler sets nominatedNodeName on a pod that waits at Permit, as it does
// from Kubernetes 1.35. If the pod is then rejected, it clears the field only if its informer shows it already.
func NominatesWaitingPods() bool {
	return utilfeature.DefaultFeatureGate.Enabled(features.NominatedNodeNameForExpectation)
}

// SetPodCondition patches one condition of a pod, with the retries of kube-scheduler's own preemption.
func SetPodCondition(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, condition corev1.PodCondition) error {
	status := pod.Status.DeepCopy()
	podutil.UpdatePodCondition(status, &condition)
	return schedulerutil.PatchPodStatus(ctx, client, pod.Name, pod.Namespace, &pod.Status, status)
}
