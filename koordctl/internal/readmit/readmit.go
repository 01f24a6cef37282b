// Package readmit predicts which pods a kubelet restart would kill.
//
// A starting kubelet admits its pods again, oldest first, against the Node object as it is then.
// Each is judged by its spec, and then counts against the later ones by its status too.
// A pod that no longer fits is stopped and marked Failed, however long it has been running.
// Extended resources are not reset by a restart: that needs an empty device-plugins directory,
// and a kubelet that has run leaves its socket there.
package readmit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/version"
	podresource "k8s.io/component-helpers/resource"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/koordctl/internal/localnode"
)

// Victim is a pod that would fail.
type Victim struct {
	Namespace, Name string
	Reason          string
}

// Describe names the victims, one a line.
func Describe(victims []Victim) string {
	var text strings.Builder
	text.WriteString("a kubelet restart would kill these pods, which would fail re-admission:")
	for _, v := range victims {
		fmt.Fprintf(&text, "\n  %s/%s: %s", v.Namespace, v.Name, v.Reason)
	}
	return text.String()
}

// Check reads the node and its pods, and returns the pods that a restart would kill.
func Check(ctx context.Context, client *localnode.Client) ([]Victim, error) {
	node, err := client.Node(ctx, client.NodeName)
	if err != nil {
		return nil, err
	}
	pods, err := client.PodsOn(ctx, client.NodeName)
	if err != nil {
		return nil, err
	}
	return Victims(node, pods), nil
}

// Victims replays admission.
func Victims(node *corev1.Node, pods []corev1.Pod) []Victim {
	pods = slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return extension.Ended(&pod) })
	// A critical pod gets its room at the cost of others, which is the same as coming first.
	slices.SortFunc(pods, func(a, b corev1.Pod) int {
		return cmp.Or(cmp.Compare(rank(&a), rank(&b)), a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	var victims []Victim
	used := corev1.ResourceList{}
	for _, pod := range pods {
		allocated := asAllocated(&pod)
		needs := withPodCount(extension.DesiredRequests(allocated))
		reason := cmp.Or(shortage(node.Status.Allocatable, used, needs), mismatch(node, &pod))
		switch {
		case reason == "":
			for name, request := range withPodCount(counted(node, allocated)) {
				request.Add(used[name])
				used[name] = request
			}
		case pod.DeletionTimestamp == nil:
			victims = append(victims, Victim{pod.Namespace, pod.Name, reason})
		}
	}
	return victims
}

// counted returns what a node's kubelet counts a pod as, once it has admitted it.
func counted(node *corev1.Node, pod *corev1.Pod) corev1.ResourceList {
	// The pod's own status counts from 1.36 if its spec has resources of its own, and from 1.37 always.
	// An unknown version is taken for the newest, which counts the most.
	podLevel := true
	kubelet, err := version.ParseGeneric(node.Status.NodeInfo.KubeletVersion)
	if err == nil && kubelet.LessThan(version.MajorMinor(1, 37)) {
		podLevel = kubelet.AtLeast(version.MajorMinor(1, 36)) && podresource.IsPodLevelRequestsSet(pod)
	}
	return podresource.PodRequests(pod, podresource.PodResourcesOptions{
		UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: podLevel,
	})
}

func withPodCount(requests corev1.ResourceList) corev1.ResourceList {
	requests[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	return requests
}

// asAllocated leaves out a resize that the kubelet has not accepted: it admits a pod again at the size that it has.
func asAllocated(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			if container.Name == status.Name && container.Resources.Requests != nil {
				maps.Copy(container.Resources.Requests, status.AllocatedResources)
			}
		}
	}
	if whole := pod.Spec.Resources; whole != nil {
		for name := range whole.Requests {
			if allocated, known := pod.Status.AllocatedResources[name]; known {
				allocated.Sub(pod.Spec.Overhead[name])
				whole.Requests[name] = allocated
			}
		}
	}
	return pod
}

func rank(pod *corev1.Pod) int {
	if extension.Critical(pod) {
		return 0
	}
	return 1
}

func shortage(allocatable, used, requests corev1.ResourceList) string {
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		request, taken := requests[name], used[name]
		limit, advertised := allocatable[name]
		if request.IsZero() || isExtended(name) && !advertised {
			continue
		}
		free := limit.DeepCopy()
		free.Sub(taken)
		if request.Cmp(free) > 0 {
			return fmt.Sprintf("needs %s of %s, with %s left of the node's %s", &request, name, &free, &limit)
		}
	}
	return ""
}

// isExtended is false for kubernetes.io/batch-cpu and its like, which Kubernetes takes for its own.
func isExtended(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}

func mismatch(node *corev1.Node, pod *corev1.Pod) string {
	if matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node); !matches {
		return "its node selector or affinity no longer matches the node's labels"
	}
	if _, static := pod.Annotations[corev1.MirrorPodAnnotationKey]; static {
		return ""
	}
	noExecute := func(taint *corev1.Taint) bool { return taint.Effect == corev1.TaintEffectNoExecute }
	// A pod can have a comparison in a toleration only where the cluster allows those.
	taint, found := corev1helpers.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Spec.Tolerations, noExecute, true)
	if found {
		return "it does not tolerate the node's taint " + taint.ToString()
	}
	return ""
}
