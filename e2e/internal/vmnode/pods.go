package vmnode

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Pod returns a pod for this node with one busybox container, "main", that runs
// the command or else sleeps.
func Pod(name string, command ...string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name, Labels: map[string]string{}},
		Spec: corev1.PodSpec{
			NodeName:                      Name,
			TerminationGracePeriodSeconds: new(int64(1)),
			Containers: []corev1.Container{
				{Name: "main", Image: "localhost/busybox:vm", ImagePullPolicy: corev1.PullNever, Command: command},
			},
		},
	}
}

// RunPod creates a pod and returns it once it runs.
func (n *Node) RunPod(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	if _, err := n.API.Client.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	return n.AwaitRunning(ctx, pod)
}

// AwaitRunning returns a pod as it is once each of its containers has a process in the guest.
func (n *Node) AwaitRunning(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	var current *corev1.Pod
	err := Await(ctx, "pod "+pod.Name+" to run", func() (err error) {
		if current, err = n.API.Client.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{}); err != nil {
			return err
		}
		for _, container := range current.Spec.Containers {
			if _, err := n.Process(ctx, current, container.Name); err != nil {
				return err
			}
		}
		return nil
	})
	return current, err
}

// Process is a container's first process, as the guest sees it.
type Process struct {
	PID string
	// Cgroup is its directory on cgroup v2.
	Cgroup string
}

// Process finds the container that pod's status names.
func (n *Node) Process(ctx context.Context, pod *corev1.Pod, container string) (Process, error) {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name != container || status.State.Running == nil {
			continue
		}
		found, err := n.Shell(ctx, `pid=$(<"/run/containerd/io.containerd.runtime.v2.task/k8s.io/$1/init.pid")
			cgroups=$(</proc/$pid/cgroup)
			echo "$pid /sys/fs/cgroup${cgroups##*0::}"`, strings.TrimPrefix(status.ContainerID, "containerd://"))
		pid, cgroup, _ := strings.Cut(found, " ")
		return Process{PID: pid, Cgroup: cgroup}, err
	}
	return Process{}, fmt.Errorf("container %s of pod %s is not running: %s", container, pod.Name, pod.Status.String())
}

// DeletePod returns once the kubelet has finished with a pod.
func (n *Node) DeletePod(ctx context.Context, pod *corev1.Pod) error {
	pods := n.API.Client.CoreV1().Pods(pod.Namespace)
	if err := pods.Delete(ctx, pod.Name, metav1.DeleteOptions{}); err != nil {
		return err
	}
	return Await(ctx, "pod "+pod.Name+" to go", func() error {
		left, err := pods.List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + pod.Name})
		if err == nil && len(left.Items) > 0 {
			return fmt.Errorf("it is %s", left.Items[0].Status.Phase)
		}
		return err
	})
}
