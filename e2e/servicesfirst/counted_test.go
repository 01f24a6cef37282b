package servicesfirst

import (
	"context"
	"fmt"
	"path"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/labtest"
)

func TestLentResourcesNeverCountAsOrdinaryOnes(t *testing.T) {
	for _, enforcement := range []struct {
		name  string
		flags []string
	}{
		{"proxy", nil},
		{"NRI", []string{lab.WithNRI, lab.WithoutHooks}},
		{"drift repair", []string{lab.WithoutHooks}},
	} {
		t.Run(enforcement.name, func(t *testing.T) {
			c := use(t)
			if slices.Contains(enforcement.flags, lab.WithNRI) && c.HasContainerd1(t.Context()) {
				t.Skip("this containerd has no NRI")
			}
			c.RestartKoordlet(enforcement.flags...)
			cpu := allocatable(t, c).Cpu()
			most := fmt.Sprint(cpu.MilliValue() * 9 / 10)
			batch, mid := c.Create(lab.NewPod("batch").Batch(most, most, "64Mi")), c.Create(lab.NewPod("mid").Mid(most, most, "64Mi"))
			batch, mid = c.Await(batch, lab.Ready), c.Await(mid, lab.Ready)
			c.Eventually("their limits and batch's rank", func() error {
				micros := cpu.MilliValue() * 90
				idle, _ := c.ContainerCgroup(batch, "main").Read("cpu.idle")
				if idle == "0" {
					return fmt.Errorf("cpu.idle is %s", idle)
				}
				return c.ContainerCgroup(mid, "main").Check(lab.Limits{Shares: micros * 1024 / 100_000, QuotaMicros: micros, MemoryBytes: 64 << 20})
			})
			// After any update, as by the kubelet's CPU manager, containerd reports all that a container was created with.
			c.Output("crictl", "update", "--cpuset-mems=0", path.Base(c.ContainerCgroup(mid, "main").Name))

			// This is how koordctl disable leaves the kubelet. A new one also reads every status afresh.
			c.Must(c.ConfigureKubelet(t.Context(), kubeletConfig+"\ncontainerRuntimeEndpoint: unix://"+lab.ContainerdSocket))
			c.AwaitReadmission()
			whole := c.Run(lab.NewPod("whole").CPU(cpu.String(), ""))
			expectUncounted(t, c, batch, mid)

			c.Must(c.ConfigureKubelet(context.Background(), kubeletConfig))
			c.AwaitReadmission()
			undisturbed(t, c, whole)
			expectUncounted(t, c, batch, mid)

			c.Kubectl("create", "quota", "team", "--hard=requests.cpu=1000,limits.cpu=1000,limits.memory=1Ti")
			c.Eventually("the quota's use", func() error {
				const query = `jsonpath={.status.used.requests\.cpu} {.status.used.limits\.cpu} {.status.used.limits\.memory}`
				if used := c.Kubectl("get", "quota", "team", "--output", query); used != cpu.String()+" 0 0" {
					return fmt.Errorf("it is %q, want the service's request alone", used)
				}
				return nil
			})
		})
	}
}

func expectUncounted(t *testing.T, c *labtest.Case, pods ...*corev1.Pod) {
	t.Helper()
	for _, pod := range pods {
		undisturbed(t, c, pod)
		if err := lab.CountedAsOrdinary(c.Await(pod, lab.Ready)); err != nil {
			t.Error(err)
		}
	}
}
