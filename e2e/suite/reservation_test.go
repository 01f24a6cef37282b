package suite

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/e2e/internal/lab"
)

// It fills the node's memory, so it does not run beside other tests.
func TestADeploymentsPodTakesItsReservationOnAFullNode(t *testing.T) {
	c := shared.Use(t)
	c.IgnoreLoad()
	const reserved = 64 << 20
	c.Must(c.Apply(t.Context(), fmt.Appendf(nil, `{apiVersion: scheduling.koordinator.sh/v1alpha1, kind: Reservation, metadata: {name: %[1]s}, spec: {ttl: 30m,
  owners: [{controller: {kind: Deployment, name: web, namespace: %[1]s}}], template: {spec: {containers: [{resources: {requests: {memory: %[2]d}}}]}}}}`, c.Namespace, reserved)))
	awaitPhase := func(want string) {
		c.Eventually("the Reservation to be "+want, func() error {
			if row := c.Kubectl("get", "reservation", c.Namespace, "--output=wide", "--no-headers"); !strings.Contains(row, " "+want+" ") {
				return fmt.Errorf("it is %s", row)
			}
			return nil
		})
	}
	awaitPhase("Available")

	c.Eventually("earlier tests' pods to be gone", func() error {
		pods, err := c.Client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{LabelSelector: "!" + extension.LabelPlaceholderFor})
		if err == nil && len(pods.Items) > 0 {
			return fmt.Errorf("%s is there", pods.Items[0].Name)
		}
		return err
	})
	nodes, err := c.Client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	c.Must(err)
	needing := func(name string, bytes int64) *lab.Pod {
		return lab.NewPod(name).Memory(fmt.Sprint(bytes), fmt.Sprint(bytes)).With(byKoordScheduler)
	}
	filler := c.Run(needing("filler", nodes.Items[0].Status.Allocatable.Memory().Value()-reserved))
	stranger := c.Await(c.Create(needing("stranger", reserved)), func(pod *corev1.Pod) bool {
		return len(pod.Status.Conditions) > 0 && strings.Contains(pod.Status.Conditions[0].Message, "had their free room reserved")
	})
	stock := c.Await(c.Create(lab.NewPod("stock").Memory(fmt.Sprint(reserved), fmt.Sprint(reserved))), func(pod *corev1.Pod) bool {
		return len(pod.Status.Conditions) > 0 && strings.Contains(pod.Status.Conditions[0].Message, "Insufficient memory")
	})

	labels := map[string]string{"app": "web"}
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: needing("web", reserved).Spec}
	template.Spec.RestartPolicy = corev1.RestartPolicyAlways
	_, err = c.Client.AppsV1().Deployments(c.Namespace).Create(t.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: template},
	}, metav1.CreateOptions{})
	c.Must(err)
	awaitPhase("Succeeded")
	name := c.Kubectl("get", "reservation", c.Namespace, "--output=jsonpath={.status.currentOwners[0].name}")
	owner := c.Await(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: name}}, lab.Ready)
	if given, err := extension.ReadReservationAllocated(owner); given.Name != c.Namespace {
		t.Errorf("%s was given %v (%v)", name, given, err)
	}

	c.Must(c.DeletePod(t.Context(), filler))
	c.Await(stranger, lab.Ready)
	c.Await(stock, lab.Ready)
	c.Kubectl("delete", "reservation", c.Namespace)
}
