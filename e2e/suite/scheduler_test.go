package suite

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/e2e/internal/lab"
)

func byKoordScheduler(pod *corev1.Pod, _ *corev1.Container) {
	pod.Spec.SchedulerName = "koord-scheduler"
}

// It takes a CPU from every other pod, so it does not run beside other tests.
func TestKoordSchedulerGivesACPUThatTheKoordletApplies(t *testing.T) {
	c := shared.Use(t)
	c.IgnoreLoad()
	pod := c.Run(lab.NewPod("exclusive").Class(extension.QoSLSE, extension.PriorityProd).CPU("1", "1").Memory("32Mi", "32Mi").With(byKoordScheduler))
	given, err := extension.ReadResourceStatus(pod.Annotations)
	if err != nil || given == nil || given.CPUSet.Size() != 1 {
		t.Fatalf("the pod was given %+v (%v), want one CPU", given, err)
	}
	allowed := c.Kubectl("exec", pod.Name, "--", "grep", "Cpus_allowed_list", "/proc/1/status")
	if want := "Cpus_allowed_list:\t" + given.CPUSet.String(); strings.TrimSpace(allowed) != want {
		t.Errorf("the pod runs with %q, want %q", allowed, want)
	}
	c.Must(c.DeletePod(t.Context(), pod))
}
