package manager_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/apis/extension"
)

func TestDevicesAreAdvertisedUnderTheirOlderNames(t *testing.T) {
	const gpu = `resources: {koordinator.sh/gpu-core: 100, koordinator.sh/gpu-memory-ratio: 100, koordinator.sh/gpu-memory: 16Gi}`
	const advertised = `{.status.allocatable.kubernetes\.io/gpu} {.status.capacity.kubernetes\.io/gpu-memory} {.status.allocatable.kubernetes\.io/rdma}`
	c := newCluster(t)
	c.start()
	c.addNode("a")
	c.create("Device", `{metadata: {name: a}, spec: {devices: [{type: gpu, minor: 0, health: true, `+gpu+`}, {type: gpu, minor: 1, health: false, `+gpu+`}]}}`)
	c.await("Node", "a", advertised, "200 32Gi")
	c.patch("Device", "a", `spec: {devices: [{type: rdma, minor: 0, health: true, resources: {koordinator.sh/rdma: 100}}]}`)
	c.await("Node", "a", advertised, "100")
}

func TestTheDevicePluginAndTheSchedulerNeverChooseGPUsOnOneNode(t *testing.T) {
	const allocation = `{"gpu":[{"minor":0}]}`
	const card = `containers: [{name: main, image: i, resources: {limits: {nvidia.com/gpu: 1}}}], `
	c := newCluster(t)
	c.start() // no node lends, so only the GPUs have bindings checked
	c.addNode("a")
	c.patchStatus("Node", "a", `capacity: {nvidia.com/gpu: 2}, allocatable: {nvidia.com/gpu: 2}`)
	c.createPod("name: stock", card)
	c.createPod("name: no-gpu", "")
	c.createPod("name: first", card+"schedulerName: koord-scheduler")
	c.createPod("name: share", `containers: [{name: main, image: i, resources: {limits: {koordinator.sh/gpu: 50}}}], schedulerName: koord-scheduler`)
	allocate := func(pod string, options ...client.SubResourceCreateOption) error {
		meta := metav1.ObjectMeta{Namespace: c.namespace, Name: pod, Annotations: map[string]string{extension.AnnotationDeviceAllocated: allocation}}
		return c.api.SubResource("binding").Create(c.Context(), &corev1.Pod{ObjectMeta: meta},
			&corev1.Binding{ObjectMeta: meta, Target: corev1.ObjectReference{Name: "a"}}, options...)
	}

	c.Must(allocate("first"))
	c.refused("the device plugin of node a could give this pod a GPU that koord-scheduler has allocated", func() error {
		return c.bind("stock", "a", client.DryRunAll)
	})
	c.Must(c.bind("no-gpu", "a"))
	c.Must(allocate("share", client.DryRunAll))

	c.patchStatus("Pod", "first", "phase: Succeeded")
	c.Must(c.bind("stock", "a"))
	c.refused("may have given this pod's GPU to another", func() error { return allocate("share", client.DryRunAll) })
}
