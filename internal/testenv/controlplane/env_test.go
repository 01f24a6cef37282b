package controlplane_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"headroom.dev/headroom/internal/testenv/controlplane"
)

func TestBedServesCRDsRestrictsNodesAndSurvivesARestart(t *testing.T) {
	env, ctx := controlplane.New(t, controlplane.Options{}), t.Context()
	if _, err := env.Client.Discovery().ServerResourcesForGroupVersion("slo.koordinator.sh/v1alpha1"); err != nil {
		t.Error(err)
	}

	config, err := env.ConfigFor(controlplane.Node("a"))
	if err != nil {
		t.Fatal(err)
	}
	register := func(name string) error {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
		_, err := kubernetes.NewForConfigOrDie(config).CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
		return err
	}
	if err := register("a"); err != nil {
		t.Errorf("node a registers itself: %v", err)
	}
	if err := register("b"); !apierrors.IsForbidden(err) {
		t.Errorf("node a registers node b: got %v, want Forbidden", err)
	}

	env.StopAPIServer()
	if controlplane.Ready(ctx, env.Client) == nil {
		t.Error("the API server answers after being stopped")
	}
	if err := env.StartAPIServer(ctx); err != nil {
		t.Fatal(err)
	}
	if _, err := env.Client.CoreV1().Nodes().Get(ctx, "a", metav1.GetOptions{}); err != nil {
		t.Errorf("after a restart: %v", err)
	}
}
