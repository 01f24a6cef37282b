package apitest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/schedplugins/internal/fixture"
)

// fresh is the time of a report that does not expire during a test, however slow.
func fresh() time.Time { return time.Now().Add(time.Hour) }

func (c *cluster) report(metric *slo.NodeMetric) {
	c.t.Helper()
	c.put(slo.GroupVersion.WithResource("nodemetrics"), metric)
}

// allBound waits for every pod to have a node, and returns them.
func (c *cluster) allBound() (pods []corev1.Pod) {
	c.t.Helper()
	c.Eventually("every pod to be bound", func() error {
		pending, err := c.Client.CoreV1().Pods("").List(c.ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=", Limit: 1})
		if err == nil && len(pending.Items) > 0 {
			return fmt.Errorf("%s is pending: %s", pending.Items[0].Name, refusalOf(&pending.Items[0]))
		}
		return err
	})
	return c.pods()
}

func (c *cluster) wantOn(pod *corev1.Pod, node string) {
	c.t.Helper()
	if pod.Spec.NodeName != node {
		c.t.Errorf("%s is on %s, want %s", pod.Name, pod.Spec.NodeName, node)
	}
}

func TestLoadRefusesWithNumbersAndRetriesOnAReport(t *testing.T) {
	c := newCluster(t)
	c.addNodes(newNode("n", "cpu=16 memory=64Gi").label("zone", "a"), newNode("silent", "cpu=16 memory=64Gi"))
	c.addPods(newPod("new", "cpu=2 memory=4Gi").running("n"))
	c.report(fixture.Report("n", fresh(), "cpu=8 memory=30Gi", fixture.PodUsage("new", "cpu=500m memory=1Gi")))
	c.report(fixture.Report("silent", time.Now().Add(-time.Hour), "cpu=0"))
	c.Apply(`
{apiVersion: v1, kind: PersistentVolume, metadata: {name: zonal}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /data},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]}}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: default, name: zonal, annotations: {pv.kubernetes.io/bind-completed: "yes"}},
  spec: {volumeName: zonal, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	c.start()

	large := newPod("large", "cpu=2 memory=2Gi")
	c.addPods(large)
	c.refused(large, "1 node(s) cpu usage exceed threshold", "1 node(s) nodeMetric expired")
	c.event(large, "n (cpu usage would be 68 percent (10900m of 16000m with 1700m for this pod) and the threshold is 65)")
	stateful := newPod("stateful", "cpu=2 memory=2Gi")
	stateful.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "zonal"},
	}}}
	c.addPods(stateful)
	c.Eventually("a node to be asked for in the volume's zone", func() error {
		list, err := c.Client.CoreV1().Pods(extension.PlaceholderNamespace).List(c.ctx, metav1.ListOptions{})
		inZone := func(pod corev1.Pod) bool {
			return strings.Contains(pod.Name, "stateful") && strings.Contains(pod.Spec.Affinity.NodeAffinity.String(), "Key:zone,Operator:In,Values:[a]")
		}
		if err == nil && !slices.ContainsFunc(list.Items, inZone) {
			return fmt.Errorf("the placeholders are %v", list.Items)
		}
		return err
	})
	c.deletePod(stateful)
	c.wantOn(c.place(newPod("small", "cpu=1 memory=2Gi")), "n")

	daemon := newPod("daemon", "cpu=2").only("silent")
	daemon.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "d", UID: "d", Controller: new(true)}}
	c.place(daemon)

	c.report(fixture.Report("n", fresh(), "cpu=2 memory=30Gi"))
	c.wantOn(c.bound(large), "n")
}

func TestDiskAndNetworkThresholdsRefuseAndAreLiftedByAReport(t *testing.T) {
	c := newCluster(t)
	report := func(node string, diskBusy float64, receivedBytes string) {
		metric := fixture.Report(node, fresh(), "cpu=1 memory=1Gi")
		metric.Status.NodeMetric.Disk = &slo.DiskUsage{Busy: &diskBusy}
		metric.Status.NodeMetric.Network = &slo.NetworkUsage{Receive: resource.MustParse(receivedBytes),
			Speed: new(resource.MustParse("10G"))}
		c.report(metric)
	}
	c.addNodes(newNode("disk", machineSize), newNode("link", machineSize),
		newNode("capped", machineSize).annotate(extension.AnnotationNetworkBandwidth, "1G"),
		newNode("strict", machineSize).annotate(extension.AnnotationUsageThresholds, `{"usageThresholds":{"disk":50}}`))
	report("disk", 97, "1M")
	report("link", 5, "1200M")
	report("capped", 5, "115M")
	report("strict", 60, "1M")
	c.start()

	pods := map[string]*podBuilder{}
	for node, want := range map[string]string{
		"disk":   "its busiest disk is 97 percent busy and the threshold is 95",
		"link":   "its links are 96 percent full and the threshold is 90",
		"capped": "its links are 92 percent full and the threshold is 90",
		"strict": "its busiest disk is 60 percent busy and the threshold is 50",
	} {
		pods[node] = newPod(node, "cpu=1").only(node)
		c.addPods(pods[node])
		c.refused(pods[node], want)
	}
	for node, pod := range pods {
		report(node, 50, "100M")
		c.bound(pod)
	}
}

// The stock scores are off, since they would spread these pods by themselves.
const onlyLoadScores = configHead + `profiles: [{plugins: {score: {disabled: [{name: "*"}], enabled: [{name: LoadAwareScheduling}]}}}]`

func TestABurstSpreadsOverEquallyIdleNodes(t *testing.T) {
	c := newCluster(t)
	for i := range 20 {
		c.addNodes(newNode(fmt.Sprint("n", i), "cpu=32 memory=64Gi"))
		c.report(fixture.Report(fmt.Sprint("n", i), fresh(), "cpu=1 memory=2Gi"))
	}
	for i := range 200 {
		c.addPods(newPod(fmt.Sprint("p", i), "cpu=1 memory=2Gi"))
	}
	c.start(c.config(onlyLoadScores))
	counts := map[string]int{}
	for _, pod := range c.allBound() {
		counts[pod.Spec.NodeName]++
	}
	for node, count := range counts {
		if count != 10 {
			t.Errorf("%s has %d pods, want 10", node, count)
		}
	}
}

func TestScoresFollowLoadAndInterference(t *testing.T) {
	c := newCluster(t)
	const size, batch = "cpu=16 memory=64Gi kubernetes.io/batch-cpu=8000", "kubernetes.io/batch-cpu=100"
	c.addNodes(newNode("pressed", size), newNode("sensitive", size), newNode("busy", size))
	owned := func(pod *podBuilder, job string) *podBuilder {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: job, UID: "j", Controller: new(true)}}
		return pod
	}
	c.addPods(newPod("db", "cpu=1").qos(extension.QoSLSR).running("sensitive"))
	pressed := fixture.Report("pressed", fresh(), "cpu=0", fixture.PodUsage("web", "cpu=0"))
	pressed.Status.PodsMetric[0].QoS, pressed.Status.PodsMetric[0].Pressure = "LS", &slo.Pressure{CPU: new(60.0)}
	sensitive := fixture.Report("sensitive", fresh(), "cpu=1")
	sensitive.Status.Interference = []slo.Interference{{
		Victim:     slo.InterferingPod{Namespace: "default", Name: "db", Workload: extension.Workload{Kind: "Pod", Name: "db"}},
		Antagonist: &slo.InterferingPod{Namespace: "default", Name: "gone", Workload: extension.Workload{Kind: "Job", Name: "noisy"}},
		LastSeen:   metav1.NewTime(time.Now().Add(-time.Hour)),
	}}
	c.report(pressed)
	c.report(sensitive)
	c.report(fixture.Report("busy", fresh(), "cpu=9 memory=40Gi"))
	c.start()

	c.wantOn(c.place(newPod("service", "cpu=100m")), "pressed")
	c.wantOn(c.place(owned(newPod("quiet", batch), "quiet")), "sensitive")
	c.wantOn(c.place(owned(newPod("noisy", batch), "noisy")), "busy")

	barred, waiting := owned(newPod("barred", batch), "noisy").only("sensitive"), newPod("waiting", batch).only("pressed")
	c.addPods(barred, waiting)
	c.refused(barred, "known antagonist", "it runs default/db and Job default/noisy slowed a service")
	c.refused(waiting, "default/web waits for CPU 60 percent of the time")
	c.report(fixture.Report("pressed", fresh(), "cpu=0"))
	c.bound(waiting)
}

func TestBatchFitsWhatTheNodeCanSpare(t *testing.T) {
	c := newCluster(t)
	c.addNodes(newNode("n", "cpu=16 kubernetes.io/batch-cpu=4000").annotate(extension.AnnotationLending,
		`{"state":"Lending","lendable":{"kubernetes.io/batch-cpu":"3000"}}`))
	c.start()
	old, current := newPod("old", "kubernetes.io/batch-cpu=2000"), newPod("current", "kubernetes.io/batch-cpu=1500")
	c.place(old)
	c.addPods(current)
	c.refused(current, "the pod needs 1500 and the node can spare 3000 of which its pods hold 2000")
	c.deletePod(old)
	if pod := c.bound(current); strings.Contains(fmt.Sprint(pod.Annotations), "koordinator") {
		t.Errorf("a pod that was allocated nothing has the annotations %v", pod.Annotations)
	}
}
