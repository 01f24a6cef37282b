package manager_test

import "testing"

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
