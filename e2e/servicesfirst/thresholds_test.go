package servicesfirst

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/labtest"
)

// reconfigure restarts the kubelet with more settings until the test ends. The koordlet reads them when it starts.
func reconfigure(t *testing.T, c *labtest.Case, more string) {
	t.Helper()
	c.Must(c.ConfigureKubelet(t.Context(), kubeletConfig+"\n"+more))
	t.Cleanup(func() { c.Must(c.ConfigureKubelet(context.Background(), kubeletConfig)) })
	c.RestartKoordlet()
}

// expectBatchGoesFirst runs a batch pod that takes the node close to a threshold, beside one that takes nothing and a service.
func expectBatchGoesFirst(t *testing.T, c *labtest.Case, greedy *lab.Pod, policy, signal string) {
	t.Helper()
	// Its start must not wait for whatever else the machine does.
	holdAt(c, 50)
	service, modest := c.Create(lab.NewPod("service")), c.Create(lab.NewPod("modest").Batch("50", "", "32Mi"))
	service, modest = c.Await(service, lab.Ready), c.Await(modest, lab.Ready)
	c.Create(greedy)
	c.Eventually("its eviction", func() error {
		said := c.Kubectl("get", "events", "--field-selector=reason=evictPodSuccess,involvedObject.name=greedy", "--output=jsonpath={.items[*].message}")
		if !strings.Contains(said, policy) || !strings.Contains(said, signal) {
			return fmt.Errorf("its events say %q", said)
		}
		return nil
	})
	c.Eventually("it to go", func() error {
		if len(c.Pods("")) > 2 {
			return errors.New("it is terminating")
		}
		return nil
	})
	undisturbed(t, c, service)
	undisturbed(t, c, modest)
	if said := c.Output("kubectl", "get", "events", "--field-selector=reason=EvictionThresholdMet", "--output=name"); said != "" {
		t.Errorf("the kubelet's threshold was met: %s", said)
	}
}

func TestBatchGoesBeforeThePodsRunOutOfPIDs(t *testing.T) {
	c := use(t)
	capacity := int64(1 << 62)
	for _, name := range []string{"pid_max", "threads-max"} {
		// Each PID namespace has its own pid_max, so it is read where the kubelet reads it.
		limit, err := strconv.ParseInt(strings.TrimSpace(c.Output("cat", "/proc/sys/kernel/"+name)), 10, 64)
		c.Must(err)
		capacity = min(capacity, limit)
	}
	reconfigure(t, c, fmt.Sprintf(`systemReserved: {pid: "%d"}`, capacity-1000))
	// It forks until its cap refuses, which ends the subshell.
	const script = "(while :; do sleep 86400 & done); exec sleep 86400"
	expectBatchGoesFirst(t, c, lab.NewPod("greedy").Batch("500", "", "512Mi").Script(script), "BEPIDEvict", "pid.available")
	for _, pod := range c.Pods("") {
		limit, err := c.PodCgroup(&pod).Counter("pids.max", "")
		if capped := limit > 0 && limit < 1000; err != nil || capped != (pod.Name == "modest") {
			t.Errorf("%s has a pids.max of %d: %v", pod.Name, limit, err)
		}
	}
}

func TestBatchGoesBeforeTheKubeletsDiskIsFull(t *testing.T) {
	c := use(t)
	// The kubelet's directory moves to a file system of 1000 MiB, so that it acts at 900.
	move := func(ctx context.Context, script string) {
		c.Must(c.Stop(ctx, lab.Kubelet))
		_, err := c.Exec(ctx, "sh", "-ec", script)
		c.Must(err)
		c.Must(c.Start(ctx, lab.Kubelet))
	}
	move(t.Context(), `cd /var/lib; cp kubelet/config.yaml .; mount -t tmpfs -o size=1000m tmpfs kubelet; mv config.yaml kubelet`)
	t.Cleanup(func() { move(context.Background(), "umount --lazy /var/lib/kubelet") })
	reconfigure(t, c, "evictionHard: {nodefs.available: 10%}")

	greedy := lab.NewPod("greedy").Batch("500", "", "2Gi").Script("dd if=/dev/zero of=/data/file bs=1M count=894; exec sleep 86400").
		With(func(pod *corev1.Pod, container *corev1.Container) {
			pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
			container.VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
		})
	// Its budget allows no eviction, and stopping its container would not free the volume.
	c.Kubectl("create", "poddisruptionbudget", "none", "--selector=budget=none", "--min-available=1")
	expectBatchGoesFirst(t, c, greedy.Label("budget", "none"), "BEDiskEvict", "nodefs.available")
}
