// Package servicesfirst tests on a real kubelet that batch never costs a service its place.
// Services here have no class, and batch comes first. `make test` runs it on the newest and the oldest Kubernetes.
package servicesfirst

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/labtest"
)

const (
	// slots stands for the kubelet's 110.
	slots         = 10
	kubeletConfig = "maxPods: 10"
	busyLoop      = "while :; do :; done"
)

var shared = labtest.Shared{Options: lab.Options{
	KubeletConfig: kubeletConfig,
	Without:       []lab.Component{lab.KoordScheduler, lab.Descheduler},
	// Mid would otherwise wait for a day of history.
	Colocation: lab.GenerousColocation[:len(lab.GenerousColocation)-1] +
		`, "midReclaimMode": "static", "midStaticCPUReservedPercent": 100, "midStaticMemoryReservedPercent": 50}`,
}}

func TestMain(m *testing.M) { shared.Main(m) }

// use returns the lab once it has no pods, since these tests fill its node.
func use(t *testing.T) *labtest.Case {
	t.Helper()
	c := shared.Use(t)
	awaitEmptyNode(t, c)
	return c
}

func awaitEmptyNode(t *testing.T, c *labtest.Case) {
	t.Helper()
	c.Eventually("the node to be empty", func() error {
		pods, err := c.Client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{})
		if err == nil && len(pods.Items) > 0 {
			return fmt.Errorf("%s is there", pods.Items[0].Name)
		}
		return err
	})
}

func allocatable(t *testing.T, c *labtest.Case) *corev1.ResourceList {
	t.Helper()
	node, err := c.Node(t.Context())
	c.Must(err)
	return &node.Status.Allocatable
}

// undisturbed fails unless a pod still runs the container that it had.
func undisturbed(t *testing.T, c *labtest.Case, pod *corev1.Pod) {
	t.Helper()
	if now := c.Await(pod, lab.Ready); now.DeletionTimestamp != nil || now.Status.ContainerStatuses[0].ContainerID != pod.Status.ContainerStatuses[0].ContainerID {
		t.Errorf("%s was disturbed: %+v", pod.Name, now.Status)
	}
}
