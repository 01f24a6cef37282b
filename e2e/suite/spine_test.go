package suite

import (
	"testing"

	"headroom.dev/headroom/e2e/lab"
)

func TestPodThatOptedIntoNothingIsAsKubernetesMadeIt(t *testing.T) {
	t.Parallel()
	c := shared.Use(t)
	pod := c.Run(lab.NewPod("service").CPU("250m", "500m").Memory("32Mi", "64Mi"))
	want := lab.Limits{Shares: 256, QuotaMicros: 50_000, MemoryBytes: 64 << 20}
	c.Must(c.ContainerCgroup(pod, "main").Check(want))
	c.Must(c.PodCgroup(pod).Check(want))
}
