package trigger

import (
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/internal/topology/topologytest"
	"headroom.dev/headroom/koordlet/internal/collect/cgroupstat"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/inventory/inventorytest"
	"headroom.dev/headroom/koordlet/internal/collect/nodetest"
)

func TestBatchIsToldFromServicesWhateverTheirCgroups(t *testing.T) {
	tree := nodetest.Fixture(t, cgroup.V2)
	job := nodetest.Pod(t, "job", `{metadata: {labels: {$qos: BE}}, spec: {containers: [{name: c, resources: {requests: {cpu: 1}}}]}}`)
	web := nodetest.Pod(t, "web", `{metadata: {labels: {$qos: LS}}}`)
	tree.Start(job)
	tree.Start(web)
	machine := inventory.Machine{Topology: topologytest.New(2, 2, 2)}
	parts := inventorytest.Snapshot(tree.Mount, machine, nil, nil, []*corev1.Pod{job, web}).BatchTerms()
	now := time.Unix(1e9, 0)
	reader := cgroupstat.NewReader(tree.Mount, maxOpenFiles, func() time.Time { return now })
	defer reader.Close()
	for second := range 2 {
		for p, cores := range map[cgroup.Path]int{
			nodetest.Kubepods: 8, nodetest.Kubepods.Child("besteffort"): 3, nodetest.CgroupOf(web): 1, nodetest.CgroupOf(job): 4,
		} {
			tree.Write(p, "cpu.stat", "usage_usec "+strconv.Itoa(second*cores*1e6))
		}
		now = now.Add(time.Second)
		services, batch, measured := readCores(reader, nodetest.Kubepods, parts)
		if measured != (second == 1) || (measured && (services != 2 || batch != 6)) {
			t.Errorf("reading %d: services %v, batch %v, measured %v", second, services, batch, measured)
		}
	}
}
