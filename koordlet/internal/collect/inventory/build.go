package inventory

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/cpuset"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/hooks"
	"headroom.dev/headroom/internal/cgroup"
)

// Objects is what the API server has said about the node.
type Objects struct {
	Node   *corev1.Node    `json:"node,omitempty"`
	SLO    *slo.NodeSLO    `json:"slo,omitempty"`
	Metric *slo.NodeMetric `json:"metric,omitempty"`
	Pods   []*corev1.Pod   `json:"pods,omitempty"`
}

// Cgroups is where the kubelet's cgroups are at one moment.
type Cgroups struct {
	mount  cgroup.Mount
	layout cgroup.Layout
	pods   map[types.UID]cgroup.Path
}

// ListCgroups finds kubepods and the pods' cgroups.
func ListCgroups(mount cgroup.Mount) Cgroups {
	layout := mount.FindLayout()
	return Cgroups{mount: mount, layout: layout, pods: mount.Pods(layout)}
}

// NewSnapshot joins objects to their cgroups. It reuses what is unchanged since previous, which may be nil.
func NewSnapshot(cgroups Cgroups, machine Machine, known Objects, previous *Snapshot) *Snapshot {
	mount, layout := cgroups.mount, cgroups.layout
	s := &Snapshot{
		Synced: true, Node: known.Node, Metric: known.Metric, Machine: machine, CgroupLayout: layout,
		byUID: map[types.UID]*Pod{}, Subgroups: map[cgroup.Path]cgroup.Path{}, superseded: make(chan struct{}),
		FinishedPods: map[types.UID]*corev1.Pod{},
	}
	var spec *slo.NodeSLOSpec
	if known.SLO != nil {
		spec = &known.SLO.Spec
	}
	s.SLO = spec.WithDefaults()

	for _, object := range known.Pods {
		uid := cgroupPodUID(object)
		// A mirror pod must not take over the cgroup of an ordinary pod by naming its UID.
		other := s.byUID[uid]
		if other != nil && other.UID == uid {
			continue
		}
		if extension.Ended(object) && cgroups.pods[uid] == "" {
			s.FinishedPods[uid] = object
			continue
		}
		var old *Pod
		if previous != nil {
			old = previous.byUID[uid]
		}
		s.byUID[uid] = joinPod(mount, object, cgroups.pods[uid], old)
	}
	for uid, path := range cgroups.pods {
		if s.byUID[uid] == nil {
			s.UnknownPods = append(s.UnknownPods, path)
		}
	}
	var infos []*hooks.Pod
	for _, pod := range s.byUID {
		s.Pods, infos = append(s.Pods, pod), append(infos, pod.Info)
		maps.Copy(s.Subgroups, pod.Subgroups)
	}
	slices.SortFunc(s.Pods, func(a, b *Pod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.UID, b.UID))
	})

	s.NodeInfo, s.Problems = nodeInfoOf(machine, known.Node, mount, layout)
	s.NodeInfo.Unified = mount.Version() == cgroup.V2
	s.NodeInfo.Pools = hooks.AssignPools(&s.NodeInfo, infos)
	for _, app := range s.SLO.HostApplications {
		path, err := hostAppCgroup(mount, layout, app)
		if err != nil {
			s.Problems = append(s.Problems, fmt.Errorf("NodeSLO: %w", err))
			continue
		}
		s.HostApps = append(s.HostApps, HostApp{
			Spec: app, Name: app.Name, QoS: extension.ParseQoSClass(string(app.QoS)),
			Priority: app.PriorityClass(), Cgroup: path,
		})
	}
	s.HostApps = append(s.HostApps, undeclaredApps(mount, layout, s.HostApps)...)
	return s
}

// joinPod joins a pod's object to its cgroups. It reuses what it can of old, the pod in the previous snapshot or nil.
func joinPod(mount cgroup.Mount, object *corev1.Pod, path cgroup.Path, old *Pod) *Pod {
	pod := &Pod{Pod: object, Cgroup: path}
	sameObject := old != nil && old.Pod == object
	// A container that replaces another changes the pod's status too, so counting the cgroups finds every other change.
	if sameObject && old.Cgroup == path && mount.CountChildren(path) == len(old.Containers)+len(old.OtherCgroups) {
		return old
	}
	if sameObject {
		pod.Info = old.Info
	} else {
		pod.Info = hooks.ReadPod(object)
		pod.Info.UID = cgroupPodUID(object)
	}
	if path != "" {
		pod.Containers, pod.OtherCgroups = matchContainers(object, mount.Children(path))
		pod.Subgroups = findSubgroups(mount, pod.LeafCgroups())
		pod.Sandboxed = isSandboxed(mount, pod, old)
	}
	return pod
}

// undeclaredApps treats every cgroup in besteffort that is neither a pod's nor declared in the NodeSLO, such as YARN's,
// as a host application (a process outside Kubernetes) that is batch work (extension.QoSBE). If their usage counted as
// the system's, it would shrink the batch resources that the node offers, which they run on.
func undeclaredApps(mount cgroup.Mount, layout cgroup.Layout, declared []HostApp) (apps []HostApp) {
	if layout.Kubepods == "" {
		return nil
	}
	for _, path := range mount.Children(layout.Class(corev1.PodQOSBestEffort)) {
		name := path.Name()
		if cgroup.IsPod(path) ||
			slices.ContainsFunc(declared, func(app HostApp) bool { return app.Name == name || path.Contains(app.Cgroup) }) {
			continue
		}
		spec := slo.HostApplicationSpec{
			Name: name, QoS: extension.QoSBE,
			CgroupPath: &slo.CgroupPath{Base: slo.CgroupBaseBesteffort, RelativePath: name},
		}
		apps = append(apps, HostApp{
			Spec: spec, Name: name, QoS: extension.QoSBE, Priority: extension.PriorityBatch, Cgroup: path,
		})
	}
	return apps
}

// cgroupPodUID returns the UID by which the kubelet and the runtime know a pod, and name its cgroup. For a static pod
// that is not the UID of its mirror pod in the API.
func cgroupPodUID(pod *corev1.Pod) types.UID {
	return cmp.Or(types.UID(pod.Annotations[corev1.MirrorPodAnnotationKey]), pod.UID)
}

func matchContainers(pod *corev1.Pod, children []cgroup.Path) (containers []Container, others []cgroup.Path) {
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	for _, child := range children {
		id := cgroup.ContainerID(child)
		i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool {
			return strings.HasSuffix(s.ContainerID, "://"+id)
		})
		if i >= 0 {
			containers = append(containers, Container{Name: statuses[i].Name, ID: id, Cgroup: child})
		} else {
			others = append(others, child)
		}
	}
	slices.SortFunc(containers, func(a, b Container) int { return cmp.Compare(a.Name, b.Name) })
	return containers, others
}

// nodeInfoOf gathers what the container runtime hooks need to know about the node.
func nodeInfoOf(
	machine Machine, object *corev1.Node, mount cgroup.Mount, layout cgroup.Layout,
) (node hooks.Node, problems []error) {
	addProblem := func(err error) {
		if err != nil {
			problems = append(problems, fmt.Errorf("node: %w", err))
		}
	}
	config := machine.KubeletConfig
	node = hooks.Node{
		CPUs:               machine.Topology.Online,
		NUMA:               map[int]cpuset.CPUSet{},
		KubeletExclusive:   machine.CPUState.AllExclusive(),
		KubeletOwnsCPUs:    machine.CPUState.Static,
		KubeletOwnsMemory:  strings.EqualFold(config.MemoryManagerPolicy, "Static"),
		KubeletSetsNoQuota: config.CPUCFSQuota != nil && !*config.CPUCFSQuota,
	}
	var withMemory []int
	for _, zone := range machine.Topology.Nodes {
		node.NUMA[zone.ID] = zone.CPUs
		if zone.MemoryBytes > 0 || len(machine.Topology.Nodes) == 1 {
			withMemory = append(withMemory, zone.ID)
		}
	}
	node.MemoryNodes = cpuset.New(withMemory...)
	// A container's set must fit inside its parent's, and kubepods may have been given only part of the machine.
	if cpus, mems, err := mount.EffectiveSets(cmp.Or(layout.Kubepods, cgroup.Root)); err == nil && !cpus.IsEmpty() {
		node.CPUs, node.MemoryNodes = node.CPUs.Intersection(cpus), node.MemoryNodes.Intersection(mems)
	}
	var err error
	node.KubeletReserved, err = config.ReservedCPUs(machine.Topology, machine.CPUState.Static)
	addProblem(err)
	if object == nil {
		return node, problems
	}

	node.NormalizationRatio, err = extension.ReadCPUNormalizationRatio(object.Annotations)
	addProblem(err)
	reservation, err := extension.ReadNodeReservation(object.Annotations)
	addProblem(err)
	if reservation != nil {
		node.Reserved = reservation.ReservedCPUs.CPUSet
	}
	system, err := extension.ReadSystemQoSResource(object.Annotations)
	addProblem(err)
	if system != nil {
		node.System, node.SystemExclusive = system.CPUSet.CPUSet, system.Exclusive()
	}
	return node, problems
}

func hostAppCgroup(mount cgroup.Mount, layout cgroup.Layout, app slo.HostApplicationSpec) (cgroup.Path, error) {
	base, below, err := app.Cgroup()
	if err != nil {
		return "", err
	}
	var path cgroup.Path
	bases := map[slo.CgroupBase]cgroup.Path{
		slo.CgroupBaseRoot: cgroup.Root, slo.CgroupBaseKubepods: layout.Kubepods,
		slo.CgroupBaseBurstable:  layout.Class(corev1.PodQOSBurstable),
		slo.CgroupBaseBesteffort: layout.Class(corev1.PodQOSBestEffort),
	}
	if app.SystemdUnit != "" {
		path, _ = mount.FindUnit(app.SystemdUnit)
	} else if bases[base] != "" {
		path = bases[base].Child(below)
	}
	if path != "" && layout.KubeletOwns(path) {
		return "", fmt.Errorf("host application %q: cgroup %q is the kubelet's; name one that holds only the application", app.Name, path)
	}
	return path, nil
}
