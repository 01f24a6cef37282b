package hardware

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha1"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/cpuset"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/internal/cgroup/cgrouptest"
	"headroom.dev/headroom/internal/testenv/controlplane"
	"headroom.dev/headroom/internal/topology"
	"headroom.dev/headroom/internal/topology/topologytest"
	"headroom.dev/headroom/koordlet/internal/apiclient"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/inventory/inventorytest"
	"headroom.dev/headroom/koordlet/internal/collect/kubelet"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func staticNode(t *testing.T) *inventory.Snapshot {
	machine := topologytest.New(2, 2, 2)
	machine.Offline = cpuset.New(8, 9)
	machine.Nodes[0].HugePages, machine.Nodes[0].Distances = []topology.HugePages{{PageBytes: 1 << 30, Count: 2}}, []int{10, 21}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n", UID: "node", Annotations: map[string]string{
		extension.AnnotationNodeReservation: `{"reservedCPUs": "1"}`, extension.AnnotationSystemQoSResource: "malformed",
	}}}
	mount := must(cgroup.Detect(cgrouptest.Write(t, t.TempDir(), map[string]string{"cgroup.controllers": ""})))
	return inventorytest.Snapshot(mount, inventory.Machine{
		Topology:      machine,
		CPUState:      kubelet.CPUState{Static: true, Exclusive: map[types.UID]cpuset.CPUSet{"u": cpuset.New(2, 6)}},
		KubeletConfig: kubelet.Config{ReservedSystemCPUs: "0", TopologyManagerPolicy: "single-numa-node", TopologyManagerScope: "pod"},
	}, node, nil, []*corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "p", UID: "u"}}})
}

func TestTopology(t *testing.T) {
	got := &nrt.NodeResourceTopology{}
	mergeTopology(got, describeTopology(staticNode(t), topology.Model{Name: "m", SMT: true}))
	cpus := must(extension.ReadCPUTopology(got.Annotations)).Detail
	if len(cpus) != 8 || cpus[6] != (extension.CPUInfo{ID: 6, Core: 2, Socket: 1, Node: 1}) {
		t.Errorf("got %v", cpus)
	}
	delete(got.Annotations, extension.AnnotationCPUTopology)
	pools := `[{"socket":0,"node":0,"cpuset":"0,4-5"},{"socket":1,"node":1,"cpuset":"3,7"}]`
	want := map[string]string{
		extension.AnnotationCPUBasicInfo:     `{"cpuModel":"m","hyperThreadEnabled":true}`,
		extension.AnnotationCPUManagerPolicy: `{"policy":"static","reservedCPUs":"0"}`,
		extension.AnnotationCPUSharedPools:   pools,
		extension.AnnotationBECPUSharedPools: pools,
		extension.AnnotationPodCPUAllocs:     `[{"namespace":"ns","name":"p","uid":"u","cpuset":"2,6","managedByKubelet":true}]`,
		extension.AnnotationCPUCaches:        `[{"level":3,"bytes":33554432,"cpuset":"0-1,4-5"},{"level":3,"bytes":33554432,"cpuset":"2-3,6-7"}]`,
		extension.AnnotationOfflineCPUs:      "8-9",
		extension.AnnotationNodeReservation:  `{"reservedCPUs":"1"}`,
	}
	if diff := cmp.Diff(want, got.Annotations); diff != "" {
		t.Error(diff)
	}
	var zones []string
	for _, zone := range got.Zones {
		for _, r := range zone.Resources {
			zones = append(zones, strings.Join([]string{
				zone.Name, r.Name, r.Capacity.String(), r.Allocatable.String(), r.Available.String(),
			}, " "))
		}
	}
	wantZones := []string{
		"node-0 cpu 4 2 2", "node-0 hugepages-1Gi 2Gi 2Gi 2Gi", "node-0 memory 14Gi 14Gi 14Gi",
		"node-1 cpu 4 4 2", "node-1 memory 16Gi 16Gi 16Gi",
	}
	if diff := cmp.Diff(wantZones, zones); diff != "" || got.TopologyPolicies[0] != "SingleNUMANodePodLevel" ||
		got.Zones[0].Costs[1].Value != 21 {
		t.Error(diff, got.TopologyPolicies, got.Zones[0].Costs)
	}
}

func TestOnARealServer(t *testing.T) {
	env, ctx, snapshot := controlplane.New(t, controlplane.Options{}), t.Context(), staticNode(t)
	topologies, devices := newSyncers(slog.Default(), must(apiclient.New(slog.Default(), env.Config, "n")).Client)

	topologies.sync(ctx, snapshot.Node, describeTopology(snapshot, topology.Model{}), true)
	stored := must(topologies.client.Get(ctx, "n", metav1.GetOptions{}))
	batch := resource.MustParse("1500")
	stored.Annotations["example.com/note"] = "kept"
	stored.Zones[1].Resources = append(stored.Zones[1].Resources, nrt.ResourceInfo{Name: string(extension.BatchCPU), Capacity: batch})
	version := must(topologies.client.Update(ctx, stored, metav1.UpdateOptions{})).ResourceVersion
	topologies.nextSync = time.Time{}
	topologies.sync(ctx, snapshot.Node, describeTopology(snapshot, topology.Model{}), true)
	if stored = must(topologies.client.Get(ctx, "n", metav1.GetOptions{})); stored.ResourceVersion != version {
		t.Error("a resync rewrote an object that was right")
	}
	snapshot.Topology.Offline = cpuset.New()
	topologies.sync(ctx, snapshot.Node, describeTopology(snapshot, topology.Model{}), true)
	stored = must(topologies.client.Get(ctx, "n", metav1.GetOptions{}))
	_, offline := stored.Annotations[extension.AnnotationOfflineCPUs]
	if offline || stored.Annotations["example.com/note"] != "kept" || len(stored.Zones[1].Resources) != 3 ||
		stored.OwnerReferences[0].UID != "node" {
		t.Errorf("got %+v", stored)
	}

	devices.sync(ctx, snapshot.Node, describeDevices(&sample.Devices{}), false)
	if list, err := devices.client.Get(ctx, "n", metav1.GetOptions{}); err == nil || devices.err != nil {
		t.Errorf("a node with no devices: got %+v, %v", list, devices.err)
	}
	gpus := &sample.Devices{GPUVendor: "amd", GPUModel: "Instinct MI300X / OAM (rev. 2)", List: []scheduling.DeviceInfo{
		{Type: scheduling.GPU, ID: "g", Minor: new(int32(0)), Topology: &scheduling.DeviceTopology{NodeID: -1}},
	}}
	devices.sync(ctx, snapshot.Node, describeDevices(gpus), true)
	device := must(devices.client.Get(ctx, "n", metav1.GetOptions{}))
	diff := cmp.Diff(gpus.List, device.Spec.Devices)
	if diff != "" || device.Labels[extension.LabelGPUModel] != "Instinct-MI300X-OAM-rev.-2" {
		t.Error(diff, device.Labels)
	}
	devices.sync(ctx, snapshot.Node, describeDevices(&sample.Devices{}), false)
	if device = must(devices.client.Get(ctx, "n", metav1.GetOptions{})); len(device.Spec.Devices)+len(device.Labels) > 0 {
		t.Errorf("after the GPU went: got %+v", device)
	}
}
