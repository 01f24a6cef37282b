package apiclient

import (
	"log/slog"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/controlplane"
)

func testDeletePod(t *testing.T, env *controlplane.Env) {
	check, ctx, pods := testenv.ChecksOf(t), t.Context(), env.Client.CoreV1().Pods(metav1.NamespaceDefault)
	pod, err := pods.Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "job"},
		Spec:       corev1.PodSpec{NodeName: "full", Containers: []corev1.Container{{Name: "main", Image: "none"}}},
	}, metav1.CreateOptions{})
	check.Must(err)
	pod.Status.Phase = corev1.PodRunning
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	pod, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	check.Must(err)
	config, err := env.ConfigFor(controlplane.Node("full"))
	check.Must(err)
	client, err := New(slog.New(slog.DiscardHandler), config, "full")
	check.Must(err)

	type state struct {
		GraceSeconds *int64
		Conditions   map[corev1.PodConditionType]string
	}
	expect := func(when string, want state) {
		t.Helper()
		current, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		check.Must(err)
		got := state{current.DeletionGracePeriodSeconds, map[corev1.PodConditionType]string{}}
		for _, condition := range current.Status.Conditions {
			got.Conditions[condition.Type] = string(condition.Status)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", when, diff)
		}
	}
	options := metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))}
	earlier := kube.PodReference(pod)
	earlier.UID = "of-an-earlier-pod"
	if err := client.DeletePod(ctx, earlier, "why", options); err == nil {
		t.Error("another UID gave no error")
	}
	expect("with another UID", state{Conditions: map[corev1.PodConditionType]string{corev1.PodReady: "True"}})

	// NodeRestriction has its own cache of pods.
	check.Must(testenv.Await(ctx, "the deletion", func() error { return client.DeletePod(ctx, kube.PodReference(pod), "why", options) }))
	expect("with its UID", state{options.GracePeriodSeconds, map[corev1.PodConditionType]string{corev1.PodReady: "True", corev1.DisruptionTarget: "True"}})
}
