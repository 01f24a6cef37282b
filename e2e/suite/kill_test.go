package suite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/labtest"
)

func TestKillingDaemonsWhilePodsStartAndStop(t *testing.T) {
	c, ctx := shared.Use(t), t.Context()
	c.Unprotect()
	victims := []lab.Component{lab.Proxy, lab.Koordlet, lab.Containerd}
	limits := map[*corev1.Pod]lab.Limits{}
	batch := func(name string) *corev1.Pod {
		pod := c.Create(lab.NewPod(name).Batch("125", "500", "48Mi"))
		limits[pod] = lab.Limits{Shares: 128, QuotaMicros: 50_000, MemoryBytes: 48 << 20}
		return pod
	}
	service := c.Create(lab.NewPod("service").CPU("125m", "300m").Memory("32Mi", "64Mi"))
	limits[service] = lab.Limits{Shares: 128, QuotaMicros: 30_000, MemoryBytes: 64 << 20}
	steady := []*corev1.Pod{service, batch("steady")}
	var leaving []*corev1.Pod
	for _, victim := range victims {
		leaving = append(leaving, c.Create(lab.NewPod("leaves-with-"+string(victim)).Batch("125", "500", "48Mi")))
	}
	for _, pod := range append(steady, leaving...) {
		c.Await(pod, lab.Ready)
	}

	wasRunning := map[string]string{}
	for i, victim := range victims {
		for pod, id := range runningContainers(ctx, c) {
			wasRunning[pod] = cmp.Or(wasRunning[pod], id)
		}
		starting := batch("starts-before-" + string(victim))
		c.Must(c.Client.CoreV1().Pods(c.Namespace).Delete(ctx, leaving[i].Name, metav1.DeleteOptions{}))
		awaitKubeletAtWork(c, starting)
		c.Must(c.Kill(ctx, victim))
		late := batch("starts-without-" + string(victim))
		if victim == lab.Koordlet {
			// It starts with no hook, and the koordlet has to put it right afterwards.
			c.Await(late, lab.Ready)
		}
		c.Must(c.Start(ctx, victim))
	}

	for _, pod := range leaving {
		c.Must(c.DeletePod(ctx, pod))
	}
	for pod, want := range limits {
		c.Eventually("the limits of "+pod.Name, func() error {
			pod := c.Await(pod, lab.Ready)
			whole := want
			if pod.Status.QOSClass == corev1.PodQOSBestEffort {
				whole.Shares = 2
			}
			return errors.Join(c.ContainerCgroup(pod, "main").Check(want), c.PodCgroup(pod).Check(whole))
		})
	}
	running := runningContainers(ctx, c)
	for pod, id := range wasRunning {
		if !strings.HasPrefix(pod, "leaves-") && running[pod] != id {
			t.Errorf("the container of %s was %s and is now %q", pod, id, running[pod])
		}
	}
	if len(running) != len(limits) || len(wasRunning) < len(steady)+len(leaving) {
		t.Errorf("for %d pods these are running: %v; before the kills: %v", len(limits), running, wasRunning)
	}
}

// awaitKubeletAtWork returns once the pod has a cgroup, which the kubelet makes just before it runs the sandbox.
func awaitKubeletAtWork(c *labtest.Case, pod *corev1.Pod) {
	c.Eventually(fmt.Sprintf("the kubelet to begin on %s", pod.Name), func() error {
		_, err := os.Stat(c.PodCgroup(pod).File(lab.LimitFiles()[0]))
		return err
	})
}

// runningContainers asks containerd itself for the container of each of the test's pods.
func runningContainers(ctx context.Context, c *labtest.Case) map[string]string {
	conn, err := c.DialCRI(lab.ContainerdSocket)
	c.Must(err)
	defer conn.Close()
	list, err := cri.NewRuntimeServiceClient(conn).ListContainers(ctx, &cri.ListContainersRequest{Filter: &cri.ContainerFilter{
		State:         &cri.ContainerStateValue{State: cri.ContainerState_CONTAINER_RUNNING},
		LabelSelector: map[string]string{"io.kubernetes.pod.namespace": c.Namespace},
	}})
	c.Must(err)
	ids := map[string]string{}
	for _, container := range list.Containers {
		ids[container.Labels["io.kubernetes.pod.name"]] = container.Id
	}
	return ids
}
