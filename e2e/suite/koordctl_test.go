package suite

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"headroom.dev/headroom/apis/extension"
	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/labtest"
	"headroom.dev/headroom/internal/testenv/controlplane"
)

// operator runs koordctl with some credentials.
type operator struct {
	t       *testing.T
	c       *labtest.Case
	command []string
}

// rootOnNode has no kubeconfig.
func rootOnNode(t *testing.T, c *labtest.Case) operator {
	return operator{t, c, []string{"-u", "KUBECONFIG", "HOME=/nonexistent", "koordctl"}}
}

// atWorkstation has a kubeconfig with one ClusterRole, no other rights, and no way to the node's sockets.
func atWorkstation(t *testing.T, c *labtest.Case, role string) operator {
	kubeconfig := filepath.Join(c.Dir(), c.Namespace+"-"+role)
	c.Must(controlplane.WriteKubeconfig(kubeconfig, accountWith(t, c, role)))
	return operator{t, c, []string{"KUBECONFIG=" + kubeconfig, "sh", "-c", `exec koordctl "$@" --kubeconfig "$KUBECONFIG"`, "sh"}}
}

func accountWith(t *testing.T, c *labtest.Case, role string) *rest.Config {
	c.Kubectl("create", "serviceaccount", role)
	c.Kubectl("create", "clusterrolebinding", c.Namespace+"-"+role, "--clusterrole="+role, "--serviceaccount="+c.Namespace+":"+role)
	config, err := controlplane.ServiceAccountConfig(t.Context(), c.Config, c.Namespace, role, nil)
	c.Must(err)
	return config
}

func (o operator) run(args ...string) (string, error) {
	return o.c.Exec(o.t.Context(), "env", slices.Concat(o.command, args)...)
}

// awaitText waits for output that matches every pattern.
func (o operator) awaitText(args string, patterns ...string) {
	o.t.Helper()
	var text string
	o.c.Eventually("koordctl "+args, func() (err error) {
		text, err = o.run(strings.Fields(args)...)
		for _, pattern := range patterns {
			if !regexp.MustCompile(pattern).MatchString(text) {
				return fmt.Errorf("no %s (%w) in:\n%s", pattern, err, text)
			}
		}
		return err
	})
	o.t.Logf("koordctl %s\n%s", args, text)
}

// awaitJSON waits for output that passes check.
func awaitJSON[T any](o operator, args string, check func(T) error) {
	o.t.Helper()
	o.c.Eventually("koordctl "+args, func() error {
		var output T
		text, err := o.run(strings.Fields(args + " -o json")...)
		if err == nil {
			err = errors.Join(json.Unmarshal([]byte(text), &output), check(output))
		}
		if err != nil {
			time.Sleep(time.Second)
			return fmt.Errorf("%w in:\n%s", err, text)
		}
		return nil
	})
}

type amount struct{ MilliCPU, MemoryBytes int64 }

// explains checks that a report has the value that the kernel has in a file.
func explains(report inspect.PodReport, cgroup lab.Cgroup, control, file, feature, before string) error {
	kernel, err := cgroup.Read(file)
	for _, v := range report.Values {
		if v.Cgroup == cgroup.Name && v.Control == control {
			return errors.Join(err, expectEqual(v.Kernel, kernel), expectEqual(v.InForce, true), expectEqual(v.Feature, feature),
				expectEqual(v.Reason != "", true), expectEqual(regexp.MustCompile(before).MatchString(v.Before), true))
		}
	}
	return fmt.Errorf("no %s of %s", control, cgroup.Name)
}

const noQuota = `^(-1|max 100000)$`

func TestExplainAndAuditAgreeWithTheKernel(t *testing.T) {
	c := shared.Use(t)
	c.Unprotect()
	plain := c.Create(lab.NewPod("plain").CPU("10m", ""))
	job := c.Run(lab.NewPod("job").Batch("500", "700", "64Mi"))
	c.Await(plain, lab.Ready)
	container, files, name := c.ContainerCgroup(job, "main"), lab.LimitFiles(), c.Namespace+"/job"
	root, remote := rootOnNode(t, c), atWorkstation(t, c, "headroom-inspector")
	for _, o := range []operator{root, remote} {
		awaitJSON(o, "explain "+name, func(report inspect.PodReport) error {
			return errors.Join(container.Check(lab.Limits{Shares: 512, QuotaMicros: 70_000, MemoryBytes: 64 << 20}),
				explains(report, container, "cpu.shares", files[0], "LentResources", `^[12]$`),
				explains(report, container, "cpu.quota", files[1], "LentResources", noQuota),
				explains(report, c.PodCgroup(job), "memory.limit", files[2], "LentResources", `^(max|\d{19})$`))
		})
	}
	remote.awaitText("explain -n "+c.Namespace+" pod/job", `QoS: +BE, as its koordinator.sh/qosClass`, `container main +cpu.quota +70000`)
	root.awaitText("explain "+c.Namespace+"/plain", `QoS: +LS, as .* Burstable`, `sets nothing`)

	before, err := container.Read(files[1])
	c.Must(errors.Join(err, container.Write(files[1], "33000")))
	for _, o := range []operator{root, remote} {
		awaitJSON(o, "audit --pod "+name, func(log inspect.AuditReport) error {
			has := func(outcome, from string) error {
				return expectEqual(slices.ContainsFunc(log.Records, func(r inspect.Record) bool {
					return r.Cgroup == container.Name && r.Control == "cpu.quota" && r.Outcome == outcome && r.To == before && regexp.MustCompile(from).MatchString(r.From)
				}), true)
			}
			return errors.Join(has("preset", noQuota), has("written", `^33000`))
		})
	}
	root.awaitText("audit -n "+c.Namespace+" --since 1h --limit 1", `written +`+name+` main +cpu.quota 33000`, `earlier records`)

	if _, err := atWorkstation(t, c, "view").run("audit", lab.NodeName); err == nil || !strings.Contains(err.Error(), "headroom-inspector") {
		t.Errorf("a user without the right got %v", err)
	}
}

// kernelUse reads a cgroup's CPU time and anonymous memory.
func kernelUse(cgroup lab.Cgroup) (cpu time.Duration, memory int64, err error) {
	number := func(file, prefix string) int64 {
		text, readErr := cgroup.Read(file)
		_, rest, _ := strings.Cut("\n"+text, "\n"+prefix)
		digits, _, _ := strings.Cut(rest, "\n")
		n, parseErr := strconv.ParseInt(digits, 10, 64)
		err = errors.Join(err, readErr, parseErr)
		return n
	}
	if lab.CgroupV2() {
		cpu, memory = time.Duration(number("cpu.stat", "usage_usec "))*time.Microsecond, number("memory.stat", "anon ")
	} else {
		cpu, memory = time.Duration(number("cpuacct.usage", "")), number("memory.stat", "total_rss ")
	}
	return cpu, memory, err
}

func TestTopAgreesWithTheKernel(t *testing.T) {
	t.Parallel()
	c := shared.Use(t)
	// It is a service, so that it gets the CPU that it asks for on a busy machine.
	busy := c.Create(lab.NewPod("busy").CPU("100m", "100m").Memory("16Mi", "128Mi").Script(`held=$(printf %8000000s x); while :; do :; done`))
	c.Run(lab.NewPod("job").Batch("250", "250", "32Mi"))
	busy = c.Await(busy, lab.Ready)
	began := time.Now()
	first, _, err := kernelUse(c.PodCgroup(busy))
	c.Must(err)
	type top struct {
		Nodes []struct{ Lent, BatchRequested, Requested amount }
		Pods  []struct {
			Namespace, Name       string
			Requested, Lent, Used amount
		}
	}
	root, remote := rootOnNode(t, c), atWorkstation(t, c, "headroom-inspector")
	awaitJSON(root, "top node "+lab.NodeName, func(got top) error {
		cpu, memory, err := kernelUse(c.PodCgroup(busy))
		milliCPU, found := 1000*(cpu-first).Seconds()/time.Since(began).Seconds(), 0
		for _, pod := range got.Pods {
			switch pod.Namespace + "/" + pod.Name {
			case c.Namespace + "/job":
				found, err = found+1, errors.Join(err, expectEqual(pod.Lent, amount{250, 32 << 20}))
			case c.Namespace + "/busy":
				found, err = found+1, errors.Join(err, expectEqual(pod.Requested, amount{100, 16 << 20}))
				if math.Abs(float64(pod.Used.MilliCPU)-milliCPU) > milliCPU/4 || math.Abs(float64(pod.Used.MemoryBytes-memory)) > 1<<20 || memory < 4<<20 {
					err = errors.Join(err, fmt.Errorf("the kernel says %.0fm and %d bytes", milliCPU, memory))
				}
			}
		}
		return errors.Join(err, expectEqual(found, 2))
	})
	for _, o := range []operator{root, remote} {
		awaitJSON(o, "top", func(got top) error {
			node, err := c.Node(t.Context())
			if err != nil || len(got.Nodes) != 1 {
				return errors.Join(err, errors.New("not one node"))
			}
			row, lent := got.Nodes[0], extension.Batch(node.Status.Allocatable)
			return errors.Join(expectEqual(row.Lent, amount{lent.MilliCPU, lent.Memory}), expectEqual(row.BatchRequested.MilliCPU >= 250 && row.Requested.MilliCPU >= 100, true))
		})
	}
	c.Output("ln", "-sf", "koordctl", filepath.Join(c.Dir(), "bin", "kubectl-koord"))
	operator{t, c, []string{"kubectl", "koord"}}.awaitText("top "+lab.NodeName, `lab +Lending`, c.Namespace+`/busy +LS +koord-prod +0.10/16Mi`)
}

func TestExplainNodeAddsUpAndAgreesWithTheManager(t *testing.T) {
	t.Parallel()
	c := shared.Use(t)
	c.Run(lab.NewPod("web").CPU("50m", ""))
	remote := atWorkstation(t, c, "headroom-inspector")
	awaitJSON(remote, "explain node "+lab.NodeName, func(got struct {
		Published, Now   extension.Lending
		BatchAllocatable amount
	}) error {
		cpu := got.Published.CPU
		if cpu == nil || got.Now.CPU == nil {
			return errors.New("no terms")
		}
		// They differ for a moment after each report.
		return errors.Join(expectEqual(*got.Now.CPU, *cpu), expectEqual(*got.Now.Memory, *got.Published.Memory),
			expectEqual(cpu.Capacity-cpu.Margin-cpu.System-cpu.Pods, got.BatchAllocatable.MilliCPU))
	})
	remote.awaitText("explain node/"+lab.NodeName, `As it works out now`, `(?m)^\S+/\S+ +\d+\.\d\d/`)
	rootOnNode(t, c).awaitText("explain node "+lab.NodeName, `= batch +\d`, `Only the published figures`)
}

func TestExplainSaysWhatHoldsAPendingPod(t *testing.T) {
	t.Parallel()
	c := shared.Use(t)
	remote := atWorkstation(t, c, "headroom-inspector")
	c.Create(lab.NewPod("huge").Batch("9000k", "9000k", "64Mi"))
	c.Create(lab.NewPod("lost").With(func(pod *corev1.Pod, _ *corev1.Container) { pod.Spec.SchedulerName = "nobody" }))
	c.Create(lab.NewPod("imageless").Image("localhost/absent:1"))
	remote.awaitText("explain "+c.Namespace+"/huge", `Insufficient kubernetes.io/batch-cpu`, `Nodes lending: 1`, `No node can spare that much`)
	remote.awaitText("explain "+c.Namespace+"/lost", `Is nobody running`)
	remote.awaitText("explain "+c.Namespace+"/imageless", `Container main: ErrImageNeverPull`)
}

func TestInquiriesTakeTurnsAndLeaveNothing(t *testing.T) {
	c := shared.Use(t)
	remote := atWorkstation(t, c, "headroom-inspector")
	abandoned, err := json.Marshal(inspect.NewInquiry(lab.NodeName, inspect.Question{}))
	c.Must(errors.Join(err, c.Apply(t.Context(), abandoned)))
	var askers sync.WaitGroup
	for range 3 {
		askers.Go(func() {
			if text, err := remote.run("audit", lab.NodeName, "--request-timeout=3m", "-o", "json"); err != nil || !strings.Contains(text, `"records": [`) {
				t.Errorf("got %v and %s", err, text)
			}
		})
	}
	askers.Wait()
	c.Must(c.Stop(t.Context(), lab.Koordlet))
	c.Eventually("a complaint", func() error {
		_, err := remote.run("audit", lab.NodeName, "--request-timeout=2s")
		return expectEqual(strings.Contains(fmt.Sprint(err), "did not answer in time"), true)
	})
	c.Must(expectEqual(c.Kubectl("get", "nodeinquiries", "-o", "name"), ""))
}

func TestSuppressionAndEvictionAreOnRecordWhateverIsDown(t *testing.T) {
	c := shared.Use(t)
	job := c.Run(lab.NewPod("job").Batch("250", "1500", "64Mi").Script(holdMemory + " & " + busyLoop))
	name := c.Namespace + "/job"
	root, remote := rootOnNode(t, c), atWorkstation(t, c, "headroom-inspector")
	c.Configure(thresholdConfig, `{"clusterStrategy": {"enable": true, "cpuSuppressPolicy": "cfsQuota", "cpuSuppressThresholdPercent": 0,
		"cpuSuppressMinPercent": 30, "memoryEvictThresholdPercent": 100}}`)
	suppressed := func(report inspect.PodReport) error {
		batch, file := c.ContainerCgroup(job, "main"), lab.LimitFiles()[1]
		quota, err := batch.Read(file)
		return errors.Join(err, explains(report, batch, "cpu.quota", file, "CPUSuppression", noQuota),
			expectEqual(slices.ContainsFunc(report.Recent, func(r inspect.Record) bool { return r.Cgroup == batch.Name && r.To == quota }), true))
	}
	awaitJSON(remote, "explain "+name, suppressed)
	c.Must(c.Signal(lab.APIServer, syscall.SIGSTOP))
	root.awaitText("explain "+name+" --request-timeout=1s", `QoS: +BE`, `main +cpu.quota .* CPUSuppression`, `the koordlet's view alone`)
	c.Must(c.Signal(lab.APIServer, syscall.SIGCONT))

	c.Configure(thresholdConfig, `{"clusterStrategy": {"enable": true, "memoryEvictThresholdPercent": 1, "memoryEvictLowerPercent": 0}}`)
	const eviction = `eviction +evicted +\S+/job .*BEMemoryEvict`
	for _, o := range []operator{remote, root} {
		o.awaitText("explain "+name, `Phase: +Gone`, eviction)
	}
	c.Configure(thresholdConfig, `{}`)
	c.Must(c.Kill(t.Context(), lab.Koordlet))
	root.awaitText("audit --kind eviction --pod "+name, eviction, `does not answer`)
	c.Must(c.Start(t.Context(), lab.Koordlet))
	remote.awaitText("audit --kind eviction --pod "+name, eviction)
}
