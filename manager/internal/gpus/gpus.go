// Package gpus decides whether a binding could put two pods on one GPU. It is pure.
//
// A pod's cards are chosen by koord-scheduler or by the node's device plugin, and neither sees the other's choice. So only
// one of them may choose on a node at a time.
package gpus

import (
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
)

// HasDevicePlugin reports whether a device plugin advertises GPUs on a node.
func HasDevicePlugin(node *corev1.Node) bool {
	everything := corev1.Container{Resources: corev1.ResourceRequirements{Requests: node.Status.Capacity}}
	return requestsCards(&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{everything}}})
}

// Allocated reports whether a pod's or a binding's annotations name GPUs that koord-scheduler chose.
func Allocated(annotations map[string]string) bool {
	devices, _ := extension.ReadDeviceAllocations(annotations) // the koordlet does not apply an unreadable one either
	return devices != nil && len(devices.GPU) > 0
}

func requestsCards(pod *corev1.Pod) bool { return extension.ReadDeviceRequest(pod).VendorGPUs > 0 }

// CheckBinding says why a pod may not join onNode, the pods of the binding's node that have not ended, or is nil.
func CheckBinding(binding *corev1.Binding, pod *corev1.Pod, onNode []corev1.Pod) error {
	annotations := map[string]string{}
	maps.Copy(annotations, pod.Annotations)
	maps.Copy(annotations, binding.Annotations) // as the API server will
	allocated := Allocated(annotations)
	leftToPlugin := !allocated && requestsCards(pod)

	for i := range onNode {
		other := &onNode[i]
		switch otherAllocated := Allocated(other.Annotations); {
		case leftToPlugin && otherAllocated:
			return fmt.Errorf("the device plugin of node %s could give this pod a GPU that koord-scheduler has allocated to another; "+
				"set this pod's schedulerName to koord-scheduler, or keep it off that node with a nodeSelector", binding.Target.Name)
		case allocated && !otherAllocated && requestsCards(other):
			return fmt.Errorf("the device plugin of node %s may have given this pod's GPU to another; bind it to another node",
				binding.Target.Name)
		}
	}
	return nil
}
