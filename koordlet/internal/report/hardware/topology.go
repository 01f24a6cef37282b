package hardware

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/cpuset"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/topology"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/kubelet"
)

// describeTopology returns the koordlet's fields of the node's NodeResourceTopology. An annotation with an empty value
// is to be removed.
func describeTopology(snapshot *inventory.Snapshot, model topology.Model) *nrt.NodeResourceTopology {
	machine, info := snapshot.Topology, snapshot.NodeInfo
	var cpus extension.CPUTopology
	for _, cpu := range machine.CPUs {
		cpus.Detail = append(cpus.Detail, extension.CPUInfo(cpu))
	}
	manager := extension.CPUManagerPolicy{
		Policy: "none", Options: snapshot.KubeletConfig.CPUManagerPolicyOptions,
		ReservedCPUs: extension.CPUSet{CPUSet: info.KubeletReserved},
	}
	if snapshot.CPUState.Static {
		manager.Policy = "static"
	}
	object := &nrt.NodeResourceTopology{
		TopologyPolicies: []string{topologyPolicy(snapshot.KubeletConfig)}, Zones: zones(snapshot),
	}
	// A malformed annotation of the node is not in effect, reads as nil, and so is not copied.
	reservation, _ := extension.ReadNodeReservation(snapshot.Node.Annotations)
	system, _ := extension.ReadSystemQoSResource(snapshot.Node.Annotations)
	object.Annotations = map[string]string{
		extension.AnnotationCPUTopology: encode(cpus),
		extension.AnnotationCPUBasicInfo: encode(extension.CPUBasicInfo{
			CPUModel: model.Name, VendorID: model.Vendor, HyperThreadEnabled: model.SMT,
			TurboEnabled: model.Turbo, CatL3CbmMask: model.L3Mask,
		}),
		extension.AnnotationCPUManagerPolicy:  encode(manager),
		extension.AnnotationCPUSharedPools:    encode(pools(machine, info.Pools.Shared)),
		extension.AnnotationBECPUSharedPools:  encode(pools(machine, info.Pools.Batch)),
		extension.AnnotationPodCPUAllocs:      encode(kubeletAllocations(snapshot)),
		extension.AnnotationCPUCaches:         encode(sharedCaches(machine)),
		extension.AnnotationOfflineCPUs:       machine.Offline.String(),
		extension.AnnotationNodeReservation:   encode(reservation),
		extension.AnnotationSystemQoSResource: encode(system),
	}
	return object
}

// encode gives "" for a nil list or pointer.
func encode[T any](value T) string {
	data, _ := json.Marshal(value)
	if string(data) == "null" {
		return ""
	}
	return string(data)
}

// pools splits a pool (a set of CPUs that pods share) by socket and NUMA node.
func pools(machine *topology.Topology, pool cpuset.CPUSet) (entries []extension.CPUSharedPool) {
	sockets := machine.Sockets()
	for _, zone := range machine.Nodes {
		// With memory interleaved, one NUMA node spans sockets.
		for socket, socketCPUs := range sockets {
			if cpus := pool.Intersection(zone.CPUs).Intersection(socketCPUs); !cpus.IsEmpty() {
				entries = append(entries, extension.CPUSharedPool{
					Socket: socket, Node: zone.ID, CPUSet: extension.CPUSet{CPUSet: cpus},
				})
			}
		}
	}
	return entries
}

func kubeletAllocations(snapshot *inventory.Snapshot) (entries []extension.PodCPUAlloc) {
	exclusive := snapshot.CPUState.Exclusive
	for _, uid := range slices.Sorted(maps.Keys(exclusive)) {
		entry := extension.PodCPUAlloc{UID: uid, CPUSet: extension.CPUSet{CPUSet: exclusive[uid]}, ManagedByKubelet: true}
		if pod := snapshot.Pod(uid); pod != nil {
			entry.Namespace, entry.Name, entry.UID = pod.Namespace, pod.Name, pod.UID
		}
		entries = append(entries, entry)
	}
	return entries
}

// sharedCaches leaves out the caches of a single core, which the cores already describe.
func sharedCaches(machine *topology.Topology) (entries []extension.CPUCache) {
	cores := machine.Cores()
	for _, cache := range machine.Caches {
		if cache.Level >= 3 || !slices.ContainsFunc(cores, cache.CPUs.IsSubsetOf) {
			entries = append(entries, extension.CPUCache{
				Level: cache.Level, Bytes: cache.Bytes, CPUSet: extension.CPUSet{CPUSet: cache.CPUs},
			})
		}
	}
	return entries
}

func topologyPolicy(config kubelet.Config) string {
	policy := map[string]string{
		"single-numa-node": "SingleNUMANode", "restricted": "Restricted", "best-effort": "BestEffort",
	}[config.TopologyManagerPolicy]
	switch {
	case policy == "":
		return string(nrt.None)
	case config.TopologyManagerScope == "pod":
		return policy + "PodLevel"
	default:
		return policy + "ContainerLevel"
	}
}

func zoneName(id int) string { return fmt.Sprintf("node-%d", id) }

// zones returns a zone for each NUMA node. Its allocatable CPUs are those that pods may be given, and its available
// ones are those that no pod has exclusively.
func zones(snapshot *inventory.Snapshot) nrt.ZoneList {
	info, nodes := snapshot.NodeInfo, snapshot.Topology.Nodes
	reserved := info.UnpooledCPUs().Union(info.KubeletReserved)
	count := func(cpus cpuset.CPUSet) resource.Quantity {
		return *resource.NewQuantity(int64(cpus.Size()), resource.DecimalSI)
	}
	memory := func(name string, bytes int64) nrt.ResourceInfo {
		amount := *resource.NewQuantity(bytes, resource.BinarySI)
		return nrt.ResourceInfo{Name: name, Capacity: amount, Allocatable: amount, Available: amount}
	}
	var list nrt.ZoneList
	for _, node := range nodes {
		allocatable := node.CPUs.Intersection(info.CPUs).Difference(reserved)
		zone := nrt.Zone{Name: zoneName(node.ID), Type: "Node", Resources: nrt.ResourceInfoList{{
			Name: string(corev1.ResourceCPU), Capacity: count(node.CPUs), Allocatable: count(allocatable),
			Available: count(allocatable.Intersection(info.Pools.Shared)),
		}}}
		regularMemory := node.MemoryBytes
		if len(nodes) == 1 {
			regularMemory = cmp.Or(regularMemory, snapshot.Node.Status.Capacity.Memory().Value())
		}
		for _, pool := range node.HugePages {
			regularMemory -= pool.PageBytes * pool.Count
			name := corev1.ResourceHugePagesPrefix + resource.NewQuantity(pool.PageBytes, resource.BinarySI).String()
			zone.Resources = append(zone.Resources, memory(name, pool.PageBytes*pool.Count))
		}
		zone.Resources = append(zone.Resources, memory(string(corev1.ResourceMemory), max(regularMemory, 0)))
		for i, distance := range node.Distances {
			zone.Costs = append(zone.Costs, nrt.CostInfo{Name: zoneName(nodes[i].ID), Value: int64(distance)})
		}
		list = append(list, zone)
	}
	return list
}

// mergeTopology puts the koordlet's fields into the stored object, and keeps what others have added, such as each
// zone's extension.BatchCPU.
func mergeTopology(stored, ours *nrt.NodeResourceTopology) {
	stored.Annotations = mergeKeys(stored.Annotations, ours.Annotations)
	merged := ours.Zones.DeepCopy()
	for i := range merged {
		zone := &merged[i]
		if at := slices.IndexFunc(stored.Zones, func(z nrt.Zone) bool { return z.Name == zone.Name }); at >= 0 {
			zone.Attributes = stored.Zones[at].Attributes
			for _, entry := range stored.Zones[at].Resources {
				if strings.Contains(entry.Name, "/") {
					zone.Resources = append(zone.Resources, entry)
				}
			}
		}
	}
	stored.TopologyPolicies, stored.Zones = ours.TopologyPolicies, merged
}

// mergeKeys removes the keys whose new value is empty.
func mergeKeys(stored, ours map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, stored)
	for key, value := range ours {
		merged[key] = value
		if value == "" {
			delete(merged, key)
		}
	}
	return merged
}
