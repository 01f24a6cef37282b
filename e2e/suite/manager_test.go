package suite

import (
	"context"
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/labtest"
	"headroom.dev/headroom/internal/testenv/controlplane"
)

// sparkProfile is the profile that Koordinator's introduction gives for the Spark operator.
const sparkProfile = `
apiVersion: config.koordinator.sh/v1alpha1
kind: ClusterColocationProfile
metadata: {name: colocation-profile-example}
spec:
  namespaceSelector: {matchLabels: {koordinator.sh/enable-colocation: "true"}}
  selector: {matchLabels: {sparkoperator.k8s.io/launched-by-spark-operator: "true"}}
  qosClass: BE
  priorityClassName: koord-batch
  koordinatorPriority: 1000
  schedulerName: koord-scheduler
  labels: {koordinator.sh/mutated: "true"}
  annotations: {koordinator.sh/intercepted: "true"}
  patch: {spec: {terminationGracePeriodSeconds: 30}}
`

func TestAnUnmodifiedSparkPodRunsAsBatch(t *testing.T) {
	c := shared.Use(t)
	c.IgnoreLoad()
	c.Must(controlplane.Apply(t.Context(), c.Config, []byte(sparkProfile)))
	t.Cleanup(func() {
		_, err := c.Exec(context.Background(), "kubectl", "delete", "clustercolocationprofile", "colocation-profile-example")
		c.Must(errors.Join(err, c.Client.CoreV1().Pods(c.Namespace).Delete(context.Background(), "executor", *metav1.NewDeleteOptions(1))))
	})
	c.Kubectl("label", "namespace", c.Namespace, "koordinator.sh/enable-colocation=true")

	executor := lab.NewPod("executor").Label("sparkoperator.k8s.io/launched-by-spark-operator", "true").CPU("250m", "500m").Memory("64Mi", "64Mi")
	c.Eventually("the profile to take effect", func() error {
		pod, err := c.Client.CoreV1().Pods(c.Namespace).Create(t.Context(), &executor.Pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil && pod.Labels["koordinator.sh/mutated"] != "true" {
			err = errors.New("the pod is unchanged")
		}
		return err
	})
	pod := c.Run(executor)
	if pod.Status.QOSClass != corev1.PodQOSBestEffort || extension.Tier(pod) != extension.PriorityBatch || pod.Spec.SchedulerName != "koord-scheduler" {
		t.Errorf("the pod is %s, by %s, with %v", pod.Status.QOSClass, pod.Spec.SchedulerName, pod.Spec.Containers[0].Resources)
	}
	c.Must(c.PodCgroup(pod).Check(lab.Limits{Shares: 2, QuotaMicros: 50_000, MemoryBytes: 64 << 20}))
}

func TestTheOlderSpellingRunsWithItsLimitAnnotation(t *testing.T) {
	t.Parallel()
	c := shared.Use(t)
	pod := c.Run(lab.NewPod("old").Annotation(extension.AnnotationResourceLimit, `{cpu: "1k"}`).
		Resource("koordinator.sh/batch-cpu", "250", "").Resource("koordinator.sh/batch-memory", "64Mi", "64Mi"))
	c.Must(c.PodCgroup(pod).Check(lab.Limits{Shares: 2, QuotaMicros: 100_000, MemoryBytes: 64 << 20}))
	c.Must(expectEqual(pod.Spec.PriorityClassName, "koord-batch"))
}

func awaitBatchCPU(t *testing.T, c *labtest.Case, want string) {
	t.Helper()
	c.Eventually("batch-cpu "+want, func() error {
		if got := c.Kubectl("get", "nodes", `-o=jsonpath={.items[0].status.allocatable.kubernetes\.io/batch-cpu}`); got != want {
			return fmt.Errorf("it is %s", got)
		}
		return nil
	})
}

func TestAKubeletRestartKillsNoBatchPodAfterCapacityShrinks(t *testing.T) {
	c := shared.Use(t)
	running := []*corev1.Pod{c.Create(lab.NewPod("a").Batch("400", "", "16Mi")), c.Create(lab.NewPod("b").Batch("400", "", "16Mi"))}
	for i, pod := range running {
		running[i] = c.Await(pod, lab.Ready)
	}

	c.Configure("colocation-config", `{"enable": true, "metricReportIntervalSeconds": 5, "cpuReclaimThresholdPercent": 0, "memoryReclaimThresholdPercent": 0}`)
	awaitBatchCPU(t, c, "800")
	waiting := c.Create(lab.NewPod("waiting").Batch("400", "", "16Mi"))

	c.Must(c.Restart(t.Context(), lab.Kubelet))
	// The kubelet admits the pods that it finds before any that come later.
	c.Run(lab.NewPod("later"))
	for _, was := range running {
		c.Kubectl("exec", was.Name, "--", "true")
		if is := c.Await(was, lab.Ready); is.Status.ContainerStatuses[0].ContainerID != was.Status.ContainerStatuses[0].ContainerID {
			t.Errorf("pod %s was restarted", was.Name)
		}
	}

	c.Must(c.DeletePod(t.Context(), running[0]))
	awaitBatchCPU(t, c, "400")
	if node := c.Kubectl("get", "pod", waiting.Name, "-o=jsonpath={.spec.nodeName}"); node != "" {
		t.Errorf("a waiting pod took the room of one that ended, on a node with nothing to spare")
	}
}

func TestNormalizationNeverCompoundsAndLoweringItKillsNoPod(t *testing.T) {
	c := shared.Use(t)
	var node *corev1.Node
	awaitCPU := func(what string, good func(milliCPU int64) bool) {
		t.Helper()
		c.Eventually(what, func() (err error) {
			if node, err = c.Client.CoreV1().Nodes().Get(t.Context(), lab.NodeName, metav1.GetOptions{}); err != nil {
				return err
			}
			if cpu := node.Status.Allocatable.Cpu(); !good(cpu.MilliValue()) {
				return fmt.Errorf("allocatable cpu is %s, and the annotations %v", cpu, node.Annotations)
			}
			return nil
		})
	}
	// A kubelet that starts writes its own figures, and admits the pods that it finds before any that come later.
	restartKubelet := func(later string) {
		t.Helper()
		beat := node.Status.Conditions[len(node.Status.Conditions)-1].LastHeartbeatTime
		c.Must(c.Restart(t.Context(), lab.Kubelet))
		c.Run(lab.NewPod(later))
		awaitCPU("the kubelet's update", func(int64) bool {
			return node.Status.Conditions[len(node.Status.Conditions)-1].LastHeartbeatTime.After(beat.Time)
		})
	}
	awaitCPU("the node", func(int64) bool { return true })
	own := node.Status.Allocatable.Cpu().MilliValue()
	const key = "cpu-normalization-config"
	c.Configure(key, `{"enable": true, "defaultRatio": 2}`)
	awaitCPU("twice the CPU", func(cpu int64) bool { return cpu == 2*own })
	request := fmt.Sprint(own*3/2, "m")
	large := c.Run(lab.NewPod("large").CPU(request, request))
	c.Eventually("half the quota", func() error {
		return c.ContainerCgroup(large, "main").Check(lab.Limits{Shares: min(own*3/2*1024/1000, 262144), QuotaMicros: own * 75, MemoryBytes: lab.Unlimited})
	})
	restartKubelet("first")
	if cpu := node.Status.Allocatable.Cpu(); cpu.MilliValue() != 2*own {
		t.Fatalf("after the kubelet's update allocatable cpu is %s, want %dm", cpu, 2*own)
	}

	c.Configure(key, `{"enable": true, "defaultRatio": 0.8}`)
	awaitCPU("the floor", func(cpu int64) bool { return cpu >= own*3/2 && cpu < 2*own })
	restartKubelet("second")
	c.Kubectl("exec", large.Name, "--", "true")
	if is := c.Await(large, lab.Ready); is.Status.ContainerStatuses[0].ContainerID != large.Status.ContainerStatuses[0].ContainerID {
		t.Error("the pod was restarted")
	}
	c.Must(c.DeletePod(t.Context(), large))
	awaitCPU("the lower ratio", func(cpu int64) bool { return cpu == own*8/10 })

	c.Configure(key, `{"enable": false}`)
	awaitCPU("the kubelet's figure", func(cpu int64) bool { return cpu == own && node.Annotations[extension.AnnotationRawAllocatable] == "" })
}
