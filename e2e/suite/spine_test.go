package suite

import (
	"fmt"
	"strings"
	"testing"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/e2e/internal/demo"
	"headroom.dev/headroom/e2e/internal/lab"
)

func TestDemoTellsTheWholeStory(t *testing.T) {
	c := shared.Use(t)
	var out strings.Builder
	c.Must(demo.Show(t.Context(), &out, c.Lab, c.Namespace))
	for _, want := range []string{"kubectl get nodemetric", "\nlab ", "kubernetes.io/batch-cpu", "kubernetes.io/batch-memory", "67108864", "koord-batch", "(95%)", "successfully rolled out", "calm again", "ms with Headroom"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("the demo does not show %q:\n%s", want, &out)
		}
	}
}

func TestPodThatOptedIntoNothingIsAsKubernetesMadeIt(t *testing.T) {
	t.Parallel()
	c := shared.Use(t)
	pod := c.Run(lab.NewPod("service").CPU("250m", "500m").Memory("32Mi", "64Mi"))
	want := lab.Limits{Shares: 256, QuotaMicros: 50_000, MemoryBytes: 64 << 20}
	c.Must(c.ContainerCgroup(pod, "main").Check(want))
	c.Must(c.PodCgroup(pod).Check(want))
}

func TestBatchContainersAreBornWithTheirLimits(t *testing.T) {
	c := shared.Use(t)
	c.Unprotect()
	pod := c.Run(lab.NewPod("job").Batch("250", "500", "64Mi").PrintingLimits().
		Sidecar("sidecar").Batch("125", "250", "32Mi").PrintingLimits().
		InitContainer("init", lab.PrintLimits()).Batch("500", "1000", "48Mi"))

	for container, want := range map[string]lab.Limits{
		"main":    {Shares: 256, QuotaMicros: 50_000, MemoryBytes: 64 << 20},
		"sidecar": {Shares: 128, QuotaMicros: 25_000, MemoryBytes: 32 << 20},
		"init":    {Shares: 512, QuotaMicros: 100_000, MemoryBytes: 48 << 20},
	} {
		c.Eventually("what "+container+" saw at its start", func() error { return c.CheckPrinted(t.Context(), pod, container, want) })
		if container != "init" {
			c.Eventually(container+"'s cgroup", func() error { return c.ContainerCgroup(pod, container).Check(want) })
		}
	}
	// CPU peaks while the init container runs beside the sidecar, and memory afterwards. The weight stays the kubelet's.
	c.Eventually("the pod's own cgroup", func() error {
		return c.PodCgroup(pod).Check(lab.Limits{Shares: 2, QuotaMicros: 125_000, MemoryBytes: 96 << 20})
	})
}

func TestMemoryThatAServiceUsesIsReportedAndNotLent(t *testing.T) {
	t.Parallel()
	c := shared.Use(t)
	const allocated = 96 << 20
	// dd fills its buffer and then blocks on the pipe.
	pod := c.Run(lab.NewPod("holder").Script(fmt.Sprintf("dd if=/dev/zero bs=%d count=1 | sleep 3600", allocated)).Memory("1Gi", "1Gi"))
	c.Eventually("the pod's memory in the report", func() error {
		metric, err := c.NodeMetric(t.Context())
		if err != nil {
			return err
		}
		var used int64
		for _, reported := range metric.Status.PodsMetric {
			if reported.Namespace == pod.Namespace {
				used = reported.PodUsage.Resources.Memory().Value()
			}
		}
		if used < allocated || used > 2*allocated {
			return fmt.Errorf("it is said to use %d bytes, want a little over %d", used, allocated)
		}
		return nil
	})
	c.Eventually("batch memory to be the threshold less what is in use", func() error {
		node, err := c.Node(t.Context())
		if err != nil {
			return err
		}
		lending, err := extension.ReadLending(node.Annotations)
		if err != nil || lending == nil || lending.Memory == nil {
			return fmt.Errorf("the node has no account of it: %v", node.Annotations)
		}
		terms, threshold := *lending.Memory, 2*node.Status.Capacity.Memory().Value()
		if got := extension.Batch(node.Status.Allocatable).Memory; terms.Pods < allocated || terms.System <= 0 || got != threshold-terms.System-terms.Pods {
			return fmt.Errorf("it is %d of %d, from %+v", got, threshold, terms)
		}
		return nil
	})
}
