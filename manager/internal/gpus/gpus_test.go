package gpus

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
)

const card, nic = `{"gpu":[{"minor":0}]}`, `{"rdma":[{"minor":0}]}`

func allocation(text string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Annotations: map[string]string{extension.AnnotationDeviceAllocated: text}}
}

func newPod(request corev1.ResourceName, devices string) corev1.Pod {
	requests := corev1.ResourceList{request: resource.MustParse("1")}
	return corev1.Pod{
		ObjectMeta: allocation(devices),
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}}},
	}
}

func TestCheckBinding(t *testing.T) {
	const pluginSecond, pluginFirst = "set this pod's schedulerName", "may have given this pod's GPU"
	plugins, schedulers := newPod("nvidia.com/gpu", ""), newPod("nvidia.com/gpu", card)
	for _, test := range []struct {
		name       string
		binding    metav1.ObjectMeta
		pod, other corev1.Pod
		want       string
	}{
		{name: "the plugin's beside the plugin's", pod: plugins, other: plugins},
		{name: "the plugin's beside an allocated card", pod: plugins, other: schedulers, want: pluginSecond},
		{name: "the plugin's beside a share", pod: newPod("amd.com/gpu", ""), other: newPod(extension.GPU, card), want: pluginSecond},
		{name: "the plugin's beside a NIC", pod: plugins, other: newPod(extension.RDMA, nic)},
		{name: "no GPU beside an allocated card", pod: newPod("cpu", ""), other: schedulers},
		{name: "an allocated card beside another", binding: allocation(card), pod: plugins, other: schedulers},
		{name: "an allocated card beside no GPU", binding: allocation(card), pod: plugins, other: newPod("cpu", "")},
		{name: "a share beside the plugin's", binding: allocation(card), pod: newPod(extension.GPU, ""), other: plugins, want: pluginFirst},
		{name: "a card that the pod came with", pod: schedulers, other: schedulers},
		{name: "a card that the binding clears", binding: allocation(""), pod: schedulers, other: schedulers, want: pluginSecond},
	} {
		t.Run(test.name, func(t *testing.T) {
			err := CheckBinding(&corev1.Binding{ObjectMeta: test.binding}, &test.pod, []corev1.Pod{test.other})
			if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}
