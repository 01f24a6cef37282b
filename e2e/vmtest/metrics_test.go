//go:build vm

package vmtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/e2e/internal/vmnode"
)

func (n node) getJSON(config *rest.Config, path string, into any) error {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	encoded, err := client.RESTClient().Get().AbsPath(path).DoRaw(n.t.Context())
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, into)
}

func (n node) kubeletWorkingSet(pod *corev1.Pod) (float64, error) {
	config := rest.CopyConfig(n.API.Config)
	// The guest's kubelet serves with its client certificate.
	config.Host, config.Dial, config.Insecure, config.CAData, config.CAFile = "https://127.0.0.1:10250", n.DialContext, true, nil, ""
	var summary struct {
		Pods []struct {
			PodRef struct{ UID string }
			Memory struct{ WorkingSetBytes float64 }
		}
	}
	err := n.getJSON(config, "/stats/summary", &summary)
	for _, entry := range summary.Pods {
		if entry.PodRef.UID == string(pod.UID) {
			return entry.Memory.WorkingSetBytes, nil
		}
	}
	return 0, errors.Join(errors.New("the kubelet has no figure for the pod"), err)
}

func TestReportsUnderSystemd(t *testing.T) {
	n := enabledNode(t)
	n.Must(n.Configure(t.Context(), map[string]string{
		"colocation-config": `{"enable": true, "metricReportIntervalSeconds": 15, "metricAggregateDurationSeconds": 15, "cpuReclaimThresholdPercent": 200}`,
	}))
	pod := vmnode.Pod("burner", "sh", "-c", "dd if=/dev/zero of=/dev/shm/held bs=1M count=48; while :; do :; done")
	pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("500m")}
	pod = n.run(pod)

	var metric slo.NodeMetric
	n.Must(vmnode.Await(t.Context(), "the burner's figures", func() error {
		metric = slo.NodeMetric{}
		kubelet, err := n.kubeletWorkingSet(pod)
		if err = errors.Join(err, n.getJSON(n.API.Config, "/apis/slo.koordinator.sh/v1alpha1/nodemetrics/"+vmnode.Name, &metric)); err != nil {
			return err
		}
		for _, entry := range metric.Status.PodsMetric {
			if entry.Name != pod.Name || entry.Pressure == nil || entry.Pressure.CPU == nil || entry.Disk == nil || entry.Network == nil {
				continue
			}
			cores, workingSet := entry.PodUsage.Resources.Cpu().AsApproximateFloat64(), entry.Memory.WorkingSet.AsApproximateFloat64()
			figures := fmt.Sprintf("%v cores at %v%% pressure; a working set of %.0f, for the kubelet's %.0f", cores, *entry.Pressure.CPU, workingSet, kubelet)
			if math.Abs(cores/0.5-1) > 0.05 || *entry.Pressure.CPU < 20 || kubelet < 48<<20 || math.Abs(workingSet/kubelet-1) > 0.03 {
				return errors.New(figures)
			}
			t.Log(figures)
			return nil
		}
		return fmt.Errorf("it is not fully reported: %+v", metric.Status.Conditions)
	}))
	// The unit's sandbox must leave it every source that this kernel has.
	cold := meta.FindStatusCondition(metric.Status.Conditions, slo.ConditionColdMemory)
	notInKernel := *debianKernel && cold.Reason == "Unsupported"
	if cold.Reason != "FirstScan" && cold.Status != metav1.ConditionTrue && !notInKernel {
		t.Errorf("got %+v", cold)
	}
	// Only Debian's kernel has BTF.
	wantSource := slo.ReasonPSI
	if *debianKernel {
		wantSource = slo.ReasonEBPF
	}
	if delay := meta.FindStatusCondition(metric.Status.Conditions, slo.ConditionBatchDelay); delay.Reason != wantSource {
		t.Errorf("got %+v", delay)
	}
	if cpi := meta.FindStatusCondition(metric.Status.Conditions, slo.ConditionCPI); cpi.Reason == "Forbidden" {
		t.Errorf("got %+v", cpi)
	}
	if node := metric.Status.NodeMetric; len(node.NUMAUsages) != 2 || node.Disk == nil || node.Network == nil {
		t.Errorf("got %+v", node)
	}

	var object metav1.PartialObjectMetadata
	n.Must(n.getJSON(n.API.Config, "/apis/topology.node.k8s.io/v1alpha1/noderesourcetopologies/"+vmnode.Name, &object))
	cpus, err := extension.ReadCPUTopology(object.Annotations)
	n.Must(err)
	if len(cpus.Detail) != 8 || cpus.Detail[5] != (extension.CPUInfo{ID: 5, Core: 2, Socket: 1, Node: 1}) {
		t.Errorf("got %+v", cpus)
	}
}
