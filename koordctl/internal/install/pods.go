package install

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/kube"
)

// livePods returns the pods that match, among those that have not ended and are no placeholders.
func (s *session) livePods(ctx context.Context, matches func(*corev1.Pod) bool) (pods []*corev1.Pod, err error) {
	err = s.api.Pods.Each(ctx, func(pod *corev1.Pod) {
		if !extension.Ended(pod) && pod.Namespace != extension.PlaceholderNamespace && matches(pod) {
			pods = append(pods, pod)
		}
	})
	return pods, err
}

func namesOf(pods []*corev1.Pod) string {
	var names []string
	for _, pod := range pods {
		names = append(names, pod.Namespace+"/"+pod.Name)
	}
	return some(names)
}

func borrows(pod *corev1.Pod) bool { return extension.Tier(pod) != extension.PriorityNone }

// needsHeadroomNow is true for a pod that only Headroom keeps within its limits, or that only Headroom can schedule.
func needsHeadroomNow(pod *corev1.Pod) bool {
	return borrows(pod) || (pod.Spec.NodeName == "" && pod.Spec.SchedulerName == schedulerName)
}

// checkSafe refuses an uninstall that something would undo, or that would harm a workload.
func (u *uninstaller) checkSafe(ctx context.Context) error {
	for _, o := range u.installed {
		if tool := gitOpsTool(o); tool != "" && !stays(o) {
			return refusal("%s manages %s and would put it back: suspend it there, then pass --force", tool, describe(o))
		}
		if o.GetKind() == kindDaemonSet && o.GetName() == "yarn-node-manager" {
			return refusal("%s may run YARN's tasks: drain it and set the chart's yarn.enabled to false, or pass --force", describe(o))
		}
	}
	dependent, err := u.dependentWorkloads(ctx)
	if err != nil {
		return err
	}
	if len(dependent) > 0 {
		return refusal("these workloads name %s or ask for lent resources themselves, so their next pods would stay Pending: %s; "+
			"change or delete them first, or pass --force", schedulerName, some(dependent))
	}
	var amplified []string
	err = u.api.Nodes.Each(ctx, func(node *corev1.Node) {
		if node.Annotations[extension.AnnotationRawAllocatable] != "" {
			amplified = append(amplified, node.Name)
		}
	})
	if err == nil && len(amplified) > 0 {
		return refusal("these nodes' allocatable is amplified, so services may not fit once it is not: %s; "+
			"switch amplification off first, or pass --force", some(amplified))
	}
	return err
}

// drain waits until no pod needs Headroom. Meanwhile the manager replaces the deleted profiles' Pending pods by ordinary ones.
func (u *uninstaller) drain(ctx context.Context) error {
	if u.dryRun {
		pods, err := u.livePods(ctx, needsHeadroomNow)
		if len(pods) > 0 {
			u.changing("Waiting for these pods to go, or evicting them with --evict: %s", namesOf(pods))
		}
		return err
	}
	err := u.await(ctx, "the pods on lent resources to go", u.timeout, func(ctx context.Context) error {
		pods, err := u.livePods(ctx, needsHeadroomNow)
		if err != nil {
			return err
		}
		if len(pods) == 0 {
			return nil
		}
		return errors.Join(errors.New("left: "+namesOf(pods)), u.evictAll(ctx, pods))
	})
	if err != nil && !u.evict {
		return fmt.Errorf("%w\nfix: run this again when they have finished, or pass --evict. Headroom goes on protecting services until then", err)
	}
	return err
}

// evictAll returns the first refusal, such as a disruption budget's.
func (u *uninstaller) evictAll(ctx context.Context, pods []*corev1.Pod) (first error) {
	for _, pod := range pods {
		if !u.evict || pod.DeletionTimestamp != nil {
			continue
		}
		err := u.api.Evict(ctx, kube.PodReference(pod), metav1.DeleteOptions{})
		if first == nil && err != nil && !apierrors.IsNotFound(err) {
			first = fmt.Errorf("evict %s/%s: %w", pod.Namespace, pod.Name, err)
		}
	}
	return first
}

// releaseGatedPods removes the gate that only the manager would. It runs twice, since the API server goes on
// calling a deleted webhook for a moment.
func (u *uninstaller) releaseGatedPods(ctx context.Context) error {
	gated, err := u.livePods(ctx, func(pod *corev1.Pod) bool {
		return slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: extension.SchedulingGateQuota})
	})
	if err != nil || len(gated) == 0 || !u.changing("Removing the scheduling gate %s from %s", extension.SchedulingGateQuota, namesOf(gated)) {
		return err
	}
	patch := fmt.Appendf(nil, `{"spec": {"schedulingGates": [{"$patch": "delete", "name": %q}]}}`, extension.SchedulingGateQuota)
	for _, pod := range gated {
		_, err := u.api.Pods.In(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("release pod %s/%s: %w", pod.Namespace, pod.Name, err)
		}
	}
	return nil
}
