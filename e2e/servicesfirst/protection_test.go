package servicesfirst

import (
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/labtest"
)

const thresholdConfig = "resource-threshold-config"

// holdAt leaves batch a share of the node, as busy services would, whatever else the machine does.
func holdAt(c *labtest.Case, percent int) {
	c.Configure(thresholdConfig, fmt.Sprintf(`{"clusterStrategy": {"cpuSuppressThresholdPercent": 0, "cpuSuppressMinPercent": %d}}`, percent))
}

func quotaOf(cgroup lab.Cgroup) int64 {
	quota, _ := cgroup.Counter(lab.LimitFiles()[1], "")
	return quota
}

func TestBusyBatchPodsShareInProportionToTheirRequests(t *testing.T) {
	c := use(t)
	holdAt(c, 20)
	large, small := c.Create(lab.NewPod("large").Batch("800", "", "32Mi").Script(busyLoop)), c.Create(lab.NewPod("small").Batch("200", "", "32Mi").Script(busyLoop))
	cgroups := []lab.Cgroup{c.PodCgroup(c.Await(large, lab.Ready)), c.PodCgroup(c.Await(small, lab.Ready))}
	c.Eventually("CPU time in the ratio of 4 to 1", func() error {
		var used [2]time.Duration
		var errs []error
		for _, sign := range []time.Duration{-1, 1} {
			time.Sleep(2 * time.Second)
			for i, cgroup := range cgroups {
				total, err := cgroup.CPUTime()
				used[i], errs = used[i]+sign*total, append(errs, err)
			}
		}
		if ratio := used[0].Seconds() / used[1].Seconds(); !(ratio > 3.4 && ratio < 4.6) {
			return fmt.Errorf("they had %v", used)
		}
		return errors.Join(errs...)
	})
}

func TestOnlyBatchIsThrottledAndOnlyWhileTheKoordletRuns(t *testing.T) {
	c := use(t)
	holdAt(c, 0)
	critical := lab.NewPod("critical").With(func(pod *corev1.Pod, _ *corev1.Container) { pod.Spec.PriorityClassName = "system-node-critical" })
	bystanders := []*corev1.Pod{c.Create(lab.NewPod("plain")), c.Create(critical)}
	job := c.ContainerCgroup(c.Run(lab.NewPod("job").Batch("250", "500", "32Mi")), "main")
	atMinimum := func() error {
		if quota := quotaOf(job); quota <= 0 || quota > 10_000 {
			return fmt.Errorf("its quota is %d", quota)
		}
		return nil
	}
	c.Eventually("batch at its minimum", atMinimum)

	for _, pod := range bystanders {
		pod = c.Await(pod, lab.Ready)
		for _, cgroup := range []lab.Cgroup{c.Cgroup("/kubepods/besteffort"), c.PodCgroup(pod), c.ContainerCgroup(pod, "main")} {
			c.Must(cgroup.Check(lab.Limits{Shares: 2, QuotaMicros: lab.Unlimited, MemoryBytes: lab.Unlimited}))
		}
	}

	c.Must(c.Stop(t.Context(), lab.Koordlet))
	if quota := quotaOf(job); quota != 50_000 {
		t.Errorf("a stopped koordlet left a quota of %d, want the container's own", quota)
	}
	c.Must(c.Start(t.Context(), lab.Koordlet))
	c.Eventually("batch at its minimum again", atMinimum)
	c.Must(c.Kill(t.Context(), lab.Koordlet))
	c.Output("koordlet", "release")
	if atMinimum() == nil {
		t.Error("koordlet release left batch at its minimum")
	}
}
