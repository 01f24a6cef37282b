package suite

import (
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/sandbox"
)

// The chart runs the koordlet in such a pod.
func TestAPrivilegedPodCannotSwitchTheMachinesSISUtil(t *testing.T) {
	t.Parallel()
	c := shared.Use(t)
	pod := c.Run(lab.NewPod("privileged").With(func(pod *corev1.Pod, container *corev1.Container) {
		pod.Spec.HostPID = true
		container.SecurityContext = &corev1.SecurityContext{Privileged: new(true)}
	}))
	mounts := c.Kubectl("exec", pod.Name, "--", "cat", "/proc/self/mounts")
	if strings.Contains(mounts, " debugfs ") {
		t.Errorf("it has debugfs:\n%s", mounts)
	}
	_, missing := os.Stat(sandbox.SISUtilSysctl)
	if missing == nil && !strings.Contains(mounts, sandbox.SISUtilSysctl+" proc ro,") {
		t.Errorf("%s is not read-only:\n%s", sandbox.SISUtilSysctl, mounts)
	}
}
