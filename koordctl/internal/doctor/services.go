package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/utils/ptr"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/koordctl/internal/localnode"
	"headroom.dev/headroom/koordctl/internal/readmit"
)

func checkPriorityClasses(ctx context.Context, client *localnode.Client) Check {
	classes, err := kube.GetPath[schedulingv1.PriorityClassList](ctx, client.Client, "/apis/scheduling.k8s.io/v1/priorityclasses")
	if err != nil {
		return skipped("priorities", err.Error())
	}
	return priorityClassesCheck(classes.Items)
}

func priorityClassesCheck(classes []schedulingv1.PriorityClass) Check {
	const name = "priorities"
	var outranking []string
	for _, class := range classes {
		if class.Value >= 0 && extension.PriorityClassOf(class.Name, class.Value).Lent() {
			outranking = append(outranking, fmt.Sprintf("%s (%d)", class.Name, class.Value))
		}
	}
	if len(outranking) == 0 {
		return ok(name, "no PriorityClass for lent work outranks services")
	}
	check := warn(name, "these PriorityClasses count as mid, batch or free, and outrank services that name no class: "+
		strings.Join(outranking, ", "),
		"create those for lent work again with negative values, and those for services outside 3000-3999, 5000-5999 and 7000-7999")
	check.Cost = "their pods can preempt such a service, and the kubelet evicts it first"
	return check
}

func podChecks(ctx context.Context, client *localnode.Client, node *corev1.Node) []Check {
	pods, err := client.PodsOn(ctx, node.Name)
	if err != nil {
		return []Check{skipped("lent-pods", err.Error()), skipped("restart", err.Error())}
	}
	return []Check{lentPodsCheck(pods), restartCheck(node, pods)}
}

func lentPodsCheck(pods []corev1.Pod) Check {
	const name = "lent-pods"
	var lines []string
	for i := range pods {
		pod := &pods[i]
		if !extension.Borrows(pod) || extension.Ended(pod) {
			continue
		}
		faults := countedAsOrdinary(pod)
		if priority := ptr.Deref(pod.Spec.Priority, 0); priority >= 0 {
			faults = append(faults, fmt.Sprintf("has priority %d", priority))
		}
		if len(faults) > 0 {
			lines = append(lines, fmt.Sprintf("\n  %s/%s: %s", pod.Namespace, pod.Name, strings.Join(faults, ", ")))
		}
	}
	if len(lines) == 0 {
		return ok(name, "no pod on lent resources can cost a service its place")
	}
	check := warn(name, "these pods run on what is lent, and can cost a service its place:"+strings.Join(lines, ""),
		"let them finish, or delete them so that they are created again")
	check.Cost = "a service may stay Pending, fail at a kubelet restart, or be evicted before them"
	return check
}

// countedAsOrdinary lists the cpu and memory that a pod's status has and its spec does not.
func countedAsOrdinary(pod *corev1.Pod) (faults []string) {
	note := func(kind string, resource corev1.ResourceName, spec, status corev1.ResourceList) {
		asked, reported := spec[resource], status[resource]
		fault := fmt.Sprintf("its status has %s.%s %s", kind, resource, &reported)
		if asked.IsZero() && !reported.IsZero() && !slices.Contains(faults, fault) {
			faults = append(faults, fault)
		}
	}
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		i := slices.IndexFunc(statuses, func(status corev1.ContainerStatus) bool { return status.Name == container.Name })
		if i < 0 || statuses[i].Resources == nil {
			continue
		}
		note("requests", corev1.ResourceCPU, container.Resources.Requests, statuses[i].Resources.Requests)
		// A container without limits of its own has those of spec.resources.
		if pod.Spec.Resources == nil {
			note("limits", corev1.ResourceCPU, container.Resources.Limits, statuses[i].Resources.Limits)
			note("limits", corev1.ResourceMemory, container.Resources.Limits, statuses[i].Resources.Limits)
		}
	}
	if whole := pod.Status.Resources; whole != nil {
		note("requests", corev1.ResourceCPU, extension.DesiredRequests(pod), whole.Requests)
	}
	return faults
}

func restartCheck(node *corev1.Node, pods []corev1.Pod) Check {
	const name = "restart"
	if victims := readmit.Victims(node, pods); len(victims) > 0 {
		return warn(name, readmit.Describe(victims), "move those pods or drain the node before anything restarts the kubelet")
	}
	return ok(name, "every pod would survive a kubelet restart")
}
