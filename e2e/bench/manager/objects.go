package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	topology "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/apis/sloconfig"
)

// replicas is the size of each workload, whose pods are on consecutive nodes.
const replicas = 50

func nodeName(node int) string { return fmt.Sprintf("worker-%05d", node) }

func list(milliCPU, mebibytes int64) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(milliCPU, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(mebibytes<<20, resource.BinarySI),
	}
}

func newNode(node int) *corev1.Node {
	object := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: nodeName(node), Labels: map[string]string{
			corev1.LabelHostname: nodeName(node), corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64",
			corev1.LabelTopologyZone: fmt.Sprint("zone-", node%3), corev1.LabelTopologyRegion: "region", corev1.LabelInstanceTypeStable: "large"}},
		Status: corev1.NodeStatus{Capacity: list(96_000, 384<<10), Allocatable: list(94_000, 376<<10)},
	}
	for _, condition := range []corev1.NodeConditionType{corev1.NodeReady, corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		object.Status.Conditions = append(object.Status.Conditions, corev1.NodeCondition{
			Type: condition, Status: corev1.ConditionUnknown, Reason: "KubeletReported", Message: "as the kubelet last reported it", LastHeartbeatTime: metav1.Now()})
	}
	for image := range 25 {
		object.Status.Images = append(object.Status.Images, corev1.ContainerImage{SizeBytes: 1 << 28,
			Names: []string{fmt.Sprintf("registry.example/team/app-%d@sha256:%064d", image, image), fmt.Sprintf("registry.example/team/app-%d:v1", image)}})
	}
	return object
}

func newTopology(node int) *topology.NodeResourceTopology {
	object := &topology.NodeResourceTopology{TopologyPolicies: []string{"None"}, ObjectMeta: metav1.ObjectMeta{Name: nodeName(node), Annotations: map[string]string{
		extension.AnnotationCPUBasicInfo:   `{"cpuModel":"Model 96","hyperThreadEnabled":true}`,
		"node.koordinator.sh/cpu-topology": `{"detail":[` + strings.Repeat(`{"id":10,"core":10,"socket":0,"node":0},`, 95) + `{}]}`}}}
	for zone := range 2 {
		var resources topology.ResourceInfoList
		for name, q := range list(48_000, 192<<10) {
			resources = append(resources, topology.ResourceInfo{Name: string(name), Capacity: q, Allocatable: q, Available: q})
		}
		object.Zones = append(object.Zones, topology.Zone{Name: fmt.Sprint("node-", zone), Type: "Node", Resources: resources})
	}
	return object
}

// podMeta names the pod in a slot of a node. Every fifth slot is batch work.
func podMeta(node, slot int) (meta metav1.ObjectMeta, qos extension.QoSClass, priority extension.PriorityClass) {
	qos, priority = extension.QoSLS, extension.PriorityProd
	if slot%5 == 4 {
		qos, priority = extension.QoSBE, extension.PriorityBatch
	}
	const hash = "7d4b9c6f58"
	app := fmt.Sprintf("service-%d-%d", node/replicas, slot)
	return metav1.ObjectMeta{
		Namespace: metav1.NamespaceDefault, Name: fmt.Sprintf("%s-%s-%05d", app, hash, node), UID: types.UID(fmt.Sprintf("%018d%018d", node, slot)),
		Labels:          map[string]string{"app": app, "team": "platform", "pod-template-hash": hash, extension.LabelQoSClass: string(qos)},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: app + "-" + hash, UID: types.UID(app), Controller: new(true)}},
	}, qos, priority
}

// newDeployment owns the pods in a slot of a run of nodes, which gives the recommender its work.
func newDeployment(node, slot int) *appsv1.Deployment {
	pod := newPod(node, slot)
	pod.Spec.NodeName = ""
	labels := map[string]string{"app": pod.Labels["app"]}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: labels["app"]},
		Spec: appsv1.DeploymentSpec{Replicas: new(int32(replicas)), Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: pod.Spec}},
	}
}

var containerNames = []string{"main", "proxy"}

func newPod(node, slot int) *corev1.Pod {
	meta, qos, priority := podMeta(node, slot)
	pod := &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: meta,
		Spec:   corev1.PodSpec{NodeName: nodeName(node), PriorityClassName: string(priority), Priority: new(int32(9000))},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, StartTime: new(metav1.Now())},
	}
	asked := list(1000, 2048)
	if qos == extension.QoSBE {
		*pod.Spec.Priority, asked = 5000, corev1.ResourceList{extension.BatchCPU: resource.MustParse("500"), extension.BatchMemory: resource.MustParse("1Gi")}
	}
	for _, name := range containerNames {
		container := corev1.Container{Name: name, Image: "registry.example/team/app:v1", Resources: corev1.ResourceRequirements{Requests: asked, Limits: asked}}
		for i := range 20 {
			container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", i), Value: strings.Repeat("v", 40)})
		}
		pod.Spec.Containers = append(pod.Spec.Containers, container)
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{Name: name, Ready: true, Image: container.Image})
	}
	return pod
}

// newReport varies by a few percent from round to round. In every fifth round the system's use
// jumps, so that each node is written once in five minutes, as the default thresholds have it.
func newReport(node, pods, round int) *slo.NodeMetric {
	random := rand.New(rand.NewPCG(uint64(node), uint64(round)))
	about := func(value int64) int64 { return value + random.Int64N(value/20) }
	usage := func(milliCPU, mebibytes int64) slo.ResourceMap {
		return slo.ResourceMap{Resources: list(about(milliCPU), about(mebibytes))}
	}
	some := func() *float64 { return new(float64(random.IntN(1000)) / 100) }
	size := func() resource.Quantity { return *resource.NewQuantity(about(900)<<10, resource.BinarySI) }
	detail := func() slo.Detail {
		return slo.Detail{Pressure: &slo.Pressure{CPU: some(), Memory: some(), IO: some()}, Throttled: some(), CPI: some(),
			Memory:  &slo.MemoryDetail{WorkingSet: new(size()), Hot: new(size()), Cold: new(size())},
			Disk:    &slo.DiskUsage{Read: size(), Write: size(), IOPS: about(100)},
			Network: &slo.NetworkUsage{Receive: size(), Transmit: size()}}
	}
	strategy, _ := new(sloconfig.Config).Colocation(&metav1.ObjectMeta{})
	info := &slo.NodeMetricInfo{NodeUsage: usage(30_000, 60<<10), SystemUsage: usage(3000+int64((round+node)/5%2)*12_000, 9<<10), Detail: detail()}
	for _, window := range strategy.MetricAggregatePolicy.Durations {
		statistics := slo.AggregatedUsage{Duration: window, Usage: map[slo.AggregationType]slo.ResourceMap{}}
		for _, statistic := range []slo.AggregationType{slo.AVG, slo.P50, slo.P90, slo.P95, slo.P99} {
			statistics.Usage[statistic] = usage(30_000, 60<<10)
		}
		info.AggregatedNodeUsages, info.AggregatedSystemUsages = append(info.AggregatedNodeUsages, statistics), append(info.AggregatedSystemUsages, statistics)
	}
	report := &slo.NodeMetric{
		TypeMeta:   metav1.TypeMeta{APIVersion: slo.GroupVersion.String(), Kind: "NodeMetric"},
		ObjectMeta: metav1.ObjectMeta{Name: nodeName(node)},
		Spec:       slo.NodeMetricSpec{CollectPolicy: strategy.CollectPolicy()},
		Status: slo.NodeMetricStatus{UpdateTime: new(metav1.NewTime(time.Now())), NodeMetric: info,
			ProdReclaimableMetric: &slo.PredictedMetric{Resource: usage(20_000, 40<<10)}},
	}
	for i := range 12 {
		report.Status.Conditions = append(report.Status.Conditions, metav1.Condition{
			Type: fmt.Sprint("Capability", i), Status: metav1.ConditionTrue, Reason: "Supported", LastTransitionTime: metav1.Unix(1e9, 0)})
	}
	for slot := range pods {
		meta, qos, priority := podMeta(node, slot)
		pod := slo.PodMetricInfo{Namespace: meta.Namespace, Name: meta.Name, QoS: string(qos), Priority: string(priority),
			PodUsage: usage(15_000/int64(pods)+20, 45_000/int64(pods)+20), Detail: detail()}
		for _, name := range containerNames {
			pod.Containers = append(pod.Containers, slo.ContainerUsage{Name: name, MilliCPU: about(250), MemoryBytes: about(750 << 20)})
		}
		report.Status.PodsMetric = append(report.Status.PodsMetric, pod)
	}
	return report
}
