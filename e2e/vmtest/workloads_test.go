//go:build vm

package vmtest

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/e2e/internal/vmnode"
)

// everythingOn is a configuration under which the koordlet has much to put back.
func everythingOn() map[string]string {
	const controls = `{"cpuQOS": {"enable": true}, "memoryQOS": {"enable": true}}`
	return map[string]string{
		// An emulated guest's own use must not eat what it lends.
		"colocation-config": `{"enable": true, "metricReportIntervalSeconds": 15, "cpuReclaimThresholdPercent": 200}`,
		// Its services wait for the emulator all the time.
		"resource-threshold-config": `{"clusterStrategy": {"pressure": {"cpuPercent": 100, "memoryPercent": 100, "ioPercent": 100}}}`,
		"resource-qos-config":       `{"clusterStrategy": {"lsClass": ` + controls + `, "beClass": ` + controls + `}}`,
		"cpu-burst-config":          `{"clusterStrategy": {"policy": "auto"}}`,
	}
}

// awaitLending waits until the node has room for a batch pod.
func (n node) awaitLending() {
	n.t.Helper()
	n.Must(vmnode.Await(n.t.Context(), "batch resources", func() error {
		node, err := n.API.Client.CoreV1().Nodes().Get(n.t.Context(), vmnode.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		for name, need := range batchPod("").Spec.Containers[0].Resources.Requests {
			if have := node.Status.Allocatable[name]; have.Cmp(need) < 0 {
				return fmt.Errorf("%s is %s", name, &have)
			}
		}
		return nil
	}))
}

func batchPod(name string) *corev1.Pod {
	pod := vmnode.Pod(name)
	pod.Labels[extension.LabelQoSClass] = "BE"
	pod.Spec.PriorityClassName = "koord-batch"
	size := corev1.ResourceList{extension.BatchCPU: resource.MustParse("500"), extension.BatchMemory: resource.MustParse("128Mi")}
	pod.Spec.Containers[0].Resources = corev1.ResourceRequirements{Requests: size, Limits: size}
	return pod
}

func servicePod(name string) *corev1.Pod {
	pod := vmnode.Pod(name)
	pod.Labels[extension.LabelQoSClass] = "LS"
	pod.Spec.Containers[0].Resources = corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("250m"), corev1.ResourceMemory: resource.MustParse("64Mi")},
		Limits:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("256Mi")},
	}
	return pod
}
