package suite

import (
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	tasks "headroom.dev/headroom/apis/tasks/v1alpha1"
	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/labtest"
)

const (
	thresholdConfig = "resource-threshold-config"
	busyLoop        = "while :; do :; done"
	// holdMemory takes 16 MiB, since a pod whose eviction frees next to nothing is not evicted.
	holdMemory = "dd if=/dev/zero bs=16M count=1 | sleep 86400"
)

func koordletCounts(t *testing.T, c *labtest.Case, series string) func() error {
	return func() error {
		metrics, err := c.Get(t.Context(), lab.KoordletURL+"/metrics")
		return errors.Join(err, expectEqual(strings.Contains(metrics, series) && !strings.Contains(metrics, series+" 0\n"), true))
	}
}

func TestSuppressionThrottlesBatchAndLetsNewPodsStart(t *testing.T) {
	c := shared.Use(t)
	first := c.Run(lab.NewPod("first").Batch("250", "1500", "64Mi").Script(busyLoop))
	// With no threshold to fill, batch has its minimum whatever else the machine does.
	c.Configure(thresholdConfig, `{"clusterStrategy": {"enable": true, "cpuSuppressPolicy": "cfsQuota", "cpuSuppressThresholdPercent": 0,
		"cpuSuppressMinPercent": 30, "memoryEvictThresholdPercent": 100}}`)
	node, err := c.Node(t.Context())
	c.Must(err)
	allowance := node.Status.Capacity.Cpu().MilliValue() * 30
	quotaOf := func(pod *corev1.Pod) (int64, error) {
		return c.ContainerCgroup(pod, "main").Counter(lab.LimitFiles()[1], "")
	}
	throttled := func(pod *corev1.Pod) func() error {
		return func() error {
			quota, err := quotaOf(pod)
			return errors.Join(err, expectEqual(quota, min(allowance, 150_000)))
		}
	}
	c.Eventually("batch's quota", throttled(first))
	second := c.Run(lab.NewPod("second").Batch("250", "64000", "64Mi"))
	c.Must(c.Restart(t.Context(), lab.Kubelet))
	c.Eventually("the second pod's quota", func() error {
		quota, err := quotaOf(second)
		return errors.Join(err, expectEqual(quota > 0 && quota <= allowance, true))
	})
	c.Must(c.Cgroup("/kubepods/besteffort").Check(lab.Limits{Shares: 2, QuotaMicros: lab.Unlimited, MemoryBytes: lab.Unlimited}))

	c.Unprotect()
	c.Eventually("the pod's own limits", func() error {
		return c.ContainerCgroup(first, "main").Check(lab.Limits{Shares: 256, QuotaMicros: 150_000, MemoryBytes: 64 << 20})
	})
}

// servePlugin offers the koordlet one task, and returns whether it has been evicted.
func servePlugin(t *testing.T, c *labtest.Case) (evicted *atomic.Bool) {
	evicted = new(atomic.Bool)
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+tasks.ListPath, func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(tasks.TaskList{Tasks: []tasks.Task{{ID: "map-1", UsedMemoryBytes: 16 << 20, Terminating: evicted.Load()}}})
	})
	mux.HandleFunc("POST "+tasks.EvictPath, func(_ http.ResponseWriter, r *http.Request) {
		var order tasks.Eviction
		evicted.Store(json.NewDecoder(r.Body).Decode(&order) == nil && order.ID == "map-1" && order.Policy == "BEMemoryEvict")
	})
	dir := c.Path(strings.Replace(tasks.DefaultSocketDir, "/var/run", "/run", 1))
	c.Must(os.MkdirAll(dir, 0o700))
	listener, err := net.Listen("unix", dir+"/test.sock")
	c.Must(err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() { _ = http.Serve(listener, mux) }()
	return evicted
}

func TestEvictionHonoursDryRunBudgetsAndOptOuts(t *testing.T) {
	c := shared.Use(t)
	job := func(name string) *lab.Pod { return lab.NewPod(name).Batch("50", "100", "32Mi").Script(holdMemory) }
	pods := []*corev1.Pod{
		c.Create(job("plain")), c.Create(job("budgeted").Label("budget", "none")),
		c.Create(job("opted-out").Label("koordinator.sh/eviction-enabled", "false")), c.Create(lab.NewPod("besteffort")),
	}
	c.Kubectl("create", "poddisruptionbudget", "none", "--selector=budget=none", "--min-available=1")
	for _, pod := range pods {
		c.Await(pod, lab.Ready)
	}
	taskEvicted := servePlugin(t, c)
	staying := func() (names string) {
		list, err := c.Client.CoreV1().Pods(c.Namespace).List(t.Context(), metav1.ListOptions{})
		c.Must(err)
		for _, pod := range list.Items {
			if pod.DeletionTimestamp == nil {
				names += pod.Name + " "
			}
		}
		return names
	}

	c.RestartKoordlet("--dry-run")
	// Any machine is over this, and stays so whatever goes.
	c.Configure(thresholdConfig, `{"clusterStrategy": {"enable": true, "memoryEvictThresholdPercent": 1, "memoryEvictLowerPercent": 0}}`)
	c.Eventually("a dry run's count", koordletCounts(t, c, `koordlet_evictions_total{outcome="dry_run",policy="BEMemoryEvict"}`))
	c.Must(errors.Join(expectEqual(staying(), "besteffort budgeted opted-out plain "), expectEqual(taskEvicted.Load(), false)))

	c.Must(c.Restart(t.Context(), lab.Koordlet))
	c.Eventually("the evictions and their events", func() error {
		events := c.Kubectl("get", "events", "-o", `jsonpath={range .items[*]}{.involvedObject.name}:{.reason} {end}`)
		return errors.Join(expectEqual(staying(), "besteffort budgeted opted-out "), expectEqual(taskEvicted.Load(), true),
			expectEqual(strings.Contains(events, "plain:evictPodSuccess") && strings.Contains(events, "budgeted:evictPodFail"), true))
	})

	c.Eventually("the node to take no new batch pod", func() error {
		node, err := c.Node(t.Context())
		if err != nil {
			return err
		}
		lending, err := extension.ReadLending(node.Annotations)
		return errors.Join(err, expectEqual(lending != nil && lending.Evicting == extension.EvictBEMemory, true))
	})
}

func TestCriticalMemoryStopsBatchWithoutTheAPIServer(t *testing.T) {
	c := shared.Use(t)
	node, err := c.Node(t.Context())
	c.Must(err)
	web := c.Create(lab.NewPod("web").CPU("50m", ""))
	// The budget keeps a later eviction from marking the pod, so that only the stop does.
	c.Kubectl("create", "poddisruptionbudget", "none", "--selector=budget=none", "--min-available=1")
	job := runJob(t, c, lab.NewPod("job").Label("budget", "none").Batch("50", "100", "32Mi").Script(holdMemory))
	web = c.Await(web, lab.Ready)

	// The koordlet starts from a checkpoint in which pods have 1 MiB, with a server that does not answer.
	c.Configure(thresholdConfig, `{"clusterStrategy": {"enable": true, "memoryEvictThresholdPercent": 100}}`)
	c.Eventually("the setting", koordletCounts(t, c, "koordlet_be_suppress_cpu_cores"))
	c.Must(c.Stop(t.Context(), lab.Koordlet))
	const checkpoint = "/var/lib/koordlet/objects.json"
	saved, err := os.ReadFile(c.Path(checkpoint))
	c.Must(err)
	c.Must(c.WriteFile(checkpoint, []byte(strings.Replace(string(saved), `"memory":"`+node.Status.Allocatable.Memory().String()+`"`, `"memory":"1Mi"`, 1))))
	c.Must(c.Signal(lab.APIServer, syscall.SIGSTOP))
	c.Must(c.Start(t.Context(), lab.Koordlet))
	c.Eventually("the stop", koordletCounts(t, c, `koordlet_evictions_total{outcome="stopped",policy="BEMemoryEvict"}`))
	c.Must(c.Signal(lab.APIServer, syscall.SIGCONT))

	c.Eventually("the job's container to have ended", func() error {
		// A manager that lost its lease meanwhile has exited, and nothing in the lab restarts it.
		if _, err := c.PID(lab.Manager); err != nil {
			c.Must(c.Launch(lab.Manager))
		}
		pod, err := c.Client.CoreV1().Pods(job.Namespace).Get(t.Context(), job.Name, metav1.GetOptions{})
		// With the API server back, the eviction may have removed the pod already.
		if apierrors.IsNotFound(err) {
			return nil
		}
		if err != nil {
			return err
		}
		if pod.Status.Phase != corev1.PodFailed {
			return errors.New("it still runs")
		}
		return nil
	})
	requireNoFailure(t, c, job)
	c.Must(expectEqual(c.Await(web, lab.Ready).Status.ContainerStatuses[0].RestartCount, 0))
}
