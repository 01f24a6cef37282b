package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/internal/testenv/verdict"
)

// measureGrowth takes the kubelet's place, since no one machine runs ten times 110 pods. Its pods have real objects and
// real cgroups, and a sleeping process each. Both sizes are measured that way.
func measureGrowth(ctx context.Context, l *lab.Lab, window time.Duration, line *verdict.Line) error {
	if err := errors.Join(l.Stop(ctx, lab.Kubelet), l.Stop(ctx, lab.ControllerManager)); err != nil {
		return err
	}
	var costs []cost
	made := 0
	for _, size := range []int{pods, 10 * pods} {
		log.Printf("making the cgroups of %d pods", size)
		var sandboxes []string
		for ; made < size; made++ {
			sandbox, err := makePod(ctx, l, made)
			if err != nil {
				return err
			}
			sandboxes = append(sandboxes, sandbox)
		}
		const populate = `for group; do sleep 9999 >/dev/null 2>&1 & for file in /sys/fs/cgroup$group/cgroup.procs /sys/fs/cgroup/*$group/cgroup.procs; do
			[ ! -e $file ] || echo $! >$file; done; done`
		if _, err := l.Exec(ctx, "sh", append([]string{"-ec", populate, "sh"}, sandboxes...)...); err != nil {
			return err
		}
		if err := awaitMeasured(ctx, l, 2*size); err != nil {
			return err
		}
		cost, err := costsOver(ctx, l, window, lab.Koordlet)
		if err != nil {
			return err
		}
		costs = append(costs, cost...)
	}
	cpu, memory := costs[1].percent/costs[0].percent, costs[1].PeakMiB/costs[0].PeakMiB
	line.Add(max(cpu, memory) <= maxGrowth, "ten times the cgroups: %.1fx the CPU, %.1fx the memory (at most %gx)", cpu, memory, maxGrowth)
	return nil
}

// makePod returns the cgroup of the pod's sandbox.
func makePod(ctx context.Context, l *lab.Lab, i int) (string, error) {
	wanted := workload(i, lab.Image)
	wanted.Spec.NodeName = lab.NodeName
	pod, err := l.CreatePod(ctx, "default", wanted)
	if err != nil {
		return "", err
	}
	parent := l.PodCgroup(pod).Name
	groups := []string{parent + "/sandbox"}
	pod.Status.Phase = corev1.PodRunning
	for j, container := range pod.Spec.Containers {
		id := fmt.Sprintf("%063d%d", i, j)
		groups = append(groups, parent+"/"+id)
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, ContainerID: "containerd://" + id, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
		})
	}
	for _, group := range groups {
		if err := makeCgroup(l, group); err != nil {
			return "", err
		}
	}
	_, err = l.Client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return groups[0], err
}

// makeCgroup makes a cgroup and those above it, with all that a runtime would give them.
func makeCgroup(l *lab.Lab, name string) error {
	hierarchies := []string{"cpu", "cpuacct", "cpuset", "memory", "blkio", "unified"}
	if lab.CgroupV2() {
		hierarchies = []string{""}
	}
	for _, hierarchy := range hierarchies {
		parent := l.Path(filepath.Join("/sys/fs/cgroup", hierarchy))
		if _, err := os.Stat(parent); err != nil {
			continue
		}
		for element := range strings.SplitSeq(name[1:], "/") {
			dir := filepath.Join(parent, element)
			if err := os.Mkdir(dir, 0o755); err == nil {
				if err := inherit(hierarchy, parent, dir); err != nil {
					return err
				}
			} else if !errors.Is(err, os.ErrExist) {
				return err
			}
			parent = dir
		}
	}
	return nil
}

func inherit(hierarchy, parent, dir string) (err error) {
	switch hierarchy {
	case "cpuset":
		for _, file := range []string{"/cpuset.cpus", "/cpuset.mems"} {
			value, readErr := os.ReadFile(parent + file)
			err = errors.Join(err, readErr, os.WriteFile(dir+file, value, 0))
		}
	case "":
		controllers, _ := os.ReadFile(parent + "/cgroup.controllers")
		for controller := range strings.FieldsSeq(string(controllers)) {
			err = errors.Join(err, os.WriteFile(parent+"/cgroup.subtree_control", []byte("+"+controller), 0))
		}
	}
	return err
}
