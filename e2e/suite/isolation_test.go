package suite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/cpuset"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/labtest"
	"headroom.dev/headroom/internal/testenv"
)

// holds checks a cgroup's file.
func holds(cgroup lab.Cgroup, file, want string) error {
	got, err := cgroup.Read(file)
	if err == nil && got != want {
		err = fmt.Errorf("%s of %s is %q, want %q", file, cgroup.Name, got, want)
	}
	return err
}

// processFile reads a file under /proc of a container's first process.
func processFile(c *labtest.Case, pod *corev1.Pod, name string) string {
	return strings.TrimSpace(c.Kubectl("exec", pod.Name, "--", "cat", "/proc/1/"+name))
}

func affinityIn(status string) string {
	_, after, _ := strings.Cut(status, "Cpus_allowed_list:")
	return strings.Fields(after + " none")[0]
}

func TestAnExclusivePodGetsItsCPUBeforeItStartsAndGivesItBack(t *testing.T) {
	c := shared.Use(t)
	web := c.Run(lab.NewPod("web").CPU("50m", ""))
	all, err := cpuset.Parse(affinityIn(processFile(c, web, "status")))
	c.Must(err)
	if all.Size() < 2 {
		testenv.Unavailable(t, errors.New("the machine has one CPU"))
	}
	own := cpuset.New(all.List()[all.Size()-1])
	rest := all.Difference(own).String()

	// Its first command looks at the service through the host's cgroups.
	file := strings.TrimPrefix(c.ContainerCgroup(web, "main").File("cpuset.cpus"), c.Path("/sys/fs/cgroup"))
	allocation := fmt.Sprintf(`{"cpuset":%q}`, own)
	db := c.Run(lab.NewPod("db").Class(extension.QoSLSE, extension.PriorityProd).CPU("1", "1").Memory("32Mi", "32Mi").
		Annotation(extension.AnnotationResourceStatus, allocation).
		Script("cat /host" + file + " /proc/self/status; sleep 3600").
		With(func(pod *corev1.Pod, container *corev1.Container) {
			pod.Spec.Volumes = []corev1.Volume{{Name: "host", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/sys/fs/cgroup"}}}}
			container.VolumeMounts = []corev1.VolumeMount{{Name: "host", MountPath: "/host", ReadOnly: true}}
		}))
	c.Eventually("what it saw at its start", func() error {
		log, err := c.PodLog(t.Context(), db, "main")
		first, _, _ := strings.Cut(log, "\n")
		return errors.Join(err, expectEqual(first, rest), expectEqual(affinityIn(log), own.String()))
	})
	unthrottled := lab.Limits{Shares: 1024, QuotaMicros: lab.Unlimited, MemoryBytes: 32 << 20}
	c.Must(errors.Join(c.ContainerCgroup(db, "main").Check(unthrottled), c.PodCgroup(db).Check(unthrottled)))

	late := c.Run(lab.NewPod("late").Annotation(extension.AnnotationResourceStatus, allocation))
	c.Must(expectEqual(affinityIn(processFile(c, late, "status")), rest))
	c.Eventually("an event that says why the second claim failed", func() error {
		return expectEqual(strings.Contains(c.Kubectl("get", "events", "--field-selector=reason=AllocationRefused"), "only LSE and LSR"), true)
	})

	c.Must(c.DeletePod(t.Context(), db))
	c.Eventually("the pool to grow", func() error {
		return errors.Join(holds(c.ContainerCgroup(web, "main"), "cpuset.cpus", all.String()), holds(c.ContainerCgroup(late, "main"), "cpuset.cpus", all.String()))
	})
}

func TestEveryControlSurvivesAResizeAndTheKubeletAndIsRestoredAfterACrash(t *testing.T) {
	c := shared.Use(t)
	if _, err := os.Stat(c.Cgroup("/kubepods").File("cpu.idle")); err != nil {
		testenv.Unavailable(t, fmt.Errorf("the kernel is older than 5.15: %w", err))
	}
	c.RestartKoordlet(quickRepair)
	// A ratio under 1 puts our quotas above the kubelet's, which cgroup v1 finds hardest.
	normalize(c, "0.80")
	const class = `{"cpuQOS": {"enable": true}, "memoryQOS": {"enable": true, "priorityEnable": 1, "priority": 4},
		"networkQOS": {"enable": true, "egressLimit": "80M"}, "resctrlQOS": {"enable": true}}`
	c.Configure("resource-qos-config", `{"clusterStrategy": {"lsClass": `+class+`, "beClass": `+class+`}}`)
	c.Configure("cpu-burst-config", `{"clusterStrategy": {"policy": "cpuBurstOnly"}}`)
	job := c.Create(lab.NewPod("job").Batch("250", "400", "64Mi"))
	web := c.Run(lab.NewPod("web").CPU("100m", "400m").Memory("32Mi", "64Mi"))
	job = c.Await(job, lab.Ready)
	shaped := func() bool {
		_, err := os.Stat(c.Path("/sys/class/net/hr-egress"))
		return err == nil
	}
	inForce := func(limit int64) func() error {
		return func() error {
			want := lab.Limits{Shares: 102, QuotaMicros: limit * 10 / 8, MemoryBytes: 64 << 20}
			return errors.Join(
				c.ContainerCgroup(web, "main").Check(want), c.PodCgroup(web).Check(want),
				holds(c.ContainerCgroup(web, "main"), lab.BurstFile(), fmt.Sprint(limit)),
				holds(c.ContainerCgroup(job, "main"), "cpu.idle", "1"), holds(c.PodCgroup(job), "cpu.idle", "0"),
				holds(c.Cgroup("/kubepods/besteffort"), "cpu.idle", "0"),
				expectEqual(shaped(), true))
		}
	}
	c.Eventually("every control", inForce(40_000))
	c.Eventually("the OOM order", func() error {
		return errors.Join(expectEqual(processFile(c, job, "oom_score_adj"), "900"), expectEqual(processFile(c, web, "oom_score_adj"), "300"))
	})
	c.Eventually("the conditions", func() error {
		const query = `jsonpath={range .status.conditions[*]}{.type}={.status}/{.reason} {end}`
		conditions := c.Kubectl("get", "nodemetric", lab.NodeName, "-o", query)
		for _, want := range []string{"GroupIdentity=True/CPUIdle", "NetworkQoS=True", "CPUBurst=True", "MemoryWatermarks=False/Unsupported"} {
			if !strings.Contains(conditions, want) {
				return fmt.Errorf("no %s in %s", want, conditions)
			}
		}
		return nil
	})
	c.Eventually("both directions to read back as shaped", func() error {
		explained := c.Output("koordctl", "explain", "pod", "--namespace", job.Namespace, job.Name)
		if strings.Count(explained, "net.member") != 2 || strings.Contains(explained, "stale") {
			return errors.New(explained)
		}
		return nil
	})

	c.Kubectl("patch", "pod", "web", "--subresource=resize", "-p", `{"spec":{"containers":[{"name":"main","resources":{"limits":{"cpu":"200m"}}}]}}`)
	c.Eventually("the resize", inForce(20_000))
	c.Must(c.ContainerCgroup(web, "main").Write(lab.BurstFile(), "0"))
	c.Eventually("the repair", inForce(20_000))

	c.Must(c.Kill(t.Context(), lab.Koordlet))
	c.Must(c.Restart(t.Context(), lab.Kubelet))
	c.Run(lab.NewPod("after").CPU("100m", "400m"))
	c.Must(inForce(20_000)())

	c.Output("koordlet", "restore", "--keep-limits")
	limited := lab.Limits{Shares: 2, QuotaMicros: 50_000, MemoryBytes: 64 << 20}
	c.Must(errors.Join(c.ContainerCgroup(job, "main").Check(limited), c.PodCgroup(job).Check(limited)))
	awaitLendingState(c, extension.LendingDegraded)

	c.Output("koordlet", "restore")
	native := lab.Limits{Shares: 102, QuotaMicros: 20_000, MemoryBytes: 64 << 20}
	bestEffort := lab.Limits{Shares: 2, QuotaMicros: lab.Unlimited, MemoryBytes: lab.Unlimited}
	c.Must(errors.Join(
		c.ContainerCgroup(web, "main").Check(native), c.PodCgroup(web).Check(native), holds(c.ContainerCgroup(web, "main"), lab.BurstFile(), "0"),
		c.ContainerCgroup(job, "main").Check(bestEffort), c.PodCgroup(job).Check(bestEffort), holds(c.ContainerCgroup(job, "main"), "cpu.idle", "0"),
		expectEqual(processFile(c, job, "oom_score_adj"), "1000"), expectEqual(shaped(), false)))
	for _, pod := range []*corev1.Pod{web, job} {
		c.Must(expectEqual(c.Await(pod, lab.Ready).Status.ContainerStatuses[0].RestartCount, 0))
	}
	c.Must(c.Start(t.Context(), lab.Koordlet))
	awaitLendingState(c, extension.LendingActive)
}

func awaitLendingState(c *labtest.Case, want extension.LendingState) {
	c.Eventually("lending to be "+string(want), func() error {
		node, err := c.Node(context.Background())
		if err != nil {
			return err
		}
		lending, err := extension.ReadLending(node.Annotations)
		if lending == nil || lending.State != want {
			return errors.Join(err, fmt.Errorf("it is %+v", lending))
		}
		return nil
	})
}
