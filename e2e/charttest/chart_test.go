//go:build chart

// Package charttest takes the Helm chart through its life in a lab. `make test-chart` builds the images first.
package charttest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/labtest"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/programs"
	"headroom.dev/headroom/packaging/manifest"
)

const profile = `
apiVersion: config.koordinator.sh/v1alpha1
kind: ClusterColocationProfile
metadata: {name: jobs}
spec:
  selector: {matchLabels: {kind: job}}
  qosClass: BE
  priorityClassName: koord-batch
`

// jobLimits are those of the pod's own cgroup.
var jobLimits = lab.Limits{Shares: 2, QuotaMicros: 50_000, MemoryBytes: 64 << 20}

// job asks for ordinary resources: only the manager's webhook makes it a batch pod.
func job(name string) *lab.Pod {
	return lab.NewPod(name).Label("kind", "job").CPU("250m", "500m").Memory("64Mi", "64Mi").
		With(func(pod *corev1.Pod, _ *corev1.Container) { pod.Spec.SchedulerName = "koord-scheduler" })
}

func TestInstallUpgradeUninstall(t *testing.T) {
	c, ctx := labtest.New(t, lab.Options{Bare: true}), t.Context()
	c.IgnoreLoad()
	root, err := testenv.SourceRoot()
	c.Must(err)
	helmPath, err := programs.Path(ctx, programs.Helm)
	c.Must(err)
	archives, _ := filepath.Glob(filepath.Join(root, "bin/chart-test/images/*.tar"))
	if len(archives) == 0 {
		t.Fatal("no images: run this through `make test-chart`")
	}
	for _, archive := range archives {
		c.Must(c.ImportImage(ctx, archive))
	}
	t.Cleanup(func() {
		if t.Failed() {
			logs, _ := c.Exec(context.Background(), "sh", "-c", `kubectl -n $0 get pods,events; kubectl -n $0 logs --prefix --all-containers --tail 30 -l app.kubernetes.io/part-of=headroom`, manifest.Namespace)
			t.Log(logs)
		}
	})
	chart := filepath.Join(root, "packaging/chart")
	helm := func(args ...string) { c.Output(helmPath, append(args, "--wait", "--timeout=5m")...) }
	install := []string{"install", "headroom", chart, "--set=image.tag=0.0.1,koordlet.enabled=true", "--set-json=config.colocation-config=" + lab.GenerousColocation}

	requireRelease := func(version string) {
		t.Helper()
		for workload, program := range map[string]string{"deployment/koord-manager": "koord-manager", "deployment/koord-scheduler": "koord-scheduler", "deployment/koord-descheduler": "koord-descheduler", "daemonset/koordlet": "koordlet"} {
			c.Eventually(program+" "+version, func() error {
				said, err := c.Exec(ctx, "kubectl", "exec", "--namespace", manifest.Namespace, workload, "--", program, "--version")
				if err == nil && !strings.Contains(said, version) {
					err = errors.New(said)
				}
				return err
			})
		}
	}
	runJob := func(name string) *corev1.Pod {
		t.Helper()
		c.Eventually("the webhook to apply the profile", func() error {
			mutated, err := c.Client.CoreV1().Pods(c.Namespace).Create(ctx, &job(name).Pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			if err == nil && extension.ExplicitQoS(mutated) != extension.QoSBE {
				err = errors.New("it left the pod alone")
			}
			return err
		})
		pod := c.Run(job(name))
		if memory, err := c.ContainerCgroup(pod, "main").Counter(lab.LimitFiles()[2], ""); memory != jobLimits.MemoryBytes || pod.Status.QOSClass != corev1.PodQOSBestEffort {
			t.Fatalf("%s is %s with %d bytes (%v), want BestEffort and %d", name, pod.Status.QOSClass, memory, err, jobLimits.MemoryBytes)
		}
		c.Eventually("the pod's own cgroup", func() error { return c.PodCgroup(pod).Check(jobLimits) })
		return pod
	}

	t.Log("install")
	helm(install...)
	requireRelease("0.0.1")
	_, err = c.AwaitLending(ctx)
	c.Must(err)
	c.Must(c.Apply(ctx, []byte(profile)))
	first := runJob("first")
	if logs := c.Output("kubectl", "logs", "--namespace", manifest.Namespace, "--tail=-1", "--selector=app.kubernetes.io/part-of=headroom"); strings.Contains(logs, "forbidden") {
		t.Errorf("a program lacks a right:\n%s", logs)
	}

	t.Log("upgrade")
	helm("upgrade", "headroom", chart, "--reuse-values", "--set=image.tag=0.0.2")
	requireRelease("0.0.2")
	runJob("second")
	c.Must(c.PodCgroup(first).Check(jobLimits))

	t.Log("restore")
	helm("upgrade", "headroom", chart, "--reuse-values", "--set=koordlet.restore=true")
	c.Output("kubectl", "rollout", "status", "--namespace", manifest.Namespace, "daemonset/koordlet")
	c.Must(c.PodCgroup(first).Check(lab.Limits{Shares: 2, QuotaMicros: lab.Unlimited, MemoryBytes: lab.Unlimited}))

	t.Log("uninstall")
	helm("uninstall", "headroom")
	c.Eventually("everything but the CRDs and the namespace to go", func() error {
		const kinds = "mutatingwebhookconfigurations,validatingwebhookconfigurations,validatingadmissionpolicies,validatingadmissionpolicybindings"
		left := c.Output("kubectl", "get", kinds, "--output=name") + c.Output("kubectl", "get", "--all-namespaces", "--output=name",
			"--selector=app.kubernetes.io/part-of=headroom", "pods,services,secrets,serviceaccounts,roles,clusterroles,clusterrolebindings,priorityclasses")
		if left != "" {
			return fmt.Errorf("left: %s", left)
		}
		return nil
	})
	if _, err := os.Stat(c.Path(lab.HookConfigDir + "/koordlet.json")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the koordlet's registration: got %v, want it gone", err)
	}
	// koord-scheduler went with the release.
	stock := job("after")
	stock.Spec.SchedulerName = corev1.DefaultSchedulerName
	if after := c.Run(stock); after.Status.QOSClass != corev1.PodQOSBurstable {
		t.Errorf("a pod made after the uninstall is %s, want it as written", after.Status.QOSClass)
	}
	if status := c.Await(first, lab.Ready).Status.ContainerStatuses[0]; status.RestartCount != 0 {
		t.Errorf("the first job restarted %d times", status.RestartCount)
	}

	t.Log("install again, over what was kept")
	helm(install...)
	runJob("third")
}
