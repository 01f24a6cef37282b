package servicesfirst

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/e2e/internal/lab"
)

func TestBatchWithoutALimitStaysOutOfAServicesPageCache(t *testing.T) {
	c := use(t)
	// The kubelet acts at a working set of 924 MiB.
	config, err := lab.KubeletLeaving(1 << 30)
	c.Must(err)
	reconfigure(t, c, config)
	holdAt(c, 50)
	capFile, cacheKey := "memory.limit_in_bytes", "total_cache"
	if lab.CgroupV2() {
		capFile, cacheKey = "memory.high", "file"
	}
	capped := func(cgroup lab.Cgroup) bool {
		limit, err := cgroup.Counter(capFile, "")
		c.Must(err)
		return limit > 0 && limit < 1<<30
	}
	awaitLog := func(pod *corev1.Pod, text string) {
		c.Eventually(pod.Name+" to say "+text, func() error {
			log, err := c.PodLog(t.Context(), pod, "main")
			if !strings.Contains(log, text) {
				return errors.Join(err, fmt.Errorf("it says %q", log))
			}
			return nil
		})
	}

	// Cache that is read again is active. The files are sparse, so the disk is not touched.
	const read = "dd if=/file of=/dev/null bs=1M 2>/dev/null"
	service := c.Run(lab.NewPod("service").CPU("100m", "").
		Script("truncate -s 400M /file; for i in 1 2 3; do " + read + "; done; echo warm; exec sleep 86400"))
	awaitLog(service, "warm")
	job := c.Run(lab.NewPod("job").Batch("500", "", "").Script("exec sleep 86400"))
	bestEffort := c.Cgroup("/kubepods/besteffort")
	c.Eventually("a cap", func() error {
		if !capped(bestEffort) && !capped(c.PodCgroup(job)) {
			return errors.New("there is none")
		}
		return nil
	})
	run := func(script string) {
		// A command that the cap kills has done its part.
		_, _ = c.Exec(t.Context(), "crictl", "exec", filepath.Base(c.ContainerCgroup(job, "main").Name), "sh", "-c", script)
	}
	run("truncate -s 1200M /file; for i in $(seq 0 100 1100); do for j in 1 2; do " + read + " skip=$i count=100; done; done")
	if cache, err := c.PodCgroup(job).Counter("memory.stat", cacheKey); err != nil || cache < 100<<20 {
		t.Errorf("the scan left %d MiB of page cache: %v", cache>>20, err)
	}
	undisturbed(t, c, job)

	// The kernel holds the cap, so it makes no difference how late the koordlet is.
	c.Must(c.Signal(lab.Koordlet, syscall.SIGSTOP))
	run("timeout -s KILL 5 dd if=/dev/zero of=/dev/null bs=1G count=1")
	c.Must(c.Signal(lab.Koordlet, syscall.SIGCONT))
	if cache, err := c.PodCgroup(service).Counter("memory.stat", cacheKey); err != nil || cache < 390<<20 {
		t.Errorf("the service has %d of 400 MiB of page cache left: %v", cache>>20, err)
	}
	undisturbed(t, c, service)
	if said := c.Output("kubectl", "get", "events", "--field-selector=reason=EvictionThresholdMet", "--output=name"); said != "" {
		t.Errorf("the kubelet's threshold was met: %s", said)
	}

	plain := c.Run(lab.NewPod("plain"))
	c.Eventually("the cap to be on batch alone", func() error {
		if capped(bestEffort) || capped(c.PodCgroup(plain)) || !capped(c.PodCgroup(job)) {
			return errors.New("it is not")
		}
		return nil
	})
	c.Must(c.Stop(t.Context(), lab.Koordlet))
	pids, err := c.PodCgroup(job).Counter("pids.max", "")
	if err != nil || pids != lab.Unlimited || capped(c.PodCgroup(job)) {
		t.Errorf("a stopped koordlet left a cap; pids.max is %d: %v", pids, err)
	}
	c.Must(c.Start(t.Context(), lab.Koordlet))
}
