package main

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/cpuset"
	"k8s.io/utils/ptr"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/e2e/internal/lab"
)

// witness checks what has to be true at every moment, faults or not.
type witness struct {
	lab      *lab.Lab
	findings *findings
	// first is the container that each pod was first seen running.
	first map[types.UID]string
}

func newWitness(l *lab.Lab, f *findings) *witness {
	return &witness{lab: l, findings: f, first: map[types.UID]string{}}
}

func (w *witness) look(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if pods, err := w.lab.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{}); err == nil {
		w.judge(pods.Items)
	}
}

func (w *witness) judge(pods []corev1.Pod) {
	for i := range pods {
		w.follow(&pods[i])
		w.keepsItsPlace(&pods[i])
	}
	for _, conflict := range conflicts(pods) {
		w.findings.miss(givenTwice, "%s", conflict)
	}
}

func (w *witness) follow(pod *corev1.Pod) {
	k, running := kindOf(pod), runningContainer(pod)
	first, seen := w.first[pod.UID]
	switch {
	case !seen && running != "":
		w.first[pod.UID] = running
		w.findings.count(started, 1)
		if k == exclusive || k == gpuService || k == gpuBatch {
			w.findings.count(allocations, 1)
		}
	case seen && running != first && !k.isBatch() && pod.DeletionTimestamp == nil:
		w.findings.miss(restarts, "pod %s ran %s, and is now %s with container %q: %s", pod.Name, first, pod.Status.Phase, running, pod.Status.Message)
	}
}

// keepsItsPlace checks that lent resources count as nothing else, and that nothing takes a plain service's place.
func (w *witness) keepsItsPlace(pod *corev1.Pod) {
	disrupted := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget || c.Reason == corev1.PodReasonUnschedulable
	})
	switch k := kindOf(pod); {
	case k.isBatch():
		if err := lab.CountedAsOrdinary(pod); err != nil {
			w.findings.miss(displaced, "%v", err)
		}
		if priority := ptr.Deref(pod.Spec.Priority, 0); priority >= 0 {
			w.findings.miss(displaced, "pod %s has priority %d", pod.Name, priority)
		}
	case k == plain && (disrupted || (pod.Status.Phase == corev1.PodFailed && pod.DeletionTimestamp == nil)):
		w.findings.miss(displaced, "pod %s was refused, preempted or evicted: %s %v", pod.Name, pod.Status.Message, pod.Status.Conditions)
	}
}

func runningContainer(pod *corev1.Pod) string {
	if statuses := pod.Status.ContainerStatuses; len(statuses) > 0 && statuses[0].State.Running != nil {
		return statuses[0].ContainerID
	}
	return ""
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

// ownCPUs returns what the scheduler gave a pod that has not finished.
func ownCPUs(pod *corev1.Pod) cpuset.CPUSet {
	if status, _ := extension.ReadResourceStatus(pod.Annotations); status != nil && !finished(pod) {
		return status.CPUSet.CPUSet
	}
	return cpuset.New()
}

// conflicts names each CPU that two pods were allocated, each GPU that is over 100%, and each pod that was bound without an allocation.
func conflicts(pods []corev1.Pod) (found []string) {
	owners, sharers, shares := map[int]string{}, map[int32][]string{}, map[int32]int64{}
	for i := range pods {
		pod := &pods[i]
		if pod.Spec.NodeName == "" || finished(pod) {
			continue
		}
		for _, cpu := range ownCPUs(pod).List() {
			if other, taken := owners[cpu]; taken {
				found = append(found, fmt.Sprintf("CPU %d belongs to %s and to %s", cpu, other, pod.Name))
			}
			owners[cpu] = pod.Name
		}
		var given int64
		if devices, _ := extension.ReadDeviceAllocations(pod.Annotations); devices != nil {
			for _, gpu := range devices.GPU {
				share := gpu.Resources[extension.GPUCore]
				given, shares[gpu.Minor], sharers[gpu.Minor] = given+share.Value(), shares[gpu.Minor]+share.Value(), append(sharers[gpu.Minor], pod.Name)
				if shares[gpu.Minor] > 100 {
					found = append(found, fmt.Sprintf("%v have %d%% of GPU %d", sharers[gpu.Minor], shares[gpu.Minor], gpu.Minor))
				}
			}
		}
		if given != extension.ReadDeviceRequest(pod).GPU || (kindOf(pod) == exclusive && ownCPUs(pod).IsEmpty()) {
			found = append(found, fmt.Sprintf("%s is bound with no record of its allocation", pod.Name))
		}
	}
	return found
}
